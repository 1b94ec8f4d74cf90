"""Records an unmodified command as one run."""

import os
import secrets
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from agtrace.errors import AgtraceError
from agtrace.events import Closed, Opened, Record
from agtrace.replay.command import Output, environment_for, execute, scratch_folder, why_untraced
from agtrace.tracer import faults, launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker


@dataclass(frozen=True)
class Recorded:
    """How a command went. `Store.runs(launch=id)` gives the runs that it made."""

    id: str
    exit_code: int
    nothing_because: str | None = None


def record(
    command: Sequence[str],
    folder: Folder,
    *,
    split: bool = False,
    name: str | None = None,
    stdout: Output = None,
) -> Recorded:
    """Run a command to its end. Its streams, signals and exit status pass through."""
    if launch.is_disabled():
        return Recorded("", execute(command, os.environ), "AGTRACE_DISABLE is set.")
    masker = Masker(folder.key)
    opened = _opening(command, name, masker)
    opened.split = split
    with scratch_folder() as scratch, closing(Journal(folder, str(opened.process))) as journal:
        scribe = Scribe(opened.run, masker, journal.append)
        stored = _write(scribe, opened)
        environment = environment_for(folder, scratch, opened.run)
        environment |= {launch.RUN_VARIABLE: opened.run, "PYTHONHASHSEED": str(opened.hash_seed)}
        if split:
            environment[launch.SPLIT_VARIABLE] = "1"
        try:
            code = execute(command, environment, stdout=stdout)
            closed = closing_of(opened.run, code)
            closed.lost = int((scratch / launch.LOST).exists())
            _write(scribe, closed)
        finally:
            kept, traced = ((scratch / fact).exists() for fact in (launch.KEPT, launch.TRACED))
            kept = kept or (not traced and (scratch / launch.PREPARED).exists())
            if stored and not kept:
                _discard(opened.run, folder)
        if not stored:
            return Recorded(opened.run, code, f"the store {folder.path} cannot be written.")
        if kept or traced:
            return Recorded(opened.run, code)
        idle = "the program used no agent, tool, model or shared state that agtrace knows of."
        return Recorded(opened.run, code, why_untraced(scratch) or idle)


def _opening(command: Sequence[str], name: str | None, masker: Masker) -> Opened:
    opened = launch.opening(name or _name_of(command), masker)
    opened.command, opened.cwd = tuple(command), os.getcwd()
    opened.launch, opened.process, opened.implicit = opened.run, launch.new_id(), True
    opened.test = None
    if not (opened.hash_seed or "").isdigit():
        opened.hash_seed = str(1 + secrets.randbelow(2**32 - 1))
    return opened


def closing_of(run: str, code: int) -> Closed:
    if code < 0:
        return Closed(run=run, time=time.time(), status="crashed", exit_code=code)
    return Closed(run=run, time=time.time(), status="error" if code else "ok", exit_code=code)


def _name_of(command: Sequence[str]) -> str:
    for previous, word in zip(["", *command], command, strict=False):
        if word.endswith(".py"):
            return Path(word).stem
        if previous == "-m":
            return word
    return Path(command[0]).name


def _write(scribe: Scribe, line: Record) -> bool:
    try:
        scribe.write(line)
    except OSError as error:
        faults.warn(faults.describe(error))
        return False
    return True


def _discard(run: str, folder: Folder) -> None:
    from agtrace.store import Store

    with suppress(AgtraceError):  # an empty run in the list is no reason to fail the command
        Store(folder.path).delete([run])
