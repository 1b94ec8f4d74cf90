"""Audits many runs: here, on this machine's cores, or on a cluster."""

import gc
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Protocol

from agtrace.audit.policy import with_detectors
from agtrace.audit.settings import Settings
from agtrace.audit.verdict import Outcome, judge, judge_parcel
from agtrace.progress import tracked
from agtrace.recording import RunInfo
from agtrace.store import Runs
from agtrace.store.parcels import PARCEL_EVENTS, Consignment, Parcel, in_order
from agtrace.store.references import is_file, open_run

_EVENTS_A_WORKER = 3 * PARCEL_EVENTS
"""With less than this to do, a process takes longer to start than it saves."""
_PARCELS_AHEAD = 3
"""For each worker: enough to keep it busy while an earlier parcel is waited for."""


class Workers(Protocol):
    """Other processes that audit parcels."""

    def count(self) -> int: ...

    def submit(self, parcel: Parcel) -> Callable[[], list[Outcome]]:
        """Hand a parcel over, and return a function that waits for its outcomes."""

    def close(self) -> None: ...


def check(
    source: Runs,
    settings: Settings,
    references: Sequence[str] = (),
    *,
    latest: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Outcome]:
    """Yield an outcome for each run named, else for all. Their order is the same on any workers.

    With `latest`, only the newest run of each name among them is judged. `jobs` is a number of
    processes, by default as many as pay, and `cluster` the address of a Dask scheduler.
    """
    files = {run.info.id: run for run in (open_run(source, r) for r in references if is_file(r))}
    named = [run.info for run in files.values()]
    named += [source.find(reference) for reference in references if not is_file(reference)]
    wanted = list(dict.fromkeys(run.id for run in (_latest_of(named) if latest else named)))
    yield from (judge(files[run], settings) for run in wanted if run in files)
    stored = [run for run in wanted if run not in files]
    if stored or not references:
        yield from check_stored(source, settings, stored or None, latest, jobs, cluster)


def check_stored(
    source: Runs,
    settings: Settings,
    ids: Sequence[str] | None,
    latest: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Outcome]:
    """Do as `check` does, for runs that are known by their whole ids."""
    loaded = with_detectors(settings)  # one that cannot be loaded stops all before it begins
    consignment = source.consignment(ids, latest)
    yield from source.unreadable
    if workers := _hire(consignment, settings, jobs, cluster):
        results = _share_out(consignment.parcels, workers)
    else:
        results = (judge_parcel(parcel, loaded) for parcel in consignment.parcels)
    with closing(results):
        outcomes = _tidily(results)
        yield from tracked(outcomes, "Checking runs", consignment.runs, logged=bool(workers))


def _latest_of(runs: Iterable[RunInfo]) -> list[RunInfo]:
    oldest_first = sorted(runs, key=lambda run: run.opened.time)
    return list({run.name: run for run in oldest_first}.values())


def _hire(
    consignment: Consignment, settings: Settings, jobs: int | None, cluster: str | None
) -> Workers | None:
    if cluster is not None:
        from agtrace.audit.cluster import Cluster

        return Cluster(cluster, settings)
    jobs = jobs or min(_cores(), consignment.events // _EVENTS_A_WORKER, consignment.runs)
    if jobs < 2:
        return None
    from agtrace.audit.pool import Pool

    try:
        return Pool(jobs, settings)
    except (OSError, NotImplementedError):  # a sandbox without semaphores, such as AWS Lambda
        return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tidily(results: Iterable[list[Outcome]]) -> Iterator[Outcome]:
    for number, outcomes in enumerate(results):
        if number:  # the command collects seldom, and detectors and Dask leave cycles behind
            gc.collect(1)
        yield from outcomes


def _share_out(parcels: Iterable[Parcel], workers: Workers) -> Generator[list[Outcome], None, None]:
    """Yield each parcel's outcomes in order. Only a few are under way, so memory stays flat."""
    with closing(workers):
        yield from in_order(map(workers.submit, parcels), lambda: _PARCELS_AHEAD * workers.count())
