"""Finds the project's `pyproject.toml`, and reads our table in it."""

import os
import tomllib
from pathlib import Path
from typing import Any

from agtrace.errors import AgtraceError


def nearest(start: Path | None = None) -> Path | None:
    """Return the first `pyproject.toml` in or above a folder, by default the current one."""
    folder = (start or Path()).absolute()
    files = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    return next(filter(os.path.isfile, files), None)


def nearest_table() -> dict[str, Any]:
    """Return `[tool.agtrace]` of the project that the program runs in, unchecked."""
    file = nearest()
    return read_table(file) if file else {}


def read_table(file: Path) -> dict[str, Any]:
    """Return `[tool.agtrace]` unchecked, with underscores for any hyphens in its own keys."""
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AgtraceError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise AgtraceError(f"{file} is not UTF-8, as TOML has to be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AgtraceError(f"{file} is not valid TOML: {error}.") from None
    for key in ("tool", "agtrace"):
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise AgtraceError(f"{file}: `{key}` must be a table, as in [tool.agtrace].")
    respelled = {key.replace("-", "_"): value for key, value in table.items()}
    if len(respelled) < len(table):
        raise AgtraceError(f"{file}: [tool.agtrace] sets a key twice, with `-` and with `_`.")
    return respelled
