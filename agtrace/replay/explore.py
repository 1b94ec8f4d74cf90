"""Replays a run under other legal schedules, to find the fault that its own timing hid."""

import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.audit.finding import Finding
from agtrace.errors import AgtraceError
from agtrace.events import Command
from agtrace.recording import Recording
from agtrace.replay.protocol import Plan
from agtrace.replay.replay import Replayer

_SLOWEST_FACTOR = 20
_LEAST_PATIENCE = 60.0


@dataclass
class Exploration:
    """How a search went. `run` is the stored run of the first schedule that failed."""

    schedules: int = 0
    unfinished: int = 0
    """Schedules that led to a call with no recording, or that hung."""
    run: str | None = None
    findings: list[Finding] = field(default_factory=list)
    raised: str | None = None


def explore(
    replayer: Replayer, budget: int, seed: int, progress: Callable[[], object] = lambda: None
) -> Exploration:
    """Try up to `budget` schedules. Nothing goes live."""
    original = replayer.recording
    if len({e.strand for e in original.events if isinstance(e, Command) and not e.call}) > 1:
        raise AgtraceError(
            f"Run {original.info.id} cannot be explored: its threads, tasks or processes meet on "
            "a server such as Redis, whose replies hold only in the recorded order."
        )
    known = {finding.id for finding in _errors(original)}
    patience = max(_LEAST_PATIENCE, (original.info.seconds or 0) * _SLOWEST_FACTOR)
    chance, found = random.Random(seed), Exploration()
    concurrent = len({event.strand for event in original.events}) > 1
    while concurrent and found.schedules < budget and found.run is None:
        found.schedules += 1
        plan = Plan(shuffle=chance.getrandbits(32))
        trial = replayer.attempt(plan, subprocess.DEVNULL, subprocess.DEVNULL, patience)
        recording = trial.recording
        progress()
        if recording is None or trial.verdict.stopped or recording.info.status == "crashed":
            found.unfinished += 1
            continue
        found.findings = [finding for finding in _errors(recording) if finding.id not in known]
        closed = recording.info.closed
        if closed and closed.status == "error" and original.info.status == "ok":
            found.raised = str(closed.error or f"exit status {closed.exit_code}")
        if found.findings or found.raised:
            found.run = replayer.keep(trial)
    return found


def _errors(recording: Recording) -> list[Finding]:
    return [
        finding
        for finding in audit(recording, load_settings()).findings
        if finding.severity == "error"
    ]
