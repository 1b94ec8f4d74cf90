"""This process's part: its journal, its masker and the run that calls outside any trace join."""

import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from time import time as wall_clock
from weakref import WeakSet

from agtrace.events import PART, Closed, Gap, Opened
from agtrace.tracer import faults, launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.implicit import CommandRun, DormantRun
from agtrace.tracer.journal import Journal
from agtrace.tracer.masking import Masker
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.strands import Strand, current_unit
from agtrace.values.classes import inspection
from agtrace.values.encode import to_tree

on_start: list[Callable[[], None]] = []
"""What to do when tracing first begins: the adapters hook in here."""

on_close: list[Callable[[Run], None]] = []
"""What to do when a run has ended. None may raise."""

_blind_spots: list[str] = []


class Process:
    """Opens the runs of this process, into its journal."""

    def __init__(self) -> None:
        self.name = launch.new_id()
        self.folder = Folder.default()
        self._setting = os.environ.get("AGTRACE_DIR")
        self._journal = Journal(self.folder, self.name)
        self.masker = Masker(self._key)
        self.masker.mask(to_tree(sys.orig_argv))  # to know the secrets among the arguments
        self._opened = 0
        self._forked = "--multiprocessing-fork" in sys.orig_argv  # as `spawn` starts a worker
        self._runs: WeakSet[Run] = WeakSet()
        self.root: Scope | None = None
        self.copy: list[bytes] | None = None
        """If set, gets all that the journal gets."""

    def open(self, opened: Opened) -> Run:
        """Begin the run of a `trace`."""
        self._follow_setting()
        run = Run(opened, self.masker, self.append)
        launch.mark(launch.TRACED)
        self._announce(run)
        return self._enlist(run)

    def open_dormant(self, opened: Opened) -> Run:
        """Begin a run that is stored only if a traced call happens in it."""
        self._follow_setting()
        return self._enlist(DormantRun(opened, self))

    def open_implicit(self) -> Run:
        """Begin the run of this whole process, or join that of its command."""
        opened = launch.opening(launch.program_name(), self.masker)
        opened.implicit = True
        if not opened.launch:
            return self.open_dormant(opened)
        opened.run = opened.launch
        return self._enlist(CommandRun(opened, self.masker, self.append))

    def wake(self, run: Run) -> None:
        """Store the run of this process from here on, with what led up to its first traced call."""
        assert isinstance(run, DormantRun)
        run.closed = False
        if self._forked and (helpers := sys.modules.get("multiprocessing.util")):
            helpers.Finalize(None, self.exit, exitpriority=0)  # a worker skips `atexit`
        prelude, run.prelude, run.awake = run.prelude, None, True
        self._announce(run)
        try:
            self.append(bytes(prelude or b""))
        except OSError as error:
            run.lost += 1
            faults.warn(faults.describe(error))
        if prelude is None:
            run.emit(Gap(reason="too much happened before the first traced call"), run.first_strand)

    def append(self, line: bytes) -> None:
        if self.copy is not None:
            self.copy.append(line)
        self._journal.append(line)

    def exit(self) -> None:
        if self.root and self.root.run.closed:
            return
        if self.root and self.root.run.awake and not self.root.run.opened.launch:
            error = getattr(sys, "last_value", None)
            close(self.root, error=None if hasattr(sys, "ps1") else error)
        elif self.root:
            self.root.look()
            self.root.run.finish_calls()
            for hook in on_close if self.root.run.awake else ():
                hook(self.root.run)

    def after_fork(self) -> None:
        """Go on with the parent's runs, under this process's own journal and numbers."""
        self._journal.close()
        self.name = launch.new_id()
        self._journal = Journal(self.folder, self.name)
        self._opened, self._forked = 0, True
        for run in self._runs:
            parent = run.strands.get(current_unit(), run.first_strand)
            run.strands[current_unit()] = Strand(f"p{os.getpid()}", parent.frontier())
            run.seq = os.getpid() * PART
        if self.root and not self.root.run.awake:
            self.begin()

    def begin(self) -> None:
        run = self.open_implicit()
        self.root = Scope(run, run.first_strand)

    def _enlist(self, run: Run) -> Run:
        self._runs.add(run)
        for reason in _blind_spots:
            run.emit(Gap(reason=reason), run.first_strand)
        return run

    def _announce(self, run: Run) -> None:
        with lock:
            run.opened.process, run.opened.ordinal = self.name, self._opened
            run.opened.forked = self._forked
            self._opened += 1
            run.write(run.opened)

    def _key(self) -> bytes:
        try:
            return self.folder.key()
        except OSError:  # nothing can be stored either, which the first write reports
            return os.urandom(32)

    def _follow_setting(self) -> None:
        """Move to another store if `AGTRACE_DIR` has changed, as it does between tests."""
        if os.environ.get("AGTRACE_DIR") == self._setting:
            return
        self._journal.close()
        self._setting, self.folder = os.environ.get("AGTRACE_DIR"), Folder.default()
        self.name = launch.new_id()
        self._journal = Journal(self.folder, self.name)
        self.masker = Masker(self._key)


make_process: Callable[[], Process] = Process
"""Replay puts its own kind of process here."""
_process: Process | None = None


def start() -> Process:
    """Get ready to trace, if that has not happened yet."""
    global _process
    with lock:
        if _process is None:
            _process = process = make_process()
            process.begin()
            atexit.register(process.exit)
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=_after_fork
            )
            for hook in on_start:
                hook()
    return _process


def observing() -> Scope | None:
    """Return the scope that adapters record into, or None where nothing is being recorded."""
    if inspection.active:
        return None
    return current.get() or root()


def root() -> Scope | None:
    """Return the scope of what happens outside any trace, while that is being recorded."""
    scope = _process and _process.root
    return scope if scope and (scope.run.awake or not scope.run.closed) else None


def tracing() -> Scope | None:
    """Return the scope of a call that the user asked to trace. Outside any, that is the process."""
    if inspection.active:
        return None
    scope = current.get()
    if scope is None:
        if _process is None and launch.is_disabled():
            return None
        scope = (_process or start()).root
    if scope is not None and not scope.run.awake:
        with lock:
            if not scope.run.awake:
                start().wake(scope.run)
    return scope


def cannot_see(reason: str) -> None:
    """Put a gap in the current run and in every later one, for a part that cannot be traced."""
    _blind_spots.append(reason)
    if scope := observing():
        scope.gap(reason)


def close(scope: Scope, result: object = None, error: BaseException | None = None) -> None:
    """End the run whose outermost scope this is, unless a forked child is only leaving it."""
    run = scope.run
    scope.look()
    run.finish_calls()
    run.source.closing()
    failed = error is not None and not (isinstance(error, SystemExit) and not error.code)
    closed = Closed(run=run.id, time=wall_clock(), status="error" if failed else "ok")
    closed.result, closed.error = snapshot(result), snapshot(error if failed else None)
    with lock:
        run.closed, closed.last, closed.lost = True, run.seq, run.lost
        run.arguments.clear()
        if run.seq < PART:
            run.write(closed)
    for hook in on_close:
        hook(run)


def _after_fork() -> None:
    lock._at_fork_reinit()  # type: ignore[attr-defined]
    with suppress(Exception):
        start().after_fork()
