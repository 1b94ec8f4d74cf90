"""Audits a stored run as if the clocks of its processes had been far apart."""

import json
from itertools import permutations

from agtrace.audit.audit import audit
from agtrace.events import PART
from agtrace.recording import read_recording


def exported(project):
    project.agtrace("export", "last", "-o", "run.jsonl")
    return [json.loads(line) for line in (project.path / "run.jsonl").read_text().splitlines()]


def skewed(records, minutes):
    """Return the run with each process's events moved by its own number of minutes."""
    processes = sorted({record["seq"] // PART for record in records if "seq" in record})
    shifts = dict(zip(processes, minutes, strict=True))
    moved = (
        record | {"time": record["time"] + 60 * shifts[record["seq"] // PART]}
        if "seq" in record
        else record
        for record in records
    )
    return read_recording(map(json.dumps, moved))


def verdicts_by_clocks(project):
    """Return the findings of the last run: as it was, and under each order of its processes."""
    records = exported(project)
    count = len({record["seq"] // PART for record in records if "seq" in record})
    return {
        tuple(
            sorted((f.severity, f.kind, f.subject) for f in audit(skewed(records, each)).findings)
        )
        for each in ([0] * count, *permutations(range(0, 5 * count, 5)))
    }
