"""`export`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agtrace.cli.source import FromOption, reading
from agtrace.cli.terminal import RunArgument


class Format(StrEnum):
    AGTRACE = "agtrace"
    OTLP = "otlp"
    PARQUET = "parquet"


def export(
    run: RunArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")],
    format: Annotated[
        Format | None,
        typer.Option(
            help="`agtrace`, the default, keeps everything. `otlp` is OpenTelemetry's JSON. "
            "`parquet`, the default for a FILE that ends so, is a table of the events."
        ),
    ] = None,
    content: Annotated[
        bool, typer.Option(help="With `otlp`: include messages, arguments and results.")
    ] = True,
    archive: FromOption = None,
) -> None:
    """Write a run as one portable file."""
    from agtrace.store import Store
    from agtrace.store.export import export_chunks, write_export
    from agtrace.store.references import open_run

    chunks: Iterable[str | bytes]
    with reading(archive) as source:
        if format is Format.OTLP:
            from agtrace.audit.spans import otlp_chunks

            chunks = otlp_chunks(open_run(source, run), content)
        elif not content:
            raise typer.BadParameter("--no-content needs --format otlp.")
        elif format is Format.PARQUET or (format is None and output.suffix == ".parquet"):
            from agtrace.store.archive.single import parquet_of

            chunks = [parquet_of(open_run(source, run))]
        else:
            chunks = export_chunks(source, run)
        write_export(Store(), output, chunks)
