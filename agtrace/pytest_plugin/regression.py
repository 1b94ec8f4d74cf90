"""A checked-in run as a regression test."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from agtrace.errors import AgtraceError
from agtrace.printable import printable
from agtrace.replay.replay import Replayer
from agtrace.store import Store

Word = str | os.PathLike[str]


def assert_replays(root: Path, store: Path, file: Word, *command: Word) -> None:
    """Run a command in `root` against an exported run. A script is run by this Python."""
    __tracebackhide__ = True
    words = [os.fspath(word) for word in command]
    if not words:
        problem = f'Name the program too, as in agtrace_replay("{os.fspath(file)}", "app.py").'
    else:
        python = [sys.executable] if words[0].endswith(".py") or words[0] == "-m" else []
        problem = _problem(Store(store), root / file, [*python, *words], root)
    if problem:
        pytest.fail(printable(f"agtrace: {problem}"), pytrace=False)


def _problem(store: Store, file: Path, command: list[str], root: Path) -> str:
    try:
        replayed = replace(Replayer.of(store, str(file), command), cwd=str(root)).replay()
    except AgtraceError as error:
        return str(error)
    divergence = replayed.verdict.divergence
    return f"the replay of {file.name} diverged.\n{divergence.message}" if divergence else ""
