"""Opens the run that a user names: by an id, a unique prefix, `last` or an exported file."""

import re
from itertools import filterfalse, takewhile
from os.path import isfile
from pathlib import Path

import msgspec

from agtrace.events import Closed
from agtrace.recording import Recording, Statuses, drained, read_recording, statuses_of
from agtrace.store.runs import Runs

_LINKED = re.compile('"kind":"(?:command|http|process|joined)"')
"""What happened on a server or in another process is linked by its values, which must be whole."""


def open_run(store: Runs, reference: str) -> Recording:
    """Return a run with its events."""
    with store.together():
        if not is_file(reference) and (run := store.find(reference)).opened.source == "recorded":
            return next(store.recordings([run]))  # which never holds all of a long run's lines
        lines, status, _ = stored_lines(store, reference)
    return read_recording(drained(lines), status=status)


def skim_run(store: Runs, reference: str) -> Recording:
    """Return a run for previews of its values: a long text may be cut short."""
    lines, status, _ = stored_lines(store, reference)
    is_linked = any(map(_LINKED.search, lines))
    return read_recording(drained(lines), status=status, abridged=not is_linked)


def stored_lines(store: Runs, reference: str) -> tuple[list[str], Statuses, bool]:
    """Return a run's lines as they were recorded, its status, and whether it came from a file."""
    lines, status, foreign = all_lines(store, reference)
    if foreign:
        endings = list(takewhile(_is_ending, reversed(lines)))
        lines[len(lines) - len(endings) :] = filterfalse(_is_cut_off, reversed(endings))
    return lines, status, foreign


def all_lines(store: Runs, reference: str) -> tuple[list[str], Statuses, bool]:
    """Do as `stored_lines`, but keep the end that exporting gave a run which had none."""
    if is_file(reference):
        from agtrace.store.documents import naming, read_documents  # these load the adapters
        from agtrace.store.vetting import vetted_lines

        with naming(Path(reference), "use"):
            return vetted_lines(read_documents(Path(reference))), "crashed", True
    with store.together():
        run = store.find(reference)
        return store.lines(run), statuses_of(run), run.opened.source != "recorded"


def is_file(reference: str) -> bool:
    """Say whether a reference is a path. No run id holds a dot or a slash."""
    return "." in reference or "/" in reference or (reference != "last" and isfile(reference))


def _is_ending(line: str) -> bool:
    return bool(msgspec.json.decode(line)["kind"] == "closed")


def _is_cut_off(line: str) -> bool:
    """Say whether an end is one that exporting gave."""
    ending = msgspec.json.decode(line, type=Closed)
    return ending.status == "crashed" and ending.exit_code is None
