"""Prints recorded text as text: no escape in it can reach the terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import typer

from agtrace.printable import printable
from agtrace.summary import count as count

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="An id, a unique prefix, `last` or an exported file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

_WIDEST_COLUMN = 40


class Styled(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False


def say(*parts: str | Styled, error: bool = False) -> None:
    typer.echo("".join(map(_render, parts)), err=error)


def say_json(value: Any) -> None:
    typer.echo(json.dumps(value, allow_nan=False, default=str))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, one line each, with every column but the last lined up."""
    lines = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    head, *body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    say(Styled(head, bold=True))
    if body:
        typer.echo("\n".join(body))


def _render(part: str | Styled) -> str:
    if isinstance(part, str):
        return printable(part)
    return typer.style(printable(part.text), fg=part.colour, bold=part.bold)
