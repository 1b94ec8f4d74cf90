"""Tells a program that is stuck from one that is only slow, even on a loaded machine."""

import os
import sys
import threading
import time
from contextlib import suppress
from types import FrameType

from agtrace.usercode import module_of

_SYNCHRONISING = ("threading", "queue", "selectors", "concurrent.futures.thread", "agtrace.")
_DEBUGGERS = ("bdb", "pdb", "ipdb", "pydevd", "_pydevd_bundle", "subprocess")
_BUSY_SECONDS = 0.002


class Idleness:
    """Sampled from a thread of its own. Measures how long nothing else has been able to run."""

    def __init__(self, tick: float) -> None:
        # Samples are counted, not timed: while the sampler is kept waiting with the interpreter's
        # lock in its hand, every other thread looks idle.
        self._tick, self._samples = tick, 0
        self._cpu = 0.0

    def reset(self) -> None:
        self._samples = 0

    def sample(self) -> float:
        """Return the seconds of idleness, counted slowly while the cause may lie outside."""
        cpu = time.process_time() - time.thread_time()
        worked, self._cpu = cpu - self._cpu > _BUSY_SECONDS, cpu
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        has_children = _has_children()
        if worked or _any_runnable() or any(map(_awaits_person_or_program, frames.values())):
            self.reset()
        # A child only holds the count up. One that replays has a sampler too, which never rests.
        elif not (has_children and _any_child_runnable()):
            self._samples += 1
        daemons = {thread.ident for thread in threading.enumerate() if thread.daemon}
        waits = (module_of(frame) for ident, frame in frames.items() if ident not in daemons)
        certain = all(module.startswith(_SYNCHRONISING) for module in waits) and not has_children
        return self._samples * self._tick / (1 if certain else 10)


def _awaits_person_or_program(frame: FrameType | None) -> bool:
    while frame is not None and module_of(frame).partition(".")[0] not in _DEBUGGERS:
        frame = frame.f_back
    return frame is not None


def _any_runnable(process: str = "self") -> bool:
    """Say whether a thread is only waiting for a processor or the disk. Linux alone tells."""
    own = f"/{threading.get_native_id()}"
    others = (task for task in _tasks(process) if not task.endswith(own))
    return any(_read(f"{task}/stat").rpartition(b") ")[2][:1] in (b"R", b"D") for task in others)


def _any_child_runnable(process: str = "self") -> bool:
    listed = (_read(f"{task}/children").decode() for task in _tasks(process))
    children = " ".join(listed).split()
    return any(_any_runnable(child) or _any_child_runnable(child) for child in children)


def _tasks(process: str) -> list[str]:
    with suppress(OSError):
        return [f"/proc/{process}/task/{task}" for task in os.listdir(f"/proc/{process}/task")]
    return []


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall()
    return b""


def _has_children() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except (ChildProcessError, AttributeError):
        return False
