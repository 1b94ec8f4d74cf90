"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

from agtrace.cli.terminal import RunArgument
from agtrace.errors import AgtraceError


def export(
    run: RunArgument, output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")]
) -> None:
    """Write a run as one portable file."""
    from agtrace.store import Store
    from agtrace.store.export import export_text

    try:
        output.write_text(export_text(Store(), run), encoding="utf-8")
    except OSError as error:
        raise AgtraceError(f"Cannot write {output}: {error.strerror}.") from None
