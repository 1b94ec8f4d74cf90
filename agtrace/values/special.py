"""Library classes that an adapter knows how to take apart and put together."""

from collections.abc import Callable
from typing import Any, NamedTuple

from agtrace.values.classes import class_name


class Special(NamedTuple):
    describe: Callable[[Any], dict[str, Any]]
    rebuild: Callable[[dict[str, Any]], Any]


SPECIAL: dict[str, Special] = {}


def register(cls: type, special: Special) -> None:
    SPECIAL[class_name(cls)] = special
