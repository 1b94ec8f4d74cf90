"""Checks an archive in one process, on all cores, and on a Dask cluster that loses a worker.

Half of the runs are on one host, and half span two. The same is done with a tenth of the runs, to
show whether memory grows. Last comes the list of runs alone, which is all that a far larger archive
adds to. Linux only.

Usage: python benchmarks/archive.py [RUNS [LISTED_RUNS]]
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import msgspec
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support import cluster

FLEET = Path(cluster.__file__).with_name("fleet.py")
LISTED = FLEET.with_name("listed.py")
AGTRACE = (sys.executable, "-m", "agtrace")
CORES = len(os.sched_getaffinity(0))


class Measured(NamedTuple):
    seconds: float
    cpu: float
    megabytes: int
    """The peak of its largest process."""


def measure(folder: Path, store: str, *arguments: str) -> Measured:
    """Run a command, with its output going to a file."""
    start, environment = time.monotonic(), os.environ | {"AGTRACE_DIR": store}
    with (folder / "output").open("w") as output:
        command = subprocess.Popen(
            [*AGTRACE, *arguments], cwd=folder, env=environment, text=True,
            stdout=output, stderr=subprocess.PIPE,
        )  # fmt: skip
    said = command.stderr and command.stderr.read()
    _, status, used = os.wait4(command.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), said
    return Measured(time.monotonic() - start, used.ru_utime + used.ru_stime, used.ru_maxrss >> 10)


def fill_archive(folder: Path, runs: int) -> None:
    def host(name: str, *arguments: object, **streams: Any) -> None:
        environment = os.environ | {"AGTRACE_DIR": str(folder / name)}
        command = [sys.executable, FLEET, name, *map(str, arguments)]
        subprocess.run(command, check=True, env=environment, **streams)

    host("whole", 0, runs // 2)
    with TemporaryFile() as messages:
        host("front", runs // 2, runs - runs // 2, stdout=messages)
        messages.seek(0)
        host("back", stdin=messages)
    costs = [measure(folder, name, "archive", "archive") for name in ("whole", "front", "back")]
    totals = "SELECT count(*) AS events, sum(strlen(data)) AS bytes FROM events"
    measure(folder, "none", "sql", totals, "--from", "archive", "--json")
    [raw] = json.loads((folder / "output").read_text())
    size = sum(file.stat().st_size for file in (folder / "archive").rglob("*.parquet"))
    print(
        f"\n{runs:,} runs of {raw['events'] / runs:.0f} events ({raw['bytes'] / runs:,.0f} bytes) "
        f"take {size / runs:,.0f} bytes each. Three hosts archived them in "
        f"{sum(cost.seconds for cost in costs):.1f} s, with {max(c.megabytes for c in costs)} MB."
    )


def found(folder: Path) -> str:
    """Return the numbers of runs and findings, and a digest of the whole report."""
    text = (folder / "output").read_bytes()
    # Only skimmed, since the peak of each command starts from the size of this process.
    report = msgspec.json.decode(text, type=dict[str, list[msgspec.Raw] | int])
    digest = hashlib.sha256(text).hexdigest()[:8]
    return f"{len(report['runs']):>8,}{len(report['findings']):>10,}  {digest}"


def peak(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10


def kill_after(worker: subprocess.Popen[bytes], cpu_seconds: float) -> None:
    process = psutil.Process(worker.pid)
    until = sum(process.cpu_times()[:2]) + cpu_seconds
    while sum(process.cpu_times()[:2]) < until:
        time.sleep(0.02)
    worker.kill()


def compare(folder: Path, runs: int) -> None:
    check, reports = ("check", "--from", "archive", "--json"), set()

    def show(how: str, cost: Measured, note: str = "") -> None:
        reports.add(report := found(folder))
        figures = f"{cost.seconds:>8.1f}{runs / cost.seconds:>8,.0f}{cost.cpu:>7.1f}"
        print(f"{how:<14}{figures}{cost.megabytes:>9}{report}  {note}".rstrip(), flush=True)

    print(f"{'':<14} seconds  runs/s  CPU s  peak MB    runs  findings  report")
    show("one process", alone := measure(folder, "none", *check, "--jobs", "1"))
    show(f"{CORES} cores", measure(folder, "none", *check))
    with cluster.dask_cluster(CORES + 1) as dask:
        victim, *others = dask.workers
        share = alone.cpu / len(dask.workers)
        threading.Thread(target=kill_after, args=(victim, share / 2), daemon=True).start()
        cost = measure(folder, "none", *check, "--dask", dask.address)
        assert victim.poll() is not None, "the check ended before the worker was killed"
        workers = f"{len(dask.workers)} workers of {max(peak(other.pid) for other in others)} MB"
        show("Dask's client", cost, f"{workers}, one killed halfway through its share")
    assert len(reports) == 1, "the reports differ"


def plan(folder: Path, runs: int) -> None:
    """Show what it takes to share out a day's runs of two parts each, without auditing them."""
    fill = f"from listed import *; list_parts(Path({str(folder)!r}), 24, {runs // 24})"
    subprocess.run([sys.executable, "-c", fill], cwd=LISTED.parent, check=True)
    said = subprocess.check_output([sys.executable, LISTED, folder])
    listed, cpu, kilobytes = map(float, said.split())
    print(f"A list of {listed:,.0f} runs takes {cpu:.1f} CPU s and {kilobytes / 1024:.0f} MB.")


if __name__ == "__main__":
    largest = int(sys.argv[1]) if sys.argv[1:] else 20_000
    longest = int(sys.argv[2]) if sys.argv[2:] else 1_200_000
    for count in (largest // 10, largest) if largest else ():
        with TemporaryDirectory() as name:
            fill_archive(Path(name), count)
            compare(Path(name), count)
    print()
    for count in (longest // 100, longest):
        with TemporaryDirectory() as name:
            plan(Path(name), count)
