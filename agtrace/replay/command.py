"""Runs a command with agtrace started in each of its Python processes."""

import operator
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from agtrace.errors import AgtraceError
from agtrace.tracer import launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.origin import Origin, as_variable

_BOOT = Path(__file__).with_name("boot")
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
              signal.SIGUSR2)  # fmt: skip

Output = IO[Any] | int | None
Child = subprocess.Popen[bytes]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="agtrace-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def environment_for(folder: Folder, scratch: Path, run: str | None) -> dict[str, str]:
    """Return a command's environment. With `run`, its Python processes record into that."""
    ours = (
        launch.RUN_VARIABLE,
        launch.ORIGIN_VARIABLE,
        launch.REPLAY_VARIABLE,
        launch.SPLIT_VARIABLE,
    )
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    if run:
        environment[launch.ORIGIN_VARIABLE] = as_variable(Origin(run, str(folder.path)))
    paths = [str(_BOOT), *filter(None, [environment.get("PYTHONPATH")])]
    return environment | {
        "PYTHONPATH": os.pathsep.join(paths),
        "AGTRACE_DIR": str(folder.path),
        launch.SCRATCH_VARIABLE: str(scratch),
    }


def execute(
    command: Sequence[str],
    environment: Mapping[str, str],
    cwd: str | None = None,
    stdout: Output = None,
    stderr: Output = None,
    timeout: float | None = None,
    around: Callable[[Callable[[], Child]], Child] = operator.call,
) -> int:
    """Return a command's exit status, or minus the signal that ended it."""

    def start() -> Child:
        return subprocess.Popen(
            command, env=environment, cwd=cwd, stdout=stdout, stderr=stderr, close_fds=False
        )

    try:
        child = around(start)
    except OSError as error:
        raise AgtraceError(
            f"Cannot run {error.filename or command[0]}: {error.strerror}."
        ) from None
    with child, _forwarding_signals(child):
        try:
            return child.wait(timeout)
        except subprocess.TimeoutExpired:
            child.kill()
            return child.wait()


def why_untraced(scratch: Path) -> str | None:
    """Return why agtrace never started in a command that has ended, or None if it did."""
    if (scratch / launch.STARTED).exists():
        return None
    if (missing := scratch / "missing").exists():
        return f"agtrace is not installed in {missing.read_text()}. Install it in that Python."
    return (
        "the command started no Python that loads agtrace. "
        "The options -I, -E and -S keep it out, and so does clearing PYTHONPATH."
    )


@contextmanager
def _forwarding_signals(child: Child) -> Iterator[None]:
    def forward(number: int, frame: object) -> None:
        # A terminal sends its keys to the whole group, so the child has those already.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            child.send_signal(number)

    handled = _FORWARDED if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, forward) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    for stream in (sys.stdin, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            return os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    return False
