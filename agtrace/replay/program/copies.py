"""Gives a replay its own copy of each database in files, so that the real one stays as it is."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from xxhash import xxh3_64_hexdigest

from agtrace.adapters.patching import patch, replace_builtin
from agtrace.replay.program.session import this_replay

_FOLDERS = {"FileCheckpointStorage", "FileHistoryProvider", "FileSessionStore"}


def install(module: ModuleType) -> None:
    """Hook SQLite, or a module with some of Agent Framework's stores."""
    if module.__name__ == "sqlite3.dbapi2":
        replace_builtin(module, "connect", _connect)
    for name in vars(module).keys() & _FOLDERS:
        patch(getattr(module, name), "__init__")(_in_a_copy)


def _connect(original: Callable[..., Any], /, database: Any, *args: Any, **kwargs: Any) -> Any:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        uri = urlsplit(name)
        if not {"mode=ro", "mode=memory"} & set(uri.query.split("&")):
            name = f"file:{quote(_file_for(unquote(uri.path)))}?{uri.query}"
    else:
        name = _file_for(name)
    return original(name, *args, **kwargs)


def _file_for(name: str) -> str:
    if name in ("", ":memory:"):
        return name
    real = Path(name).resolve()
    is_new = _place_for(real).with_suffix(".new")
    if not real.is_file():  # the program may have just deleted it, and then it must be made again
        is_new.touch()
    if is_new.exists():
        return name
    names = [real.name + ending for ending in ("", "-wal", "-journal")]
    return str(_copy(real, filter(Path.exists, map(real.with_name, names))) / real.name)


def _in_a_copy(original: Callable[..., None]) -> Callable[..., None]:
    def construct(self: Any, storage_path: Any, **options: Any) -> None:
        real = Path(storage_path).resolve()
        original(self, _copy(real, filter(Path.is_file, real.glob("*"))), **options)

    return construct


def _copy(real: Path, files: Iterable[Path]) -> Path:
    """Return a folder with copies of a database's files. All processes of the replay share it."""
    folder = _place_for(real)
    if not folder.exists():
        unfinished = tempfile.mkdtemp(dir=folder.parent)
        for file in files:
            shutil.copy2(file, unfinished)
        with suppress(OSError):  # another process was quicker
            os.rename(unfinished, folder)
    return folder


def _place_for(real: Path) -> Path:
    return this_replay().scratch / f"copy-{xxh3_64_hexdigest(bytes(real))}"
