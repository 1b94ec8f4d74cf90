"""What every CI format says, before it is spelled."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath

from agtrace.audit.checked import Checked, Policy
from agtrace.audit.finding import Finding
from agtrace.audit.report import render
from agtrace.recording import RunInfo


@dataclass(frozen=True)
class Place:
    """A line of code. Its path is relative to the project, unless it lies outside."""

    path: PurePath
    line: int


@dataclass(frozen=True)
class Item:
    """One finding, for all the runs that have it."""

    finding: Finding
    run: RunInfo
    """The newest that has it."""
    runs: int
    fails: bool

    @property
    def level(self) -> str:
        """A warning that fails the check must not look harmless beside the code."""
        return "error" if self.fails else self.finding.severity

    @property
    def text(self) -> str:
        return render(self.finding, self.run, self.runs)


@dataclass(frozen=True)
class Report:
    """A check, with what fails it and the folder of the project."""

    checked: Checked
    policy: Policy
    root: Path

    def items(self) -> list[Item]:
        return [
            Item(finding, run, runs, self.policy.fails(finding))
            for finding, run, runs in self.checked.grouped()
        ]

    def blind_spots(self) -> list[str]:
        return [
            f"Not seen in {run.name}{' and other runs' * (runs > 1)}: {note}"
            for note, (run, runs) in self.checked.blind_spots.items()
        ]

    def place(self, location: str | None, run: RunInfo) -> Place | None:
        file, _, line = (location or "").rpartition(":")
        if not file or not line.isdecimal() or file.startswith("<"):
            return None
        path = PurePath(os.path.normpath(os.path.join(run.opened.cwd or "", file)))
        # GitHub wants paths from the top of the repository, which may be above the project.
        # The folder that the run began in stands for the project of another machine.
        roots = (os.environ.get("GITHUB_WORKSPACE"), self.root, run.opened.cwd)
        root = next((root for root in roots if root and path.is_relative_to(root)), None)
        return Place(path.relative_to(root) if root else path, max(int(line), 1))
