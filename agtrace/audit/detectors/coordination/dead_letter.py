"""`dead-letter`: a finished run never delivered a handoff."""

from collections.abc import Iterator

from agtrace.audit.detectors.coordination.acts import carried
from agtrace.audit.detectors.coordination.dead_on_bus import left_on_a_bus
from agtrace.audit.detectors.coordination.incomplete_join.tasks import open_tasks
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.unannounced import Unannounced
from agtrace.audit.detectors.coordination.wording import one_per_cause, quote, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Agent, Gap, Handoff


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
        if sent.to in acting and history.derived(Unannounced).arrived(sent):
            continue
        is_taken = sent.to in acting and history.derived(Unannounced).may_have_arrived(sent)
        if receivers:
            fate = f"it went to {min(map(str, receivers))} instead"
        elif is_taken:
            fate = f"{sent.to} never called receive(), and may have missed it"
        elif sent.to in acting:
            fate = f"it was never delivered, although {sent.to} acted in the run"
        elif sent.to.startswith("topic:"):
            fate = "no subscriber received it"
        else:
            fate = f"no agent named {sent.to} acted in the run"
        sure = whole and sent.to in acting and not receivers and not is_taken
        yield (sent.agent, sent.to), _explain(sent, fate, sure, [sent.to])
    for sent, fate, takers in left_on_a_bus(history):
        yield (sent.agent, sent.to), _explain(sent, fate, whole and bool(takers), takers)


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
