"""`dead-letter`: a finished run never delivered a handoff."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from agtrace.audit.detectors.coordination.acts import NEARBY, carried, content
from agtrace.audit.detectors.coordination.dead_on_bus import left_on_a_bus
from agtrace.audit.detectors.coordination.incomplete_join.tasks import open_tasks
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.values import fingerprint, is_empty, parts
from agtrace.audit.detectors.coordination.wording import one_per_cause, quote, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Agent, Gap, Handoff, Read, Receive


def dead_letters(history: History) -> list[Finding]:
    return one_per_cause(_undelivered(history)) if history.info.status == "ok" else []


def _undelivered(history: History) -> Iterator[tuple[object, Finding]]:
    mail = history.derived(Mail)
    acting = {act.agent for act in history.of(Agent)}
    whole = not history.recording.lost and not history.of(Gap)
    missed_at_a_join = {seq for finding in history.derived(open_tasks) for seq in finding.events}
    for sent in mail.messages:
        if sent.seq in missed_at_a_join:
            continue
        receivers = {delivery.agent for delivery in mail.deliveries(sent)}
        if (
            sent.to == "user"
            or receivers & {sent.to, None}
            or (receivers and sent.to not in acting)
        ):
            continue
        if sent.to in acting and _arrived_unwrapped(history, sent):
            continue
        if receivers:
            fate = f"it went to {min(map(str, receivers))} instead"
        elif sent.to in acting:
            fate = f"it was never delivered, although {sent.to} acted in the run"
        elif sent.to.startswith("topic:"):
            fate = "no subscriber received it"
        else:
            fate = f"no agent named {sent.to} acted in the run"
        sure = whole and sent.to in acting and not receivers
        yield (sent.agent, sent.to), _explain(sent, fate, sure, [sent.to])
    for sent, fate, takers in left_on_a_bus(history):
        yield (sent.agent, sent.to), _explain(sent, fate, whole and bool(takers), takers)


def _arrived_unwrapped(history: History, sent: Handoff) -> bool:
    """Say whether the receiver was given the content, as by `worker(message.payload)`."""
    inputs = history.derived(_inputs)[sent.to]
    text = fingerprint(carried(sent))
    return not is_empty(carried(sent)) and inputs.get(text, -1) > history.order.position[sent.seq]


def _inputs(history: History) -> dict[str | None, dict[str, int]]:
    """Return when each agent last got each value, other than in a message."""
    found: dict[str | None, dict[str, int]] = defaultdict(dict)
    by_message = {delivery.act for delivery in history.of(Receive)}
    for at, event in enumerate(history.events):
        if isinstance(event, (Agent, Read)) and event.act not in by_message:
            for path, part in islice(parts(content(event)), 2 * NEARBY):
                if 0 < len(path) <= 3:
                    found[event.agent][fingerprint(part)] = at
    return found


def _explain(sent: Handoff, fate: str, sure: bool, receivers: list[str]) -> Finding:
    hint = " A receiver that takes a message from a queue calls agtrace.receive(message)."
    return Finding(
        kind="dead-letter",
        severity="error" if sure else "warning",
        agents=tuple(dict.fromkeys(filter(None, (sent.agent, *receivers)))),
        subject=sent.to,
        message=f"{who(sent)} sent {sent.to} the {sent.type} {quote(carried(sent))}, but {fate}.",
        witness=(Exhibit("sent", sent, f"{who(sent)} sent {sent.to}", carried(sent)),),
        location=sent.location,
        why="The run ended as if all was well, with this message unread.",
        fix="Check the receiver's name, and empty each queue before the run ends."
        + hint * (sent.via == "message"),
    )
