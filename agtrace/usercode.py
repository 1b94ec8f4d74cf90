"""Tells the user's own code from Python's, installed packages' and agtrace's."""

import os
import sys
from collections.abc import Container
from types import FrameType

_OWN = os.path.dirname(__file__) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_EVENT_LOOP = os.path.join(_STANDARD, "asyncio", "events.py")
_NEUTRAL_BASES = ("abc", "typing", "collections.abc")
_BOUNDARIES = ("perform", "within")
_SEARCH_DEPTH = 60
_NO_FILE = "<string>"

_adopted: set[str] = set()


class _Verdicts(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        foreign = file.startswith((_OWN, _STANDARD, "<frozen")) or "-packages" + os.sep in file
        self[file] = verdict = not foreign or file.startswith(tuple(_adopted))
        return verdict


_verdicts = _Verdicts()
is_users_file = _verdicts.__getitem__


def adopt(file: str) -> None:
    """Count the package of a traced function as the user's, even where it is installed."""
    if is_users_file(file) or file.startswith(_OWN) != file.startswith(_OWN + "demo"):
        return
    head, found, tail = file.rpartition("-packages" + os.sep)
    if file.startswith(_OWN):
        _adopted.add(file)
    elif found:
        package, slash, _ = tail.partition(os.sep)
        _adopted.add(head + found + package + slash)
    _verdicts.clear()


def is_users_frame(frame: FrameType | None) -> bool:
    """Say whether the user's code is running here. Generated code counts as its caller does."""
    while frame is not None and _is_generated(frame):
        frame = frame.f_back
    return frame is not None and is_users_file(frame.f_code.co_filename)


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def beyond(frame: FrameType | None, modules: Container[str]) -> FrameType | None:
    """Return the nearest frame outside some modules, which only pass a call on."""
    while frame is not None and module_of(frame) in modules:
        frame = frame.f_back
    return frame


def is_users_class(cls: type) -> bool:
    """Say whether the user wrote a class and all its bases, so that attributes are all it holds."""
    bases = [base for base in cls.__mro__[:-1] if base.__module__ not in _NEUTRAL_BASES]
    return bool(bases) and all(is_users_module(base.__module__) for base in bases)


def is_users_module(name: str) -> bool:
    # Not `getattr`: a lazily loaded module would load.
    try:
        file = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
    except KeyError:
        return name.partition(".")[0] not in sys.stdlib_module_names
    except AttributeError:
        return False
    return is_users_file(file) if isinstance(file, str) else name == "__main__"


def here(own_frames: int = 1) -> str | None:
    """Return the `file:line` that the user's code is at, within the current traced call.

    `own_frames` says how many callers are known to be agtrace's, since each costs a look.
    """
    frame: FrameType | None = sys._getframe(own_frames).f_back
    for _ in range(_SEARCH_DEPTH):
        if frame is None:
            break
        file = frame.f_code.co_filename
        if is_users_file(file) and not (file == _NO_FILE and _is_generated(frame)):
            return f"{file}:{frame.f_lineno}"
        if frame.f_code.co_name in _BOUNDARIES and file.startswith(_OWN):
            break
        if file == _EVENT_LOOP:  # beyond it is only the line that started the loop
            break
        frame = frame.f_back
    return None


def is_at_debugger_prompt() -> bool:
    """Say whether a person is looking at values in a debugger, which is no act of the program."""
    pdb = sys.modules.get("pdb")
    # pytest always imports pdb. From Python 3.14 on, pdb can stop without a trace function.
    stopped = pdb and (sys.gettrace() or getattr(pdb.Pdb, "_last_pdb_instance", None))
    frame = sys._getframe(1) if stopped else None
    while frame is not None and frame.f_code.co_name != "interaction":
        frame = frame.f_back
    return frame is not None and "pdb" in frame.f_code.co_filename


def _is_generated(frame: FrameType) -> bool:
    # Dataclasses write their methods as text, and so does `python -c`, which has no such names.
    code = frame.f_code
    return code.co_filename == _NO_FILE and code.co_name.startswith("__")
