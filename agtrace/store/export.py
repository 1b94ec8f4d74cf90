"""One run as one portable file: its records, one a line, as a journal holds them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agtrace.errors import AgtraceError
from agtrace.events import Closed
from agtrace.progress import tracked
from agtrace.recording import read_parts
from agtrace.store.references import all_lines
from agtrace.store.runs import Runs
from agtrace.store.store import Store


def export_text(store: Runs, reference: str) -> str:
    return "".join(export_chunks(store, reference))


def export_chunks(store: Runs, reference: str) -> Iterator[str]:
    """Return the text of a run's file, a line at a time."""
    return (f"{line}\n" for line in export_lines(store, reference))


def export_lines(store: Runs, reference: str) -> list[str]:
    """Return the lines of a run's file. It always has an end, so that a cut-off copy shows."""
    lines, _, _ = all_lines(store, reference)
    for part in read_parts(tracked(lines, "Reading records"), wire=False, abridged=True):
        if not part.info.closed:
            last = part.events[-1] if part.events else part.info.opened
            cut_off = Closed(run=last.run, time=last.time, status="crashed")
            lines.append(msgspec.json.encode(cut_off).decode())
    return lines


def write_export(store: Store, file: Path, chunks: Iterable[str | bytes]) -> None:
    """Write a file whole or not at all. Like the store, a new one is its owner's alone."""
    target = Path(os.path.realpath(file))
    own = Path(os.path.realpath(store.folder.path))
    if target.parent == own / store.folder.journals.name or (
        target.parent == own and target.name.startswith((store.folder.database.name, "mask."))
    ):
        raise AgtraceError(f"{file} is part of the store. Export to another place.")
    draft = target.with_name(f".agtrace-{os.urandom(6).hex()}.new") if target.name else target
    try:
        if file.exists() and not file.is_file():  # such as /dev/stdout, which cannot be replaced
            _write(file, chunks)
            return
        draft.touch(mode=0o600, exist_ok=False)
        _write(draft, chunks)
        draft.replace(target)
    except OSError as error:
        raise AgtraceError(f"Cannot write {file}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _write(file: Path, chunks: Iterable[str | bytes]) -> None:
    with file.open("wb") as stream:
        stream.writelines(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
