"""`ui`."""

from typing import Annotated

import typer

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
) -> None:
    """Open the viewer, on 127.0.0.1."""
    from agtrace.store import Store
    from agtrace.ui import server

    def announce(url: str) -> None:
        say(f"The viewer is at {url}\nCtrl+C stops it.")
        if browser:
            server.open_browser(url)

    server.serve(Store(), run, port, announce)
