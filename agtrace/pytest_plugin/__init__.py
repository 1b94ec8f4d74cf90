"""The pytest plugin. Every pytest loads this file, so it imports the rest only when asked to."""

from __future__ import annotations  # an old pytest lacks these names, and must still start

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest

from agtrace.errors import AgtraceError


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("agtrace", "coordination faults in multi-agent systems").addoption
    add("--agtrace", action="store_true", help="Record each test, and fail it on an error finding.")
    add("--agtrace-strict", action="store_true", help="Also fail on every warning.")
    add("--agtrace-fail-on", action="append", default=[], metavar="KIND",
        help="Also fail on warnings of this kind. Can be repeated.")  # fmt: skip
    add("--agtrace-baseline", type=Path, metavar="FILE", help="Accept the findings in this file.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agtrace_expect(*kinds, agent=None, subject=None): under --agtrace, "
        "the test must have such a finding, and does not fail on it.",
    )
    asked = config.option
    if os.environ.get("AGTRACE_REPLAY"):
        from agtrace.pytest_plugin.runs import Runs, open_replayed

        config.pluginmanager.register(Runs(open_replayed))
    elif asked.agtrace or asked.agtrace_strict or asked.agtrace_fail_on or asked.agtrace_baseline:
        from agtrace.pytest_plugin.gate import install

        try:
            install(config)
        except AgtraceError as error:
            raise pytest.UsageError(f"agtrace: {error}") from None


@pytest.fixture
def agtrace_replay(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., None]:
    """`agtrace_replay(FILE, *CMD)` replays an exported run offline, and fails if it diverges."""
    from agtrace.pytest_plugin.regression import assert_replays

    return partial(assert_replays, pytestconfig.rootpath, tmp_path_factory.mktemp("agtrace"))
