"""Puts a lost write into words."""

from agtrace.audit.detectors.coordination.overwrite.replacements import Loss
from agtrace.audit.detectors.coordination.values import vanished
from agtrace.audit.detectors.coordination.wording import (
    INFERRED,
    another,
    any_index,
    both,
    quote,
    quote_written,
    reading,
    who,
    writing,
)
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.trees import ABSENT
from agtrace.events import Propose, Write

_WHY = {
    "lost update": "The later write was worked out from a value that was out of date, so the "
    "change in between is undone.",
    "race": "Nothing orders the two writes, so the schedule decides which one is left.",
    "unread": "The first value was never used, so the work that went into it is lost.",
    "reducer": "The two ran in one step, and the reducer keeps one value without comparing notes.",
    "wrong item": "Both worked on one item, and another left the list with no work done on it.",
}
_FIX = {
    "lost update": "Read the key again just before writing it, hold one lock from the read to the "
    "write, or append instead of replacing.",
    "race": "Give each agent its own key and merge them afterwards, or run one after the other.",
    "unread": "Add to the value instead of replacing it, or give each agent its own key.",
    "reducer": "Use a reducer that keeps both, such as a list, and let a later agent choose.",
    "wrong item": "Take the item out of the list first, and then work on it.",
}
_FRAMEWORK_FIX = "Give the key a reducer that adds to it, or return the old value with the new."


def explain(loss: Loss) -> Finding:
    read = (reading("read", loss.read, loss.inferred),) if loss.read else ()
    committed = isinstance(loss.kept, Write) and loss.kept.via == "commit"
    return Finding(
        kind="overwrite",
        severity=loss.severity,
        agents=both(loss.lost, loss.kept),
        subject=loss.key,
        stable_subject=any_index(loss.key),
        message=" ".join(filter(None, (_story(loss), _gone(loss), INFERRED * loss.inferred))),
        witness=(*read, _exhibit("lost", loss.lost), _exhibit("kept", loss.kept)),
        location=loss.kept.location,
        why=_WHY[loss.shape],
        fix=_FRAMEWORK_FIX if committed and loss.shape == "unread" else _FIX[loss.shape],
    )


def _story(loss: Loss) -> str:
    writer, other, key = who(loss.kept), another(loss.lost, loss.kept), loss.key
    old, new = quote_written(loss.lost, loss.clash.old), quote_written(loss.kept, loss.clash.new)
    match loss.shape:
        case "lost update" if loss.clash.new is ABSENT and key == loss.kept.key != loss.lost.key:
            return (
                f"{writer} read {key}, {other} set {loss.lost.key} to {quote(loss.lost.value)}, "
                f"and {writer} then wrote {quote(loss.kept.value)} without reading it again."
            )
        case "lost update":
            return (
                f"{writer} read {key}, {other} changed it to {old}, and {writer} then wrote {new} "
                "without reading it again."
            )
        case "race":
            return f"{writer} set {key} to {new} while {other} set it to {old}, unseen."
        case "reducer":
            return f"The reducer of {key} kept {new} from {writer} and dropped {old} from {other}."
        case "wrong item":
            return (
                f"{writer} looked at an item of {key}, {other} took it out, and {writer} then "
                "removed the one that stood in its place."
            )
    return f"{writer} replaced {key} with {new} before anyone had read {old} from {other}."


def _gone(loss: Loss) -> str:
    gone = vanished(loss.clash.own, loss.clash.new)
    is_told = loss.shape not in ("lost update", "wrong item") and gone in (
        loss.clash.old,
        [loss.clash.old],
    )
    if not gone or is_told:
        return ""
    return f"Lost: {quote(gone[0])}" + (f" and {len(gone) - 1:,} more." if gone[1:] else ".")


def _exhibit(role: str, event: Write | Propose) -> Exhibit:
    if isinstance(event, Write):
        return writing(role, event)
    return Exhibit(role, event, f"{who(event)} returned {event.key} =", event.value)
