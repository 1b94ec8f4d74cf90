"""`run`."""

import os
import signal
import sys
from typing import Annotated

import typer

from agtrace.cli.terminal import say
from agtrace.errors import AgtraceError

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...")],
    check: Annotated[bool, typer.Option("--check", help="Then audit what it recorded.")] = False,
    split: Annotated[
        bool, typer.Option("--split", help="Make each top-level framework call its own run.")
    ] = False,
) -> None:
    """Record an unmodified program, with its Python children, as one run."""
    from agtrace.replay.record import record
    from agtrace.tracer.folder import Folder

    recorded = record(command, Folder.default(), split=split)
    code = recorded.exit_code
    if recorded.nothing_because and check and not code:
        raise AgtraceError(f"There is nothing to check: {recorded.nothing_because}")
    if recorded.nothing_because:
        say(f"agtrace: nothing was recorded: {recorded.nothing_because}", error=True)
    elif check:
        from agtrace.cli.check import check_launch

        status = check_launch(recorded.id)
        code = code or status
    elif sys.stderr.isatty():
        say("agtrace: recorded. Next: agtrace check last", error=True)
    _exit_like(code)


def _exit_like(code: int) -> None:
    if -code in _PASSED_ON:
        sys.stdout.flush()
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    raise typer.Exit(code if code >= 0 else 128 - code)
