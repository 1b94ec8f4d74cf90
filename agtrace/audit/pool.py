"""Audits parcels on the cores of this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.reduction import ForkingPickler

from agtrace.audit.settings import Settings
from agtrace.audit.verdict import Outcome, given_up, judge_parcel
from agtrace.store.lines import Unfetched
from agtrace.store.parcels import Parcel

ForkingPickler.register(Unfetched, Unfetched.for_this_machine)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep a new process from taking a `queue.py` in the current folder for Python's own."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


class Pool:
    """Processes of our own. One that dies, as for want of memory, costs only time."""

    def __init__(self, jobs: int, settings: Settings) -> None:
        self._jobs = jobs
        self._judge = partial(judge_parcel, settings=settings)
        self._executor = _executor(jobs)

    def count(self) -> int:
        return self._jobs

    @_safe_path()
    def submit(self, parcel: Parcel) -> Callable[[], list[Outcome]]:
        try:
            future = self._executor.submit(self._judge, parcel)
        except BrokenExecutor:
            self._executor.shutdown()
            self._executor = _executor(self._jobs)
            future = self._executor.submit(self._judge, parcel)
        return partial(self._collect, future, parcel)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _collect(self, future: Future[list[Outcome]], parcel: Parcel) -> list[Outcome]:
        try:
            return future.result()
        except BrokenExecutor:
            pass
        # A death fails every parcel that is under way. Alone, only the cause of it fails again.
        with _executor(1) as alone:
            try:
                with _safe_path():
                    future = alone.submit(self._judge, parcel)
                return future.result()
            except BrokenExecutor:
                return given_up(parcel)


@_safe_path()
def _executor(jobs: int) -> ProcessPoolExecutor:
    # Not forked: DuckDB and Arrow have threads, whose locks a fork would copy.
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """End with the parent, even if that is killed, and at Ctrl+C without a traceback."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()
