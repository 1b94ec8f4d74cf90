"""What the rules about joins share: whether a gap was noticed, and the finding."""

import re
from itertools import islice

from msgspec.structs import replace

from agtrace.audit.detectors.coordination.acts import (
    NEARBY,
    carried,
    content,
    describe_action,
    ending,
    is_action,
    later_events,
)
from agtrace.audit.detectors.coordination.values import parts
from agtrace.audit.detectors.coordination.wording import quote, who
from agtrace.audit.finding import Exhibit, Finding, Severity
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.events import Agent, Event, Handoff

_ADMISSION = regex(
    r"error|exception|fail|missing|partial|incomplete|unavailable|unanswered|pending|skipped"
    r"|timed?[ _-]?out|cancel|no (answer|reply|response)|could not",
    re.IGNORECASE,
)
_ALL_CLEAR = regex(r"\b(0|no|none|without)\W+(\w+\W+)?(error|fail|missing)\w*", re.IGNORECASE)


def admits_gap(history: History, merger: Agent, since: Event, failed: Agent | None) -> bool:
    """Say whether what an act went on to do shows that it knew a part was missing."""
    error = str(failed.error).partition(": ")[2] if failed and failed.error else ""
    deeds = [*islice(filter(is_action, later_events(history, merger, since)), NEARBY)]
    readings = history.derived(_readings)
    for deed in filter(None, (*deeds, ending(history, merger))):
        if deed.seq not in readings:  # one merge is asked about for each task that it lacks
            readings[deed.seq] = _read(deed)
        admits, text = readings[deed.seq]
        if admits or (error and error in text):
            return True
    return False


def _readings(history: History) -> dict[int, tuple[bool, str]]:
    return {}


def _read(deed: Event) -> tuple[bool, str]:
    """Say whether a deed admits to some gap, and return its text."""
    admits, texts = isinstance(deed, Handoff) and deed.type == "error", []
    for path, part in parts({getattr(deed, "key", ""): content(deed)[0] if deed.VALUES else 0}):
        admits = admits or bool(part and path and _ADMISSION.search(str(path[-1])))
        if isinstance(part, str):
            texts.append(_ALL_CLEAR.sub("", part))
    text = "\0".join(texts)
    return admits or bool(_ADMISSION.search(text)), text


def merged_without(
    merge: Event, task: Handoff, fate: str, severity: Severity, *proof: Exhibit
) -> Finding:
    deed, value = describe_action(merge)
    name = f"task {task.task_id!r}" if task.task_id else "task"
    if not task.task_id and task.via == "message":
        name += f" {quote(carried(task))}"
    witness = (
        Exhibit("sent", task, f"{who(task)} sent {task.to}", task.payload),
        Exhibit("acted", merge, f"{who(merge)} {deed}", value),
        *proof,
    )
    return Finding(
        kind="incomplete-join",
        severity=severity,
        agents=tuple(dict.fromkeys((who(merge), task.to))),
        subject=task.task_id or task.to,
        stable_subject=task.to,
        message=f"{who(merge)} merged results, but the {name} for {task.to} {fate}.",
        witness=tuple(sorted(witness, key=lambda exhibit: exhibit.event.seq)),
        location=merge.location or task.location,
        why="The merged result looks complete, and nothing in it says that a part is missing.",
        fix="Wait for an answer to every task. Retry or cancel one that fails or is late, or say "
        "in the result that it is missing.",
    )


def failure(failed: Agent, end: Event) -> Exhibit:
    return Exhibit(
        "lost", replace(end, location=failed.location), f"{who(failed)} raised", failed.error
    )
