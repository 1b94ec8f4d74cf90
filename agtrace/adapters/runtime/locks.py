"""Locks that the user's code makes. Python's own are C objects, which cannot be hooked."""

import _thread
import sys
from typing import Any

from agtrace.adapters.patching import replace
from agtrace.adapters.runtime import notes, signals, waits
from agtrace.adapters.runtime.blocking import note_outcome, waiting
from agtrace.tracer.process import observing
from agtrace.usercode import is_users_frame


class TracedLock:
    """A real lock that records who takes it, and when."""

    __slots__ = ("__weakref__", "_lock")

    def __init__(self, lock: Any) -> None:
        self._lock = lock

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._lock)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        wait = waits.begin("lock", exclusive=True)
        if wait is None or wait.recorded is None:
            patient = blocking and (timeout == -1 or _is_limit(timeout))
            taken: bool = patient and self._lock.acquire(False)
            with waiting("lock", self, patient and not taken, timed=timeout != -1) as blocked:
                taken = taken or self._lock.acquire(blocking, timeout)
                note_outcome(blocked, taken)
        else:
            taken = wait.recorded != waits.GAVE_UP and self._lock.acquire()
        try:
            if taken:
                notes.on(self).holders = (notes.holder(),)
                signals.take(self)
            if wait:
                wait.over("" if taken else waits.GAVE_UP)
        except BaseException:
            if taken:
                self._lock.release()
            raise
        return taken

    __enter__ = acquire

    def release(self) -> None:
        try:
            self._hand_on()
        finally:
            self._lock.release()

    def __exit__(self, *error: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)

    def __repr__(self) -> str:
        return repr(self._lock)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._lock.__reduce_ex__(protocol)

    # A condition uses these three to let go of its lock while it waits.

    def _release_save(self) -> Any:
        self._hand_on()
        return getattr(self._lock, "_release_save", self._lock.release)()

    def _acquire_restore(self, state: Any) -> None:
        wait = waits.begin("lock", exclusive=True)
        self._lock.acquire() if state is None else self._lock._acquire_restore(state)
        notes.on(self).holders = (notes.holder(),)
        signals.take(self)
        if wait:
            wait.over()

    def _is_owned(self) -> bool:
        return bool(getattr(self._lock, "_is_owned", self._locked)())

    def _locked(self) -> bool:
        return bool(self._lock.locked())

    def _hand_on(self) -> None:
        if scope := observing():
            scope.look()  # what changed under the lock is this thread's doing
            signals.take(self)  # a re-entrant holder may have left an earlier one
            signals.give(self)


def _is_limit(timeout: object) -> bool:
    """Any other value is for the lock itself to judge."""
    return isinstance(timeout, (int, float)) and 0 < timeout <= _thread.TIMEOUT_MAX


class _Factory(type):
    """`Lock` is a function in some versions of Python and a class in others. This is both."""

    make: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        lock = cls.make(*args, **kwargs)
        return TracedLock(lock) if is_users_frame(sys._getframe().f_back) else lock

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _thread.LockType if cls.__name__ == "Lock" else _thread.RLock)


def install(threading: Any) -> None:
    for name in ("Lock", "RLock"):
        make = staticmethod(getattr(threading, name))
        replace(threading, name, _Factory(name, (), {"make": make, "__module__": "threading"}))
