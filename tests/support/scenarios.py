"""Runs a program of many scenarios in each way that users do, paying few of its slow imports.

The program ends with `play(...)` of tests/frameworks/programs/playbill.py.
"""

import shutil
import sys
from copy import copy
from functools import cached_property
from pathlib import Path

from agtrace.audit.audit import audit
from agtrace.audit.history import History
from agtrace.events import Agent, Gap, Handoff, Tool
from agtrace.store import Store
from agtrace.store.references import open_run
from support.paraphrasing_model import paraphrasing_model
from support.project import Project

PROGRAMS = Path(__file__).parent.parent / "frameworks" / "programs"


class Scenario:
    """One scenario's run."""

    def __init__(self, recording):
        self.recording, self.history = recording, History(recording)
        assert not self.history.of(Gap)

    def acts(self, name=None):
        return [act for act in self.history.of(Agent) if name in (None, act.agent)]

    def act(self, name):
        (act,) = self.acts(name)
        return act

    def of(self, kind):
        return self.history.of(kind)

    @property
    def speakers(self):
        return [act.agent for act in self.acts()]

    @property
    def handoffs(self):
        return [(event.agent, event.via, event.to) for event in self.of(Handoff)]

    @property
    def tools(self):
        return [(event.agent, event.name) for event in self.of(Tool)]

    @property
    def findings(self):
        return audit(self.recording).findings

    @property
    def verdict(self):
        """The kind, severity and agents of each finding."""
        return [(found.kind, found.severity, set(found.agents)) for found in self.findings]

    def assert_finds(self, kind, severity, agents, subject):
        """Insist on this one finding, and no other."""
        assert self.verdict == [(kind, severity, agents)]
        assert subject in self.findings[0].subject

    def follows(self, earlier, later):
        """Say whether one act had ended, as a cause, when another began."""
        return self.history.order.before(self.history.by_seq[earlier.end], later)

    def concurrent(self, one, other):
        def events(act):  # a handoff can be recorded late, on its receiver's strand
            return [event for event in self.history.events_of(act) if type(event) is not Handoff]

        return all(self.history.order.concurrent(a, b) for a in events(one) for b in events(other))


class Scenarios:
    """Runs a program untraced, with one `trace` a scenario, and whole under `agtrace run`."""

    def __init__(self, folder, program, roles, python=sys.executable, switches=None):
        self.project = project = Project(folder, python)
        project.env |= switches or {}
        self.program, self._roles = program, roles
        for name in (program, "playbill.py"):
            shutil.copy(PROGRAMS / name, folder)
        with paraphrasing_model(roles) as url:
            project.use_model(url)
            self.untraced = project.execute("env", "AGTRACE_DISABLE=1", project.python, program)
            self.apart = project.execute(project.python, program, "--apart")
            self.whole = project.record(program)
        del project.env["OPENAI_API_KEY"]
        self._store = Store(folder / ".agtrace")
        self._ids = {run.opened.name: run.id for run in reversed(self._store.runs())}

    def __getitem__(self, name):
        return Scenario(open_run(self._store, self._ids[name]))

    @cached_property
    def source(self):
        return (self.project.path / self.program).read_text().splitlines()

    def line_at(self, location):
        return self.source[int(location.rpartition(":")[2]) - 1]

    def assert_unchanged(self):
        assert self.apart.stdout == self.whole.stdout == self.untraced.stdout
        assert self.apart.stderr == self.whole.stderr == self.untraced.stderr

    def assert_replays(self):
        """Replay every scenario, with no model and no key. No tool's body may run."""
        ran = self.project.path / "tools.log"
        before = ran.read_text()
        printed = self.project.assert_replays(self._ids[Path(self.program).stem])
        assert self.untraced.stdout in printed
        assert ran.read_text() == before

    def split(self, *scenarios):
        """Return the runs that `agtrace run --split` makes of some scenarios, oldest first."""
        project = copy(self.project)
        project.env = project.env | {"AGTRACE_DIR": str(project.path / "split")}
        with paraphrasing_model(self._roles) as url:
            project.use_model(url)
            project.agtrace("run", "--split", "--", project.python, self.program, *scenarios)
        store = Store(project.path / "split")
        runs = sorted(store.runs(), key=lambda run: run.opened.time)
        assert {run.status for run in runs} == {"ok"}
        return [Scenario(open_run(store, run.id)) for run in runs]
