"""Gives each test a run of its own, in the same way when recording and when replaying.

A test's run stands in for the run of the process. A context variable would miss the threads and
tasks that fixtures started earlier, such as the one in which anyio runs a test.
"""

import os
from collections.abc import Callable, Generator
from typing import Any
from unittest import SkipTest

import pytest

import agtrace.adapters  # noqa: F401  (hooks itself in when tracing starts)
from agtrace.events import Opened
from agtrace.tracer import faults, launch, lifecycle, process
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope

Wrapper = Generator[None, Any, Any]


class Runs:
    """A run spans the setting up of a test's own fixtures, and its body.

    A fixture that tests share has a run apart, since a test must replay without the tests before
    it. So has teardown, since a run must have ended by the time that its test is judged.
    """

    def __init__(self, open_run: Callable[[Opened], Run | None]) -> None:
        self._open_run = open_run
        self._process = process.start()
        self._outside = self._process.root
        self._test = ""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        # xdist adds the name of a group to the node id.
        before, name, _ = item.nodeid.rpartition(item.name)
        self._test = before + name or item.nodeid
        launch.current_test = _address(item, self._test)
        self._begin(self._test)
        return (yield from self._until_failure())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        return (yield from self._until_end())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        self._end()  # still open where the body never ran
        self._begin(f"{self._test} (teardown)")
        return (yield from self._until_end())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]") -> Wrapper:
        if fixturedef.scope == "function":
            return (yield)
        interrupted = self._process.root
        self._begin(f"{self._test} (fixture {fixturedef.argname})")
        try:
            return (yield from self._until_end())
        finally:
            self._process.root = interrupted

    def _until_failure(self) -> Wrapper:
        try:
            return (yield)
        except BaseException as error:
            self._end(_as_recorded(error))
            raise

    def _until_end(self) -> Wrapper:
        result = yield from self._until_failure()
        self._end()
        return result

    def _begin(self, name: str) -> None:
        self._process.root = self._outside
        try:
            if run := self._open_run(launch.opening(name, self._process.masker)):
                self._process.root = Scope(run, run.first_strand)
        except Exception as fault:
            faults.warn(faults.describe(fault))

    def _end(self, error: BaseException | None = None) -> None:
        scope, self._process.root = self._process.root, self._outside
        if scope is None or scope is self._outside:
            return
        try:
            lifecycle.close(scope, error=error)
        except Exception as fault:
            faults.warn(faults.describe(fault))
        if scope.run.awake:
            launch.mark(launch.TRACED)


def open_replayed(opened: Opened) -> Run | None:
    """Open a run only if it is the one being replayed, which may also be a `trace` in the test."""
    from agtrace.replay.program.session import ReplayProcess

    replay = process.start()
    if not isinstance(replay, ReplayProcess):
        return None
    same = _without_folder(opened.name) == _without_folder(replay.recording.info.name)
    return replay.open(opened) if same else None


def _address(item: pytest.Item, test: str) -> str:
    """Return a node id as the recorded command's folder needs it. pytest's are from rootdir."""
    _, colons, within = test.partition("::")
    return os.path.relpath(item.path, item.config.invocation_params.dir) + colons + within


def _without_folder(name: str) -> str:
    # Given one test instead of many, pytest may choose another rootdir.
    file, colons, within = name.partition("::")
    return os.path.basename(file) + colons + within


def _as_recorded(error: BaseException) -> BaseException | None:
    if isinstance(error, pytest.skip.Exception | SkipTest):
        return None
    # pytest words a failed assertion by its own options, which a replay does not repeat.
    return AssertionError() if isinstance(error, AssertionError | pytest.fail.Exception) else error
