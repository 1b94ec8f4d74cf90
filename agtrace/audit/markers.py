"""Progress markers: keys that say where a run is, and that everyone replaces on purpose."""

import re
from fnmatch import fnmatchcase

from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered

_ACTOR = "agent|node|speaker|step|stage|phase|worker|actor|role|player|turn|action|state"
_MARKER = regex(
    rf"""
      status|phase|stage|step|progress|turn|round|iteration|next|goto|route|sender|speaker
    | heartbeat|timestamp|thoughts?|thinking|reasoning
    | (current|active|next|last|prev|previous)_({_ACTOR}|round|iteration|status)(_name|_id)?
    | (run|workflow|pipeline|agent|progress)_(status|phase|stage)
    | status_(message|text|line)
    | (last_)?(updated|modified|changed|touched|edited|seen)_(at|by|on|time)
    | last_(updated?|modified|seen|active|activity|heartbeat|writer)
    | remaining_steps|is_last_step|agent_scratchpad
    """,
    re.VERBOSE,
)
_NOTEBOOKS = regex(r"status|progress|thoughts|heartbeats?")
"""Keys under which each agent may keep a marker of its own."""
_FRAMEWORKS_OWN = regex(r"__\w+|branch:.*")
_WORD_BREAK = regex(r"(?<=[a-z0-9])(?=[A-Z])|[\s-]+")


def is_progress_marker(history: History, key: str) -> bool:
    """Say whether a key, spelled as in `job.status`, only marks progress or is bookkeeping."""
    return _is_marker(key, history.settings.progress_keys)


@remembered(1 << 12)
def _is_marker(key: str, configured: tuple[str, ...]) -> bool:
    parts = re.findall(r"[^.\[\]']+", key) or [key]
    names = (key, parts[0], parts[-1])
    if any(name == own or fnmatchcase(name, own) for name in names for own in configured):
        return True
    last = _WORD_BREAK.sub("_", parts[-1].rpartition(":")[2]).lower().lstrip("_")
    return bool(
        _MARKER.fullmatch(last)
        or _NOTEBOOKS.fullmatch(parts[0])
        or _FRAMEWORKS_OWN.fullmatch(parts[0])
    )
