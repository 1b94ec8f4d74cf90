"""Prints recorded text as text: no escape in it can reach the terminal."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, NamedTuple

import typer

from agtrace.printable import printable
from agtrace.summary import count as count

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="An id, a unique prefix, `last` or an exported file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

_WIDEST_COLUMN = 40
_to_json = json.JSONEncoder(allow_nan=False, default=str).encode


class Styled(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False


def say(*parts: str | Styled, error: bool = False) -> None:
    typer.echo("".join(map(_render, parts)), err=error)


def say_json(value: Any) -> None:
    """Print a value. An iterator among its fields, or in its place, is printed as a list."""
    sys.stdout.writelines(_json_chunks(value))
    print(flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, one line each, with every column but the last lined up."""
    table = chain([header], rows)
    lines = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in table]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    head, *body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    say(Styled(head, bold=True))
    if body:
        typer.echo("\n".join(body))


def _json_chunks(value: Any) -> Iterator[str]:
    if isinstance(value, Iterator):
        yield "["
        yield from (", " * bool(at) + _to_json(item) for at, item in enumerate(value))
        yield "]"
    elif isinstance(value, dict):
        yield "{"
        for at, (key, field) in enumerate(value.items()):
            yield f"{', ' * bool(at)}{_to_json(str(key))}: "
            yield from _json_chunks(field)
        yield "}"
    else:
        yield _to_json(value)


def _render(part: str | Styled) -> str:
    if isinstance(part, str):
        return printable(part)
    return typer.style(printable(part.text), fg=part.colour, bold=part.bold)
