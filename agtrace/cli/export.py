"""`export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agtrace.cli.source import FromOption, reading
from agtrace.cli.terminal import RunArgument


class Format(StrEnum):
    AGTRACE = "agtrace"
    OTLP = "otlp"


def export(
    run: RunArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")],
    format: Annotated[
        Format, typer.Option(help="`agtrace` keeps everything. `otlp` is OpenTelemetry's JSON.")
    ] = Format.AGTRACE,
    content: Annotated[
        bool, typer.Option(help="With `otlp`: include messages, arguments and results.")
    ] = True,
    archive: FromOption = None,
) -> None:
    """Write a run as one portable file."""
    from agtrace.store import Store
    from agtrace.store.export import export_chunks, write_export
    from agtrace.store.references import open_run

    with reading(archive) as source:
        if format is Format.OTLP:
            from agtrace.audit.spans import otlp_chunks

            chunks = otlp_chunks(open_run(source, run), content)
        elif content:
            chunks = export_chunks(source, run)
        else:
            raise typer.BadParameter("--no-content needs --format otlp.")
        write_export(Store(), output, chunks)
