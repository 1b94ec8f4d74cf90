"""AnyIO's worker threads: each job is a strand of its own, whichever thread takes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agtrace.adapters.runtime.jobs import spawn


def install(backend: Any) -> None:
    original = backend.AsyncIOBackend.run_sync_in_worker_thread.__func__

    async def run_sync_in_worker_thread(
        cls: type, func: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        job = spawn("job", scheduled=False)
        if job is None:
            return await original(cls, func, *args, **kwargs)
        try:
            return await original(cls, partial(job.run, func), *args, **kwargs)
        finally:
            job.join()

    backend.AsyncIOBackend.run_sync_in_worker_thread = classmethod(run_sync_in_worker_thread)
