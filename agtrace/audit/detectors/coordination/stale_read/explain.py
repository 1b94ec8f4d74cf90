"""Puts a stale read into words."""

from agtrace.audit.detectors.coordination.acts import describe_action
from agtrace.audit.detectors.coordination.stale_read.stale import Stale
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
from agtrace.events import Read

_RUN_AFTER = "Run {reader} after {writer}, or have it wait for the value."
_ADVICE = {
    "changed": (
        "What {reader} did rests on a value that no longer held.",
        "Read the key again just before using it, or run {reader} after {writer}.",
    ),
    "sibling": (
        "The two were started together, so the schedule decided what was read.",
        _RUN_AFTER,
    ),
    "unordered": (
        "Nothing orders the two, so {reader} may have acted on a value that no longer held.",
        "Read the key again just before using it, or run {reader} after {writer}.",
    ),
    "snapshot": ("{reader} was given a copy of the state from before that write.", _RUN_AFTER),
    "rounds": (
        "Each works from the other's output of the round before, and never sees the last one.",
        "If that lag is the design, suppress this finding. Otherwise let them take turns.",
    ),
    "copy": (
        "A message holds a copy, which does not follow the state.",
        "Send the key instead of its value, and have {reader} read it when it acts.",
    ),
    "prompt": (
        "The call was put together before the change, so its answer is about the old value.",
        "Build the request from the state just before the call.",
    ),
}


def explain(stale: Stale) -> Finding:
    user = stale.acted or stale.used
    names = {"reader": who(user), "writer": another(stale.current, user)}
    why, fix = (text.format_map(names) for text in _ADVICE[stale.shape])
    return Finding(
        kind="stale-read",
        severity=stale.severity,
        agents=both(user, stale.current),
        subject=stale.key,
        stable_subject=any_index(stale.key),
        message=f"{_story(stale, **names)} {INFERRED * stale.inferred}".strip(),
        witness=tuple(sorted(_witness(stale), key=lambda exhibit: exhibit.event.seq)),
        location=(user if stale.message else stale.used).location or stale.used.location,
        why=why,
        fix=fix,
    )


def _story(stale: Stale, reader: str, writer: str) -> str:
    old, new = quote(stale.change[0]), quote_written(stale.current, stale.change[1])
    key = stale.current.key if len(stale.current.path) > len(stale.used.path) else stale.key
    read = f"{reader} read {key} as {old}"
    if not stale.used.path:
        read = f"{reader} read all of {stale.used.key} while {key} held {old}"
    match stale.shape:
        case "changed":
            deed = "removed it" if stale.change[1] is ABSENT else f"changed it to {new}"
            return f"{read}, {writer} {deed}, and {reader} went on with the old value."
        case "snapshot":
            return f"{read}, although {writer} had already changed it to {new}."
        case "copy":
            return (
                f"{reader} acted on {key} as {old}, a copy from {who(stale.used)}, after "
                f"{who(stale.current)} had changed it to {new}."
            )
        case "prompt":
            return f"{read} and used that in a call after {who(stale.current)} had made it {new}."
    return f"{read}, and {writer}, which ran beside it, went on to make it {new}."


def _witness(stale: Stale) -> list[Exhibit]:
    used = stale.used
    found = [
        reading("used", used, stale.inferred) if isinstance(used, Read) else writing("used", used),
        writing("current", stale.current),
    ]
    if message := stale.message:
        found.append(Exhibit("sent", message, f"{who(message)} sent {message.to}", message.payload))
    if stale.acted:
        deed, value = describe_action(stale.acted)
        found.append(Exhibit("acted", stale.acted, f"{who(stale.acted)} {deed}", value))
    return found
