"""`dropped-context`: something known upstream did not reach the agent that needed it."""

from collections import defaultdict
from collections.abc import Iterator

from agtrace.audit.detectors.context.dropped.goal import lost_goals
from agtrace.audit.detectors.context.dropped.lookups import absent_keys
from agtrace.audit.detectors.context.dropped.loss import Loss, author_of, exhibit_input
from agtrace.audit.detectors.context.dropped.needed import needed_values
from agtrace.audit.detectors.context.dropped.prompts import empty_prompts, unread_results
from agtrace.audit.detectors.context.dropped.required import unmet_requirements
from agtrace.audit.detectors.context.dropped.unsent import unsent_request
from agtrace.audit.finding import Finding
from agtrace.audit.history import History
from agtrace.events import Agent, Handoff

_RULES = (
    unmet_requirements,
    absent_keys,
    needed_values,
    lost_goals,
    unsent_request,
    empty_prompts,
    unread_results,
)
_OTHERS_NAMED = 4


def dropped_context(history: History) -> Iterator[Finding]:
    """Find what was lost at each handoff."""
    at_handoff: dict[tuple[int, int], list[Loss]] = defaultdict(list)
    reported: dict[object, tuple[int, int]] = {}
    for loss in losses(history):
        sender, receiver = loss.route[0].ends if loss.route else (loss.receiver, loss.receiver)
        handoff = reported.setdefault(sender.seq, (sender.seq, receiver.seq))
        if loss.needed or loss.name == "original_goal":  # else it reached none of the receivers
            handoff = sender.seq, receiver.seq
        # An agent that lacks the same thing turn after turn shows one fault.
        cause = sender.agent, receiver.agent, loss.missing
        at_handoff[reported.setdefault(cause, handoff)].append(loss)
    for together in at_handoff.values():
        yield _finding(history, together)


def losses(history: History) -> Iterator[Loss]:
    # In a transcript every agent is taken to know every earlier message.
    if history.info.opened.source != "transcript" and history.of(Agent):
        for rule in _RULES:
            yield from rule(history)


def _finding(history: History, together: list[Loss]) -> Finding:
    main = min(together, key=lambda loss: loss.severity)
    missing = tuple(dict.fromkeys(loss.missing for loss in (main, *together)))
    named = {loss.missing: loss.subject for loss in reversed(together)}
    others = [repr(named[text]) for text in missing[1 : 1 + _OTHERS_NAMED]]
    if len(missing) > 1 + _OTHERS_NAMED:
        others.append(f"{len(missing) - 1 - _OTHERS_NAMED} more")
    ends = [act.agent for act in main.route[0].ends] if main.route else []
    message = main.message + (f" Also lost here: {', '.join(others)}." if others else "")
    if author := author_of(history, main):
        ends[0] = author
        message += f" It was in the answer of {author}, which was not sent to {ends[1]}."
    sent = main.route[0].sent if main.route else None
    places = (
        sent.location if isinstance(sent, Handoff) else None,
        main.needed.event.location if main.needed else None,
        main.receiver.location,
        sent.location if sent else None,
    )
    knew = main.knew() if main.knew else None
    return Finding(
        kind="dropped-context",
        severity=main.severity,
        agents=tuple(dict.fromkeys(filter(None, (*ends, main.receiver.agent)))),
        subject=main.subject,
        stable_subject=main.name,
        message=message,
        witness=tuple(filter(None, (knew, exhibit_input(history, main), main.needed))),
        location=next(filter(None, places), None),
        why="An agent that lacks what the team already knew asks again, or guesses.",
        fix=main.fix,
        missing=missing,
    )
