"""Runs real commands, and says what they took.

This process opens no store itself: a child's peak memory starts from that of its parent.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).parent.parent.parent


class Took(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    """The most memory that it and its workers held at one time."""


class Bench:
    """A folder with a store. Python keeps its compiled modules, as it does once installed."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder / name
        self.folder.mkdir()
        self.store = self.folder / ".agtrace"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("AGTRACE_")}
        self._env = {"PYTHONPYCACHEPREFIX": str(folder / "compiled"), "PYTHONPATH": str(TOP)}
        self._env |= inherited | {"PYTHONDONTWRITEBYTECODE": ""}

    def python(self, *arguments: object, statuses: Sequence[int] = (0,)) -> Took:
        start, done, sizes = time.perf_counter(), threading.Event(), [0]
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=self.folder, env=self._env, stdout=subprocess.DEVNULL
        )

        def watch() -> None:
            while not done.wait(0.25):
                sizes.append(_resident_kilobytes(process.pid))

        threading.Thread(target=watch).start()
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        done.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            sys.exit(f"{arguments} ended with status {process.returncode}.")
        return Took(seconds, used.ru_utime + used.ru_stime, max(used.ru_maxrss, *sizes) / 1024)

    def record(self, shape: str, size: int, seed: str = "0") -> Took:
        return self.python("-m", "benchmarks.reading.shapes", shape, size, seed)

    def agtrace(self, *arguments: object, statuses: Sequence[int] = (0, 1)) -> Took:
        return self.python("-m", "agtrace", *arguments, statuses=statuses)

    def runs(self) -> list[str]:
        """Return the ids of the runs, newest first."""
        command = [sys.executable, "-m", "agtrace", "ls", "--json"]
        listed = subprocess.check_output(command, cwd=self.folder, env=self._env)
        return [run["id"] for run in json.loads(listed)]

    def last_run(self) -> str:
        return self.runs()[0]

    def export_all(self, most: int) -> list[Path]:
        self.python("-m", "benchmarks.reading.exports", most)
        return sorted(self.folder.glob("run-*.jsonl"))

    def disk(self) -> float:
        return sum(file.stat().st_size for file in self.store.rglob("*")) / 2**20


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def _resident_kilobytes(process: int) -> int:
    """Return the memory of a process and its children, where Linux tells it."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        lists = Path(f"/proc/{process}/task").glob("*/children")
        children = [int(child) for file in lists for child in file.read_text().split()]
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") // 1024 + sum(map(_resident_kilobytes, children))
