"""Commands that start without Pydantic, unless they are given a number, a path or a choice.

Typer converts even text and absent options with it, and it takes a third of `ls` to import.
"""

from functools import partial
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup

_TEXT = (str, str | None, list[str], list[str] | None)


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing(super().get_params(ctx), self.callback)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing(super().get_params(ctx), self.callback)


def _sparing(parameters: list[Any], command: object) -> list[Any]:
    hints = get_type_hints(command)
    for parameter in parameters:
        parameter.process_value = partial(_process, parameter, hints.get(parameter.name) in _TEXT)
    return parameters


def _process(parameter: Any, is_text: bool, context: Any, value: Any) -> Any:
    if value in (None, ()) and not parameter.required:
        return None
    if is_text and value and isinstance(value, str | tuple | list):
        return value if isinstance(value, str) else list(value)
    return type(parameter).process_value(parameter, context, value)
