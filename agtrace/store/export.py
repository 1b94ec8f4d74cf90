"""One run as one portable file: its records, one a line, as a journal holds them."""

from os.path import isfile
from pathlib import Path

from agtrace.errors import AgtraceError
from agtrace.events import Status
from agtrace.recording import Recording, read_recording
from agtrace.store.store import Store

LARGEST_FILE = 1 << 30


def export_text(store: Store, reference: str) -> str:
    return "\n".join(stored_lines(store, reference)[0]) + "\n"


def open_run(store: Store, reference: str) -> Recording:
    """Return the run that an id, a unique prefix, `last` or an exported file names."""
    lines, status, _ = stored_lines(store, reference)
    return read_recording(lines, status=status)


def stored_lines(store: Store, reference: str) -> tuple[list[str], Status, bool]:
    """Return a run's lines, its status, and whether it came from a file."""
    if is_file(reference):
        return read_export(Path(reference)), "crashed", True
    run = store.find(reference)
    return store.lines(run), run.status, run.opened.source != "recorded"


def is_file(reference: str) -> bool:
    """Say whether a reference is a path. No run id holds a dot or a slash."""
    return "." in reference or "/" in reference or (reference != "last" and isfile(reference))


def read_export(file: Path) -> list[str]:
    """Return the lines of an exported run, once they are known to be one."""
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise AgtraceError(f"it is larger than {LARGEST_FILE >> 30} GB.")
        text = file.read_text(encoding="utf-8-sig")
        lines = [line for line in text.split("\n") if line.strip()]
        read_recording(lines)
    except OSError as error:
        raise AgtraceError(f"Cannot read {file}: {error.strerror}.") from None
    except (AgtraceError, UnicodeDecodeError, RecursionError) as error:
        raise AgtraceError(f"Cannot use {file} as an exported run: {error}") from None
    return lines
