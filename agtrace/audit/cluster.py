"""Audits parcels on a Dask cluster."""

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from agtrace.audit.policy import with_detectors
from agtrace.audit.settings import Settings
from agtrace.audit.verdict import Outcome, given_up, judge_parcel
from agtrace.errors import AgtraceError
from agtrace.store.parcels import Parcel
from agtrace.usercode import is_users_file

try:
    import cloudpickle
    import distributed
except ImportError:
    raise AgtraceError('--dask needs Dask: pip install "agtrace[dask]"') from None


class Cluster:
    """Someone else's workers. The scheduler gives the parcel of one that dies to another."""

    def __init__(self, address: str, settings: Settings) -> None:
        self._address = address
        self._order = version("agtrace"), _by_value(settings)
        with self._talking():
            connect: Any = distributed.Client
            self._client = connect(address, set_as_default=False)
        if not self._threads():
            print(f"agtrace: waiting for a worker to join {address}.", file=sys.stderr)

    def count(self) -> int:
        return max(self._threads(), 1)

    def submit(self, parcel: Parcel) -> Callable[[], list[Outcome]]:
        errand = _Errand(*self._order, pickle.dumps(parcel))
        with self._talking(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # the lines of a local store
            future = self._client.submit(errand, key=f"agtrace-check-{os.urandom(16).hex()}")
        return partial(self._collect, future, parcel)

    def close(self) -> None:
        self._client.close()

    def _threads(self) -> int:
        with self._talking():
            return sum(self._client.nthreads().values())

    def _collect(self, future: Any, parcel: Parcel) -> list[Outcome]:
        with self._talking():
            try:
                outcomes: list[Outcome] = pickle.loads(future.result())
            except distributed.KilledWorker:
                return given_up(parcel)
        return outcomes

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except AgtraceError:
            raise
        except (Exception, CancelledError) as error:  # whatever a worker raised, too
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise AgtraceError(
                f"Cannot use the Dask cluster at {self._address}: {cause.rstrip('.')}. Its "
                "scheduler and workers must be running, with this agtrace installed."
            ) from None


class _Errand:
    """One task. Dask logs a task's arguments, and a parcel may hold credentials, so it has none."""

    def __init__(self, release: str, settings: bytes, parcel: bytes) -> None:
        self._release, self._settings, self._parcel = release, settings, parcel

    def __call__(self) -> bytes:
        if (own := version("agtrace")) != self._release:
            raise AgtraceError(
                f"A Dask worker has agtrace {own}, and could find other faults than this "
                f"{self._release} does. Install the same on both."
            )
        parcel, settings = pickle.loads(self._parcel), pickle.loads(self._settings)
        # Dask keeps an hour of samples of a task's own stack, which for audits is hundreds of MB.
        with ThreadPoolExecutor(1) as unsampled:
            return pickle.dumps(unsampled.submit(judge_parcel, parcel, settings).result())


def _by_value(settings: Settings) -> bytes:
    """Return the settings with the code of the project's detectors, as it is here and now.

    A worker may lack the project's files, or have imported them before the last edit.
    """
    settings = with_detectors(settings)
    own = [module for module in sys.modules.copy().values() if _is_within(module, settings.root)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(settings))
    except (TypeError, pickle.PicklingError) as error:
        raise AgtraceError(
            f"The project's detectors cannot be sent to the cluster: {error}. Install their "
            "package here and on the workers, or make that object inside the detector."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_within(module: object, project: Path | None) -> bool:
    """Say whether a module is a project's own, and not a package installed in its folder."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return bool(file and project and is_users_file(file) and Path(file).is_relative_to(project))
