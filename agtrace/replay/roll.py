"""Which processes of a replay are still there. Each holds a lock, so no stale pid is ever used."""

import fcntl
import os
import signal
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from time import monotonic, sleep

from agtrace.replay.protocol import Verdict
from agtrace.tracer.journal import is_being_written

_PRESENT = "present"
_START_UP = 3.0
"""How long a process that has just been started may take to show up."""
_PATIENCE = 30.0


def attend(scratch: Path) -> int:
    """Be present until the descriptor that this returns is closed."""
    (scratch / _PRESENT).mkdir(exist_ok=True)
    descriptor = os.open(scratch / _PRESENT / str(os.getpid()), os.O_CREAT | os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def wait_for(
    scratch: Path,
    processes: Collection[int],
    exiting: Collection[int] = (),
    signals: bool = False,
    may_start: bool = True,
) -> None:
    """Wait until these recorded processes have been played, and those `exiting` have left.

    A caller that `signals` them next does not wait for one that only a signal will move on.
    With `may_start`, one that is not there yet is given time to show up.
    """
    began = seen = monotonic()
    while processes and monotonic() - seen < _START_UP and monotonic() - began < _PATIENCE:
        verdicts = Verdict.load_all(scratch)
        over = {v.process for v in verdicts if v.complete and (v.left or v.process not in exiting)}
        over |= {v.process for v in verdicts if signals and v.awaits_signal}
        if over.issuperset(processes) or any(v.stopped or v.divergence for v in verdicts):
            return
        if any(_others(scratch)):
            seen = monotonic()
        elif {verdict.process for verdict in verdicts}.issuperset(processes) or not may_start:
            return
        sleep(0.01)


def attendees(scratch: Path) -> set[int]:
    """Return the ids of all processes that the replay has had so far."""
    return {int(file.name) for file in (scratch / _PRESENT).glob("*")}


def step(scratch: Path) -> None:
    """Show that the replay is getting on."""
    _touch_once(scratch, second=int(monotonic()))


@lru_cache(maxsize=1)
def _touch_once(scratch: Path, second: int) -> None:
    with suppress(OSError):  # the command line has gone
        os.utime(scratch / _PRESENT)


def last_step(scratch: Path) -> float:
    return (scratch / _PRESENT).stat().st_mtime


def end_others(scratch: Path) -> None:
    for pid in _others(scratch):
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _others(scratch: Path) -> Iterator[int]:
    for file in (scratch / _PRESENT).glob("*"):
        if int(file.name) != os.getpid() and is_being_written(file):
            yield int(file.name)
