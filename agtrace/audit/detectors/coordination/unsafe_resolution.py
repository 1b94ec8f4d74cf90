"""`unsafe-resolution`: a close or critical conflict is settled without a human."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from agtrace.audit.detectors.coordination.wording import both, quote, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.text.spelling import normalise
from agtrace.events import Claim, Resolve

_INSISTENT = 3


def unsafe_resolutions(history: History) -> Iterator[Finding]:
    standing: dict[Hashable, dict[str | None, Claim]] = defaultdict(dict)
    settled: dict[Hashable, Hashable] = {}
    times: Counter[tuple[Hashable, str | None]] = Counter()
    for event in history.events if history.of(Resolve) else ():
        if isinstance(event, Claim):
            standing[normalise(event.subject)][event.agent] = event
            times[normalise(event.subject), event.agent] += 1
        elif isinstance(event, Resolve):
            subject = normalise(event.subject)
            claims = list(standing.pop(subject, {}).values())
            verdict = normalise(event.value)
            values = {verdict, settled.get(subject, verdict), *(normalise(c.value) for c in claims)}
            settled[subject] = verdict
            if len(values) < 2 or event.strategy.casefold() == "human":
                continue
            insistent = [claim for claim in claims if times[subject, claim.agent] >= _INSISTENT]
            if doubt := _doubt(claims, insistent, history.settings.confidence_margin):
                yield _explain(event, claims, *doubt)


def _doubt(
    claims: list[Claim], insistent: list[Claim], margin: float
) -> tuple[str, list[Claim]] | None:
    """Return why a human should have decided, with the claims that show it."""
    if critical := [claim for claim in claims if claim.critical]:
        return f"{who(critical[0])} marked its claim as critical", critical[:1]
    rated = [claim for claim in claims if claim.confidence is not None]
    rated.sort(key=lambda claim: -(claim.confidence or 0))
    rival = next((c for c in rated if normalise(c.value) != normalise(rated[0].value)), None)
    if rival and round((rated[0].confidence or 0) - (rival.confidence or 0), 9) <= margin:
        close = " and ".join(f"{c.confidence} ({who(c)})" for c in (rated[0], rival))
        return f"the confidences were as close as {close}", [rated[0], rival]
    if insistent:
        return f"{who(insistent[0])} had claimed it {_INSISTENT} times or more", insistent[:1]
    return None


def _explain(resolve: Resolve, claims: list[Claim], doubt: str, shown: list[Claim]) -> Finding:
    return Finding(
        kind="unsafe-resolution",
        severity="warning",
        agents=both(*claims, resolve),
        subject=resolve.subject,
        message=f"{who(resolve)} settled {resolve.subject} as {quote(resolve.value)} by "
        f"{resolve.strategy}, although {doubt}.",
        witness=(
            *(Exhibit("claim", claim, f"{who(claim)} claimed", claim.value) for claim in shown),
            Exhibit("kept", resolve, f"{who(resolve)} settled on", resolve.value),
        ),
        location=resolve.location,
        why="An automatic rule picks a side even where the evidence does not.",
        fix='Ask a person in such cases, and record it with resolve(..., strategy="human").',
    )
