"""What it takes to start a program again, and how `agtrace run` tells its children of their run."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic
from time import time as wall_clock

from agtrace.events import FORMAT, Opened, Process
from agtrace.tracer.secrets import environment
from agtrace.tracer.secrets.masking import Masker

RUN_VARIABLE = "AGTRACE_RUN"
SCRATCH_VARIABLE = "AGTRACE_SCRATCH"
"""A folder through which the command line and the program leave each other files."""
ORIGIN_VARIABLE = "AGTRACE_ORIGIN"
SPLIT_VARIABLE = "AGTRACE_SPLIT"
REPLAY_VARIABLE = "AGTRACE_REPLAY"

FIRST_TICKET = "first"
"""For the first process of a command to record, whose events count from 1."""
MAIN_TICKET = "main"
"""For the first to start."""
STARTED = "started"
KEPT = "kept"
PREPARED = "prepared"
"""The command's own process used a server, which beside a `trace` is only its setup."""
LOST = "lost"
TRACED = "traced"

current_test: str | None = None
"""The test as a command line here names it, where the pytest plugin has said so."""
_directory = os.getcwd() if os.path.exists(os.curdir) else None


def is_disabled() -> bool:
    return os.environ.get("AGTRACE_DISABLE", "").lower() not in ("", "0", "false", "no")


def new_id() -> str:
    return os.urandom(8).hex()


def scratch() -> Path | None:
    folder = os.environ.get(SCRATCH_VARIABLE)
    return Path(folder) if folder else None


def opening(name: str, masker: Masker) -> Opened:
    """Return the record that opens a run of this process."""
    masker.read_environment()
    interactive = sys.argv[0] in ("", "-") or "ipykernel" in sys.modules
    return Opened(
        run=new_id(),
        format=FORMAT,
        name=name,
        time=wall_clock(),
        launch=os.environ.get(RUN_VARIABLE),
        command=() if interactive else (sys.executable, *sys.orig_argv[1:]),
        split=bool(os.environ.get(SPLIT_VARIABLE)),
        cwd=_directory,
        hash_seed=os.environ.get("PYTHONHASHSEED"),
        environment=dict(environment.read().kept),
        test=current_test or _running_test(),
        clock=clock_offset(),
        pid=os.getpid(),
    )


def presence(number: int, strand: str, origin: str) -> Process:
    """Return the record with which this process enters a run that another opened."""
    command, clock = tuple(sys.orig_argv[1:]), clock_offset()
    return Process(
        number=number, strand=strand, origin=origin, command=command, clock=clock, pid=os.getpid()
    )


def clock_offset() -> float:
    return round(wall_clock() - monotonic(), 6)


def _running_test() -> str | None:
    # A program that a test starts inherits the variable, but has not imported pytest.
    named = os.environ.get("PYTEST_CURRENT_TEST", "") if "_pytest" in sys.modules else ""
    return named.rpartition(" ")[0] or None


def program_name() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return name if name and not name.startswith("-") else "python"


def mark(fact: str) -> None:
    """Tell the command line that something has happened."""
    if folder := scratch():
        with suppress(OSError):  # the command line has gone, and this process outlives it
            (folder / fact).touch()


def take_ticket(name: str) -> bool:
    """Say whether this is the first process of its command to ask."""
    return count(name) == 1


def count(name: str) -> int:
    """Return how often the processes of a command have asked for a name, or 0 if that has ended."""
    try:
        return append((scratch() or Path(os.devnull)) / name, b".")
    except OSError:
        return 0


def append(file: Path, data: bytes) -> int:
    """Add to a file in one step, whoever else does, and return where that ended."""
    with file.open("ab", buffering=0) as stream:
        stream.write(data)
        return stream.tell()
