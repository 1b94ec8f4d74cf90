"""Work handed to another thread: it takes along its run and its act, and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

from agtrace.adapters.runtime import signals
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.strands import Job, Strand, current_unit, running

FUTURE_HASH = "_agtrace_hash"


class Spawned:
    """A thread's or a pool job's whole work, as one strand."""

    def __init__(self, scope: Scope, label: str, scheduled: bool) -> None:
        scope.look()
        scope.spawned = True
        signals.sent += 1
        self._scope, self._carried = scope, current.get()
        self.strand = scope.strand().spawn(label)
        self.unit = Job()
        self.pool: Pool | None = None
        self.scheduled = scheduled and not self.strand.muted
        scope.run.strands[self.unit] = self.strand

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Do the work. The thread stays this strand until it takes other work."""
        running.job = self.unit
        current.set(self._carried)
        run = self._scope.run
        if self.scheduled:
            run.turn(self.strand, "start")
        try:
            return function(*args, **kwargs)
        finally:
            if self._scope.held:
                self._scope.look()
            run.source.blocked()

    def join(self) -> None:
        """Put this finished work before whatever the calling strand does next."""
        if strand := self._scope.run.strands.get(current_unit()):
            strand.join(self.strand)


class Pool:
    """The jobs of a pool that have not ended, in the order that they get a worker."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._jobs: dict[Spawned, None] = {}

    def add(self, job: Spawned, future: Any) -> None:
        job.pool, self._jobs[job] = self, None
        future.add_done_callback(lambda _: self._jobs.pop(job, None))

    def ahead_of(self, job: Spawned) -> tuple[str, ...]:
        """Return the strands that have all the workers, if the job is not one of them."""
        first = list(islice(self._jobs, self._workers))
        if job in first or job not in self._jobs:
            return ()
        return tuple(
            each.strand.name if each._scope.run is job._scope.run else "" for each in first
        )


jobs: WeakKeyDictionary[Any, Spawned] = WeakKeyDictionary()
"""The work of each pool's future."""


def steady_hash(strand: Strand) -> int:
    """Return a hash for a task or a future, so that a set of them has its order in a replay too."""
    return crc32(strand.name.encode())


def note_job(future: Any, job: Spawned) -> None:
    """Say whose work a future is, before anything has hashed it."""
    vars(future)[FUTURE_HASH] = steady_hash(job.strand)
    jobs[future] = job


def spawn(label: str, scheduled: bool) -> Spawned | None:
    """Return the strand for work that is being handed on, or None where nothing is recorded."""
    scope = observing()
    if scope is None:
        return None
    try:
        return Spawned(scope, label, scheduled)
    except Exception as error:
        scope.gap(error)
        return None


@contextmanager
def on_strand(scope: Scope, strand: Strand) -> Iterator[None]:
    """Put this thread or task on a strand of the adapter's own, whose name a replay repeats.

    For work that a library starts at no fixed moment. The caller joins the strand afterwards.
    """
    strands, unit = scope.run.strands, current_unit()
    before, strands[unit] = strands.get(unit), strand
    try:
        yield
    finally:
        if before is not None:
            strands[unit] = before
