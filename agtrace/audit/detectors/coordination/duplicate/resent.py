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
        sent = mail.by_id.get(second.id) if second.external and second.seq in tools else None
        if not sent or sent.via != "bus" or not is_telling(sent.payload):
            continue
        key = sent.to, fingerprint(sent.payload), *addressee(second)
        first, previous[key] = previous.get(key), second
        if not first or first.id == second.id or not repeats(history, first, second):
            continue
        earlier, later = tools[first.seq], tools[second.seq]
        # A sender that has heard of the first outcome asks again on purpose.
        asks_again = history.derived(Servers).informs(first, sent)
        if not asks_again and earlier[-1].arguments in (tool.arguments for tool in later):
            finding = explain_redelivery(first, earlier, second, later)
            if _has_an_id(sent) and _is_a_retry(history, mail.by_id[first.id], sent):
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
            isinstance(event, Write | Tool | Model) and event.strand == first.strand
            for event in map(history.by_seq.get, between)
        )
    )
