"""Gives a replay its own copy of each SQLite database, so that the real one stays as it is."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from xxhash import xxh3_64_hexdigest

from agtrace.adapters.patching import replace_builtin
from agtrace.replay.program.session import this_replay


def install(module: ModuleType) -> None:
    replace_builtin(module, "connect", _connect)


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
    """Return the file to open. All processes of the replay share it."""
    if name in ("", ":memory:"):
        return name
    real, scratch = Path(name).resolve(), this_replay().scratch
    folder = scratch / f"sqlite-{xxh3_64_hexdigest(bytes(real))}"
    is_new = folder.with_suffix(".new")
    if not real.is_file():  # the program may have just deleted it, and then it must be made again
        is_new.touch()
    if is_new.exists():
        return name
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=scratch) as unfinished:
            for part in (real, Path(f"{real}-wal"), Path(f"{real}-journal")):
                with suppress(FileNotFoundError):
                    shutil.copy(part, unfinished)
            with suppress(OSError):  # another process was quicker
                os.rename(unfinished, folder)
    return str(folder / real.name)
