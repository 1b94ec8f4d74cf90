"""The lines of the user's code that a report quotes."""

import linecache
from pathlib import Path

from agtrace.recording import RunInfo
from agtrace.values.tags import MASK

_WIDEST_LINE = 160
_DECORATORS = 12


def code_at(location: str | None, run: RunInfo) -> str | None:
    """Return the line at `file:line` without its secrets, if it is still the line that ran."""
    from agtrace.tracer.secrets.masking import Masker  # slow, and a clean check quotes nothing

    file, _, number = (location or "").rpartition(":")
    if run.opened.source != "recorded" or not file.endswith(".py") or not number.isdecimal():
        return None
    try:
        if not Path(file).is_file() or Path(file).stat().st_mtime > run.opened.time:
            return None
    except OSError:
        return None
    linecache.checkcache(file)
    lines = [linecache.getline(file, int(number) + below).strip() for below in range(_DECORATORS)]
    if lines[0].startswith("@"):  # a definition begins at its first decorator
        lines = [line for line in lines if line.startswith(("def ", "async def "))] or lines
    masked = Masker(bytes).mask_text(lines[0])
    # These masks have no key, so their digests must not be shown.
    return MASK.sub("[masked]", masked)[:_WIDEST_LINE] or None
