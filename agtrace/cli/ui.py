"""`ui`."""

from typing import Annotated

import typer

from agtrace.cli.source import FromOption, SinceOption, open_source
from agtrace.cli.terminal import say


def ui(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Open this run: an id, a unique prefix or `last`."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="By default 8501, or any free port."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if there is a display.")] = True,
    archive: FromOption = None,
    since: SinceOption = None,
) -> None:
    """Open the viewer, on 127.0.0.1."""
    from agtrace.ui import server

    def announce(url: str) -> None:
        say(f"The viewer is at {url}\nCtrl+C stops it.")
        if browser:
            server.open_browser(url)

    source = open_source(archive, since)
    if archive is not None:  # an empty store is about to be filled, but this is likelier a typo
        source.require_runs()
    server.serve(source, run, port, announce)
