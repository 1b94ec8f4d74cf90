"""The command line. Commands present what the library returns, and import it only when run."""

import gc
import os
import sys
from functools import partial
from typing import Annotated

import typer

from agtrace import progress
from agtrace.cli import (
    archive,
    blame,
    check,
    demo,
    diff,
    explore,
    export,
    importing,
    replay,
    run,
    runs,
    ui,
    upkeep,
)
from agtrace.cli.command import Command, Group
from agtrace.cli.terminal import say
from agtrace.errors import AgtraceError

app = typer.Typer(
    help="Record what a team of agents read, wrote and handed on; find the faults; replay the run.",
    cls=Group,
    no_args_is_help=True,
    context_settings={"max_content_width": 100},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_command = partial(app.command, cls=Command)
_YOUNG_OBJECTS = 200_000
"""More than the imports make, so that a short command never stops to collect."""
_TAKES_A_COMMAND = {"allow_interspersed_args": False}


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"agtrace {version('agtrace')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_say_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


_command()(demo.demo)
_command(context_settings=_TAKES_A_COMMAND)(run.run)
_command()(runs.ls)
_command()(runs.show)
_command()(check.check)
_command()(blame.blame)
_command()(replay.replay)
_command()(diff.diff)
_command()(explore.explore)
_command()(ui.ui)
_command()(runs.sql)
_command()(export.export)
_command("import")(importing.import_files)
_command()(archive.archive)
_command()(upkeep.verify)
_command()(upkeep.prune)


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        with progress.shown():
            app(prog_name="agtrace")
    except AgtraceError as error:
        say(f"agtrace: {error}", error=True)
        sys.exit(2)
    except BrokenPipeError:  # as in `agtrace show last | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # or Python walks every object once more as it exits
