"""A command that starts without Pydantic, unless it is given a number, a path or a choice."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from typer.core import TyperCommand

_TEXT = (str, str | None, list[str], list[str] | None)


class Command(TyperCommand):
    """Typer converts even text and absent options with Pydantic, a fifth of `ls` to import."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        hints = get_type_hints(self.callback)
        for parameter in self.params:
            is_text = hints.get(parameter.name or "") in _TEXT
            process = partial(_process, parameter.process_value, is_text, parameter.required)
            setattr(parameter, "process_value", process)  # noqa: B010


def _process(
    convert: Callable[[Any, Any], Any], is_text: bool, required: bool, context: Any, value: Any
) -> Any:
    if value is None and not required:
        return None
    if is_text and value and isinstance(value, str | tuple | list):
        return value if isinstance(value, str) else list(value)
    return convert(context, value)
