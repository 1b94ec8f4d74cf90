"""Replays one run of many in a process, by calling its `@trace` function as it was called."""

import asyncio
import importlib
import inspect
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from agtrace.events import Opened
from agtrace.replay.program.session import ImportedFarEnough, this_replay
from agtrace.replay.protocol import Divergence
from agtrace.values.decode import Unfaithful, decode


def main() -> None:
    replay = this_replay()
    opened = replay.recording.info.opened
    sys.argv = [str(opened.entry_file)]
    replay.importing = True
    function = _find(opened)
    replay.importing = False
    try:
        arguments = decode(replay.masker.unmask(opened.arguments or {}))
    except Unfaithful as error:
        replay.report.stop(Divergence(f"An argument of {opened.entry} is {error}."))
    _finish(_call(function, arguments))


def _find(opened: Opened) -> Any:
    name, _, path = str(opened.entry).partition(":")
    file = str(opened.entry_file)
    root = os.path.dirname(file)
    for _ in range(name.count(".") + file.endswith("__init__.py")):
        root = os.path.dirname(root)
    sys.path.insert(0, root)
    found: Any
    if name == "__main__":
        # Under another name, the part that starts the server does not run.
        found = sys.modules["__mp_main__"] = ModuleType("__mp_main__")
        found.__file__ = file
        with suppress(ImportedFarEnough):
            SourceFileLoader("__mp_main__", file).exec_module(found)
    else:
        found = importlib.import_module(name)
    for part in path.split("."):
        found = getattr(found, part)
    return found


def _call(function: Any, arguments: dict[str, Any]) -> Any:
    if inspect.ismethod(function):  # a class method has its first argument already
        function = function.__func__
    positional = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += [arguments.pop(k) for k in list(arguments) if k.startswith(f"{name}[")]
        elif parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            if name not in arguments:
                break
            positional.append(arguments.pop(name))
    return function(*positional, **arguments)


def _finish(result: Any) -> None:
    async def drain() -> None:
        async for _ in result:
            pass

    if inspect.iscoroutine(result):
        asyncio.run(result)
    elif inspect.isasyncgen(result):
        asyncio.run(drain())
    elif inspect.isgenerator(result):
        list(result)


if __name__ == "__main__":
    main()
