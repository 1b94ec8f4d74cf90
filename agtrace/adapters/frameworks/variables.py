"""Finds the global variable of the user's that holds an object made before tracing began."""

import linecache
import re
import sys
from typing import Any, NamedTuple

from agtrace.usercode import is_users_module


class Variable(NamedTuple):
    name: str
    location: str | None
    """The line that assigns it, which a module that only imports it does not have."""


def variable_holding(obj: Any) -> Variable | None:
    spaces = [vars(module) for name, module in list(sys.modules.items()) if _is_users(name, module)]
    found = [
        Variable(name, _assignment(name, str(space.get("__file__"))))
        for space in spaces
        for name, value in list(space.items())
        if value is obj
    ]
    return min(found, key=lambda variable: variable.location is None, default=None)


def _is_users(name: str, module: Any) -> bool:
    return type(module) is type(sys) and is_users_module(name)


def _assignment(name: str, file: str) -> str | None:
    assigns = re.compile(rf"\s*{re.escape(name)}(?:\s*:[^=]+|\s+)=(?!=)").match
    lines = enumerate(linecache.getlines(file), 1)
    return next((f"{file}:{number}" for number, line in lines if assigns(line)), None)
