"""A real Dask cluster on loopback, whose workers know nothing of the project that uses them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.s3 import NO_METADATA

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@dataclass(frozen=True)
class Cluster:
    address: str
    workers: list[subprocess.Popen]
    log: Path


@contextmanager
def dask_cluster(workers):
    """Yield a cluster once its workers have joined. One that is killed stays dead."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        log, card = Path(folder, "log"), Path(folder, "scheduler.json")

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", card],
                cwd=folder,
                env=os.environ | NO_METADATA | {"DASK_TEMPORARY_DIRECTORY": folder},
                stdout=running.enter_context(log.open("a")),
                stderr=subprocess.STDOUT,
            )
            running.callback(process.wait)
            running.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        started = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(workers)]
        deadline = time.monotonic() + 120
        while log.read_text().count("Registered to:") < workers:
            assert all(process.poll() is None for process in (scheduler, *started)), log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield Cluster(json.loads(card.read_text())["address"], started, log)
