"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

from agtrace.cli.terminal import JsonOption, say_json, say_table


def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")], as_json: JsonOption = False
) -> None:
    """Store the runs in exported files, chat transcripts and OpenTelemetry traces."""
    from agtrace.store import Store, importing

    runs = importing.import_files(Store(), files)
    if as_json:
        say_json([{"id": run.id, "name": run.name, "events": run.events} for run in runs])
    else:
        say_table(("id", "name", "events"), [(run.id, run.name, run.events) for run in runs])
