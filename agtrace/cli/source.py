"""`--from`: whether a command reads the store or an archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from agtrace.cli.terminal import say
from agtrace.errors import AgtraceError

if TYPE_CHECKING:
    from agtrace.store import Runs

FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="DEST", help="Read this archive, not the store."),
]
SinceOption = Annotated[
    datetime | None,
    typer.Option(
        formats=["%Y-%m-%d"], metavar="DATE", help="With --from: only runs from this day (UTC) on."
    ),
]


def open_source(archive: str | None, since: datetime | None = None) -> "Runs":
    if archive is not None:
        from agtrace.store.archive.reader import Archive

        return Archive(archive, since.date() if since else None)
    if since:
        raise AgtraceError("--since needs --from.")
    from agtrace.store import Store

    return Store()


@contextmanager
def reading(archive: str | None, since: datetime | None = None) -> Iterator["Runs"]:
    """Yield the runs to answer from. If any had to be left out, then say so and fail."""
    source = open_source(archive, since)
    try:
        yield source
    finally:
        for problem in source.unreadable:
            say(f"agtrace: {problem.message}", error=True)
    if source.unreadable:
        raise typer.Exit(2)
