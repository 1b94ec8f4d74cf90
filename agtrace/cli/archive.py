"""`archive`."""

from typing import Annotated

import typer

from agtrace.cli.terminal import JsonOption, count, say, say_json


def archive(
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="A folder, or a URL such as s3://bucket/runs.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Add the runs to a Parquet archive, which many hosts can share. It is safe to repeat."""
    from agtrace.store import Store
    from agtrace.store.archive import writer

    added = writer.archive(Store(), destination)
    if as_json:
        say_json(added._asdict())
    elif added.runs:
        say(f"Added {count(added.runs, 'run')} to {added.archive}.")
    else:
        say(f"{added.archive} is up to date.")
