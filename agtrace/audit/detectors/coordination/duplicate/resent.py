"""Equal messages that a sender put on a bus twice, as one that retries does."""

from collections.abc import Iterator
from dataclasses import replace

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.duplicate.work import (
    addressee,
    explain_redelivery,
    repeats,
    work_by_delivery,
)
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.servers import Servers, words_of
from agtrace.audit.detectors.coordination.values import fingerprint, is_telling
from agtrace.audit.finding import Finding
from agtrace.audit.history import History
from agtrace.events import Handoff, Model, Receive, Tool, Write

_IDS = frozenset({
    "id", "uuid", "message id", "msg id", "event id", "request id", "job id", "task id",
    "idempotency key",
})  # fmt: skip


def resendings(history: History) -> Iterator[Finding]:
    mail, tools = history.derived(Mail), history.derived(work_by_delivery)
    previous: dict[object, Receive] = {}
    for second in history.of(Receive):
        if not (second.external and second.seq in tools and is_telling(second.payload)):
            continue
        sent = mail.by_id.get(second.id)  # None if it came from outside the run
        key = second.external.place, fingerprint(second.payload), *addressee(second)
        first, previous[key] = previous.get(key), second
        if not first or first.id == second.id or not repeats(history, first, second):
            continue
        # A sender that has heard of the first outcome asks again on purpose.
        if sent and (sent.via != "bus" or history.derived(Servers).informs(first, sent)):
            continue
        earlier, later = tools[first.seq], tools[second.seq]
        if earlier[-1].arguments in (tool.arguments for tool in later):
            finding = explain_redelivery(first, earlier, second, later)
            original = mail.by_id.get(first.id)
            if sent and original and _has_an_id(sent) and _is_a_retry(history, original, sent):
                yield finding
            else:
                message = finding.message.replace("One message", "An equal message", 1)
                yield replace(finding, severity="warning", message=message)


def _has_an_id(sent: Handoff) -> bool:
    names = sent.payload if isinstance(sent.payload, dict) else ()
    return any(" ".join(words_of(name)) in _IDS for name in names)


def _is_a_retry(history: History, first: Handoff, second: Handoff) -> bool:
    """Say whether the sender did nothing in between that could call for the work again."""
    between = range(first.seq, second.seq)
    return (
        first.strand == second.strand
        and len(between) < 8 * NEARBY
        and not any(
            isinstance(event, (Write, Tool, Model)) and event.strand == first.strand
            for event in map(history.by_seq.get, between)
        )
    )
