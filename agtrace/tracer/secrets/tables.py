"""Secrets that the head of their column gives away, in CSV, Markdown or a list of rows."""

import re
from collections.abc import Iterator
from typing import Any

from agtrace.tracer.secrets.names import looks_random, may_name_secret
from agtrace.tracer.secrets.shapes import Span
from agtrace.values.tags import tag_of

ENDS_A_HEAD = r"[,;][^ ]| *(?:[\t\r\n|]|\\[trn])"
"""What follows the name of a column, in a text or in its JSON."""

_LONGEST_HEAD = 1024
_NAME = re.compile(r"[\w.-]*(?: [\w.-]+)?")
_CELLS = {
    gap: re.compile(rf'(?:^|[{gap}]) *(?:"((?:[^"]|"")*+)"|([^{gap}\r]*[^{gap}\s])?)')
    for gap in "\t|,;"
}
_LINE = re.compile(r"\n(?:[-+]+\r?\n)?(.+)")


def column_at(text: str, at: int) -> Iterator[Span]:
    """Yield the cells below a position, if that is in the name of a secret in a table's head."""
    start = text.rfind("\n", max(0, at - _LONGEST_HEAD), at) + 1
    end = text.find("\n", at, start + _LONGEST_HEAD)
    head = text[start:end] if end > 0 else ""
    if not (cells := next((cells for gap, cells in _CELLS.items() if gap in head), None)):
        return
    names = list(cells.finditer(head))
    column = sum(name.end() <= at - start for name in names)
    if column not in secret_columns(list(map(_content, names))):
        return
    while (line := _LINE.match(text, end)) and column < len(row := list(cells.finditer(line[1]))):
        cell, end = row[column], line.end()
        if looks_random(_content(cell), 6):
            first, last = cell.span(cell.lastindex or 0)
            yield line.start(1) + first, line.start(1) + last
        if _content(cell)[-1:].isalpha() and column in secret_columns(list(map(_content, row))):
            return  # it is a head too, from which the search will start again


def _content(cell: re.Match[str]) -> str:
    return cell[1] or cell[2] or ""


def secret_columns(head: list[Any]) -> list[int]:
    if not all(type(name) is str and _NAME.fullmatch(name) for name in head):
        return []
    return [column for column, name in enumerate(head) if may_name_secret(name)]


def cells_of(row: Any) -> list[Any]:
    """Return the items of a stored list or tuple, and none for anything else."""
    items = row.get("value") if tag_of(row) == "tuple" else row
    return items if type(items) is list else []
