"""What pytest prints at the end: how much was checked, the warnings, and what was not seen."""

from collections.abc import Iterable, Sequence
from typing import Any

import pytest

from agtrace.audit.finding import Finding
from agtrace.audit.verdict import Verdict
from agtrace.printable import printable


def tally(verdicts: Sequence[Verdict], warnings: Iterable[Finding]) -> dict[str, Any]:
    """Return one test's share of the summary, as the plain data that xdist can carry."""
    return {
        "runs": [verdict.run.id for verdict in verdicts],
        "warnings": {
            found.id: printable(
                f"warning[{found.kind}]: {found.message} (agtrace check {found.run})"
            )
            for found in warnings
        },
        "unseen": [printable(note) for verdict in verdicts for note in verdict.coverage],
    }


class Summary:
    """Adds up the tallies that come with the tests' reports."""

    def __init__(self) -> None:
        self._runs: set[str] = set()
        self._warnings: dict[str, str] = {}
        self._unseen: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if share := getattr(report, "agtrace", None):
            self._runs.update(share["runs"])
            self._warnings |= share["warnings"]
            self._unseen |= dict.fromkeys(share["unseen"], report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if config.option.collectonly:
            return
        write = terminalreporter.write_line
        terminalreporter.section("agtrace")
        for warning in self._warnings.values():
            write(warning, yellow=True)
        for note, test in self._unseen.items():
            write(f"Not seen in {test}: {note}")
        if self._runs:
            write(f"Runs checked: {len(self._runs):,}. Warnings: {len(self._warnings):,}.")
        else:
            write("Nothing was checked: no test used an agent, tool or state.", yellow=True)
