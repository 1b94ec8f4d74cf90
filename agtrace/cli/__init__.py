"""The command line. Commands present what the library returns, and import it only when run."""

import os
import sys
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
from agtrace.cli.terminal import say
from agtrace.errors import AgtraceError

app = typer.Typer(
    help="Record what a team of agents read, wrote and handed on; find the faults; replay the run.",
    no_args_is_help=True,
    context_settings={"max_content_width": 100},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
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


app.command()(demo.demo)
app.command(context_settings=_TAKES_A_COMMAND)(run.run)
app.command()(runs.ls)
app.command()(runs.show)
app.command()(check.check)
app.command()(blame.blame)
app.command()(replay.replay)
app.command()(diff.diff)
app.command()(explore.explore)
app.command()(ui.ui)
app.command()(runs.sql)
app.command()(export.export)
app.command("import")(importing.import_files)
app.command()(archive.archive)
app.command()(upkeep.verify)
app.command()(upkeep.prune)


def main() -> None:
    try:
        with progress.shown():
            app(prog_name="agtrace")
    except AgtraceError as error:
        say(f"agtrace: {error}", error=True)
        sys.exit(2)
    except BrokenPipeError:  # as in `agtrace show last | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
