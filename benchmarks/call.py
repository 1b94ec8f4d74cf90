"""The cost of one traced call with its input and output, beside other tracers.

Usage: python benchmarks/call.py [SHAPE...]    (install benchmarks/requirements.txt first)

Each call gets a fresh payload and returns another. The tracers take turns, round by round, and the
median round counts. "span" is an OpenTelemetry SDK span that carries both payloads as JSON to an
exporter that drops them. Those that send calls away send them to a sink on loopback, whose own work
is not counted. agtrace runs with its defaults: masked, and written to its journal.
"""

import json
import os
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from calls.payloads import SHAPES

SIZES = (200, 4000)
OURS = ("agent", "tool")
SENDERS = ("otlp", "langfuse", "langsmith")
SETTINGS = ("AGTRACE_", "OTEL_", "LANGSMITH_", "LANGCHAIN_", "LANGFUSE_", "TAPE_")

Workers = dict[str, "subprocess.Popen[str]"]


class Sink(BaseHTTPRequestHandler):
    """Accepts anything."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    received = 0

    def do_POST(self) -> None:
        Sink.received += len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        body = b"" if "protobuf" in self.headers.get("Content-Type", "") else b"{}"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def started(*names: str) -> Iterator[Workers]:
    """Yield a worker for each tracer, each in an empty folder."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    env["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).resolve().parent), *sys.path[1:]])
    with ExitStack() as stack:
        sink = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Sink))
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        stack.callback(sink.shutdown)
        workers, url = {}, f"http://127.0.0.1:{sink.server_port}"
        for name in names:
            command = [sys.executable, "-m", "calls.worker", name, url]
            folder, pipe = stack.enter_context(TemporaryDirectory()), subprocess.PIPE
            worker = subprocess.Popen(
                command, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True
            )
            workers[name] = stack.enter_context(worker)
        yield workers


def compare(
    workers: Workers, case: tuple[str, int, str], calls: dict[str, int], rounds: int
) -> dict[str, float]:
    """Return each tracer's median CPU microseconds a call."""
    timings: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, count in calls.items():
            worker, before = workers[name], Sink.received
            print(json.dumps([*case, count]), file=worker.stdin, flush=True)
            if not (worker.stdout and (answer := worker.stdout.readline())):
                sys.exit(f"{name} failed. Is benchmarks/requirements.txt installed?")
            timings[name].append(float(answer))
            assert name not in SENDERS or Sink.received - before > 50 * count, f"{name} sent little"
    return {name: statistics.median(own) for name, own in timings.items()}


def beside_the_span(shapes: list[str]) -> None:
    print(f"{'CPU microseconds':<32}{'span':>8}{'@agent':>16}{'@tool':>16}")
    cases = [(shapes[0], style) for style in ("", "async", "nested")]
    cases += [(shape, "") for shape in shapes[1:]]
    with started("span", *OURS) as workers:
        for shape, style in cases:
            for size in SIZES:
                calls = dict.fromkeys(workers, 2000 if size < 1000 else 400)
                cost = compare(workers, (shape, size, style), calls, rounds=5)
                ours = "".join(f"{cost[n]:9.1f} ({cost[n] / cost['span']:.2f})" for n in OURS)
                label = f"{size} B, {shape}, {style}".rstrip(", ")
                print(f"{label:<32}{cost['span']:8.1f}{ours}", flush=True)


def beside_those_that_store(shape: str) -> None:
    peers = {"otlp": 2000, "reeltime": 500, "langfuse": 1000, "langsmith": 1000}
    print(
        f"\n{shape + ', CPU microseconds':<32}" + "".join(f"{name:>10}" for name in peers), end=""
    )
    print(f"{'@tool / reeltime':>20}{'folded / fastest':>20}")
    for size in SIZES:
        with started(*peers, *OURS) as workers:
            cost = compare(workers, (shape, size, ""), peers | {"tool": 2000}, rounds=3)
            # Opening the log costs the same for any number of calls, as a peer's start does.
            folded = compare(workers, (shape, size, "stored"), {"agent": 10_000}, rounds=3)["agent"]
        fastest = min(cost[name] for name in peers)
        print(f"{f'{size} B':<32}" + "".join(f"{cost[name]:10.1f}" for name in peers), end="")
        print(f"{cost['tool']:13.1f} ({cost['tool'] / cost['reeltime']:.2f})", end="")
        print(f"{folded:13.1f} ({folded / fastest:.2f})", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1:] or list(SHAPES)
    beside_the_span(chosen)
    beside_those_that_store(chosen[0])
