"""What the signs of a loop have in common."""

from collections.abc import Iterable

from agtrace.audit.finding import Exhibit, Finding


def loop_finding(
    agents: Iterable[str | None],
    subject: str,
    message: str,
    witness: Iterable[Exhibit],
    stable_subject: str | None = None,
) -> Finding:
    exhibits = tuple(witness)
    return Finding(
        kind="loop",
        severity="warning",
        agents=tuple(dict.fromkeys(filter(None, agents))),
        subject=subject,
        stable_subject=stable_subject,
        message=message,
        witness=exhibits,
        location=exhibits[-1].event.location,
        why="Each round costs time and tokens, and only a cap ends it.",
        fix="Stop, or change course, when a round brings nothing new.",
    )
