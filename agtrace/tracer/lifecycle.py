"""Opens and closes the runs of this process, into its journal, through forks and exits."""

import os
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from time import time as wall_clock
from weakref import WeakSet

from agtrace.events import FORMAT, PART, Closed, Gap, Joined, Opened
from agtrace.tracer import faults, launch
from agtrace.tracer.asides import Asides
from agtrace.tracer.board import Board, spare_number
from agtrace.tracer.folder import Folder
from agtrace.tracer.implicit import DormantRun, GuestRun
from agtrace.tracer.journal import Journal
from agtrace.tracer.origin import Origin, inherited, program_strand
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.secrets.masking import Masker
from agtrace.tracer.strands import Strand, current_unit
from agtrace.values.encode import to_tree

on_close: list[Callable[[Run], None]] = []
"""What to do when a run has ended. None may raise."""

blind_spots: list[str] = []
"""What cannot be traced here. Each run begins with a gap for each."""


class Process:
    """Opens the runs of this process, into its journal."""

    def __init__(self) -> None:
        self.name = launch.new_id()
        self.folder = Folder.default()
        self._setting = os.environ.get("AGTRACE_DIR")
        self._journal = Journal(self.folder, self.name)
        self.masker = Masker(self._key)
        self.arguments = list(map(str, self.masker.mask(to_tree(sys.orig_argv))[1:]))
        """Masked, by which the masker also learns the secrets among them."""
        self._opened = 0
        self._forked = "--multiprocessing-fork" in sys.orig_argv  # as `spawn` starts a worker
        self._is_child = False
        self._runs: WeakSet[Run] = WeakSet()
        self._forking: list[tuple[Run, Strand]] = []
        self.root: Scope | None = None
        self.asides = Asides()
        self.copy: list[bytes] | None = None
        """If set, gets all that the journal gets."""

    def open(self, opened: Opened) -> Run:
        """Begin the run of a `trace`."""
        self._follow_setting()
        opened.child = self._is_child
        run = Run(opened, self.masker, self.append)
        launch.mark(launch.TRACED)
        self._announce(run)
        self.asides.opened(run)
        return self._enlist(run)

    def open_dormant(self, opened: Opened) -> Run:
        """Begin a run that is stored only if a traced call happens in it."""
        self._follow_setting()
        return self._enlist(DormantRun(opened, self))

    def open_implicit(self) -> Run:
        """Begin the run of this whole process."""
        opened = launch.opening(launch.program_name(), self.masker)
        opened.implicit, opened.launch = True, None
        return self.open_dormant(opened)

    def open_guest(self, origin: Origin, strand: str) -> Run:
        """Begin this process's share of a run that another opened."""
        if origin.store != str(self.folder.path):
            self._move_to(Folder(Path(origin.store)))
        return self._enlist(GuestRun(guest_opening(origin), self, origin, strand))

    def visit(self, origin: Origin, strand: str) -> Scope:
        """Return the scope of work that goes on from a point in another process."""
        run = self.open_guest(origin, strand)
        if origin.trace:
            run.joined = Joined(run=run.id, trace=origin.trace)
        scope = Scope(run, run.first_strand)
        scope.agent, scope.act = origin.agent, origin.act
        return scope

    def settle_in(self, origin: Origin) -> None:
        """Make a visit of all that this process does from here on."""
        self.root = self.visit(origin, origin.strand)
        current.set(None)

    def leave(self, run: Run) -> None:
        """End this process's share of a run, and put it before whoever waits for that."""
        if run.presence and not run.presence.ended:
            run.finish_calls()
            with lock:
                run.presence.ended = True
                run.write(run.presence)
                if run.seq % PART and not run.replaying:
                    strands = [run.first_strand, *run.strands.values()]
                    self.board(run).post({s.name: s.last for s in strands if s.last})

    def leave_all(self) -> None:
        if self.root:
            self.root.look()
        for run in list(self._runs):
            self.leave(run)

    def board(self, run: Run) -> Board:
        return _board(self.folder, run.id)

    def wake(self, run: Run) -> None:
        """Store the run of this process from here on, with what led up to its first traced call."""
        assert isinstance(run, DormantRun)
        run.closed = False
        launch.mark(launch.TRACED)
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
        root = self.root
        if root and root.run.closed:
            pass
        elif root and root.run.awake and not root.run.opened.launch:
            error = getattr(sys, "last_value", None)
            close(root, error=None if hasattr(sys, "ps1") else error)
        elif root:
            root.look()
            root.run.finish_calls()
            for hook in on_close if root.run.awake else ():
                hook(root.run)
        self.leave_all()

    def before_fork(self) -> None:
        unit = current_unit()
        self._forking = [
            (run, run.strands.get(unit, run.first_strand).spawn("fork")) for run in self._runs
        ]
        for run, _ in self._forking:
            run.has_children = True

    def after_fork(self) -> None:
        """Go on with the parent's runs, under this process's own journal and numbers."""
        self._journal.close()
        self.name = launch.new_id()
        self._journal = Journal(self.folder, self.name)
        self._opened, self._forked = 0, True
        self.asides.stop()
        for run, strand in self.forked_runs():
            run.strands.clear()
            run.strands[current_unit()] = run.first_strand = strand
            self.go_on(run, strand)
        if self.root and not self.root.run.awake:
            self.begin()

    def forked_runs(self) -> list[tuple[Run, Strand]]:
        forking, self._forking = self._forking, []
        return forking

    def go_on(self, run: Run, strand: Strand) -> None:
        """Take a run into a forked child."""
        if isinstance(run, GuestRun):
            run.start_over(strand)
        elif run.awake and not run.closed:
            run.enter(launch.presence(self.board(run).take_number(), strand.name, strand.name))
        else:
            run.seq, run.presence = spare_number() * PART, None

    def begin(self) -> None:
        origin = inherited()
        if origin and origin.store == str(self.folder.path):
            self.root = self.visit(origin, program_strand(origin, self.arguments))
            self._is_child = self.root.run.first_strand.name != "0"
        else:
            run = self.open_implicit()
            self.root = Scope(run, run.first_strand)

    def _enlist(self, run: Run) -> Run:
        self._runs.add(run)
        for reason in blind_spots:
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
        if os.environ.get("AGTRACE_DIR") != self._setting:
            self._setting = os.environ.get("AGTRACE_DIR")
            self._move_to(Folder.default())

    def _move_to(self, folder: Folder) -> None:
        self.asides.stop()
        self._journal.close()
        self.folder, self.name = folder, launch.new_id()
        self._journal = Journal(self.folder, self.name)
        self.masker = Masker(self._key)


def guest_opening(origin: Origin) -> Opened:
    """Return what stands for the record that another process opened a run with."""
    opened = Opened(run=origin.run, format=FORMAT, name=launch.program_name(), time=wall_clock())
    opened.origin, opened.launch, opened.implicit = origin.public_id, origin.run, True
    return opened


_board = lru_cache(maxsize=256)(Board)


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
