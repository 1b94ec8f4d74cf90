"""Fails a test on the findings of its runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pytest

from agtrace.audit.checked import Policy
from agtrace.audit.ci import baseline
from agtrace.audit.configuration import load_settings, named_kinds
from agtrace.audit.finding import Finding
from agtrace.audit.policy import covers
from agtrace.audit.report import render
from agtrace.audit.settings import Suppression
from agtrace.audit.verdict import judge
from agtrace.errors import AgtraceError
from agtrace.printable import printable
from agtrace.pytest_plugin.expected import expectations
from agtrace.pytest_plugin.ledger import Ledger
from agtrace.pytest_plugin.runs import Runs, Wrapper
from agtrace.pytest_plugin.summary import Summary, tally
from agtrace.tracer import launch, process


def install(config: pytest.Config) -> None:
    if launch.is_disabled():
        raise AgtraceError("AGTRACE_DISABLE is set, so --agtrace could check nothing.")
    gate = Gate(config)
    for plugin in (Runs(process.start().open_dormant), gate, Summary()):
        config.pluginmanager.register(plugin)


class Gate:
    """Judges when a test's body ends, so that a finding is its failure, and again at teardown."""

    def __init__(self, config: pytest.Config) -> None:
        asked = config.option
        self._settings = load_settings(config.invocation_params.dir)
        kinds = named_kinds(asked.agtrace_fail_on, self._settings)
        self._policy = Policy(kinds, asked.agtrace_strict)
        file = asked.agtrace_baseline
        self._baseline = baseline.read(file) if file else baseline.Baseline({})
        self._ledger: Ledger | None = None
        self._told: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """By run, the findings already judged: a fixture can keep a run open across tests."""
        self._tally: dict[str, Any] | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Wrapper:
        self._ledger = Ledger()
        try:
            return (yield)
        finally:
            self._ledger.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        return (yield from self._judging(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        return (yield from self._judging(item, "teardown"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        report = yield
        if self._tally:  # on the report, it travels from an xdist worker
            report.agtrace, self._tally = self._tally, None
        return report

    def _judging(self, item: pytest.Item, when: str) -> Wrapper:
        try:
            result = yield
        except (Exception, pytest.fail.Exception):
            problems, replays = self._judge(item, when, insist=False)
            item.add_report_section(when, "agtrace", _text([*problems, *replays]))
            raise
        except pytest.skip.Exception:
            self._judge(item, when, insist=False)
            raise
        problems, replays = self._judge(item, when, insist=when == "call")
        if problems:
            pytest.fail(_text([*problems, *replays]), pytrace=False)
        return result

    def _judge(self, item: pytest.Item, when: str, insist: bool) -> tuple[list[str], list[str]]:
        """Return what fails a test, and how to replay it. `insist` on what it expects."""
        assert self._ledger
        try:
            verdicts = [judge(recording, self._settings) for recording in self._ledger.changed()]
            found = [finding for verdict in verdicts for finding in verdict.findings]
            expected = expectations(item, self._settings) if insist or found else []
        except AgtraceError as error:
            return [f"agtrace: {error}"], []
        judged = {verdict.run.id: verdict.run for verdict in verdicts}
        news = [finding for finding in found if self._is_news(finding, expected)]
        failing = [finding for finding in news if self._policy.fails(finding)]
        if judged:
            self._tally = tally(verdicts, [f for f in news if not self._policy.fails(f)])
        problems = [render(finding, judged[finding.run]) for finding in failing]
        if insist:
            problems += _unmet(expected, found, traced=bool(judged))
        runs = dict.fromkeys(finding.run for finding in failing) or judged
        return problems, [f"To run it again offline: agtrace replay {run}" for run in runs]

    def _is_news(self, finding: Finding, expected: Sequence[Suppression]) -> bool:
        told, mark = self._told[finding.run], (finding.id, finding.severity)
        known = mark in told or self._baseline.accepts(finding)
        told.add(mark)
        return not known and not any(covers(pattern, finding) for pattern in expected)


def _unmet(expected: Sequence[Suppression], findings: Sequence[Finding], traced: bool) -> list[str]:
    found = ", ".join(f"{f.kind} of {f.subject!r}" for f in findings) or "none"
    instead = f"Its findings: {found}." if traced else "It traced nothing."
    return [
        f"agtrace: the test lacks a finding that it expects: {pattern.reason}. {instead}"
        for pattern in expected
        if not any(covers(pattern, finding) for finding in findings)
    ]


def _text(paragraphs: Sequence[str]) -> str:
    return printable("\n\n".join(paragraphs))
