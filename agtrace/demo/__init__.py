"""Small teams that run offline, and between them show the four headline faults."""

import os
import subprocess
import sys
from pathlib import Path

from agtrace.errors import AgtraceError
from agtrace.recording import RunInfo
from agtrace.store import Store
from agtrace.tracer import launch

TEAMS = ("article", "company_profile", "refund_desk", "invoice", "trip_budget")


def record_teams(store: Store) -> list[RunInfo]:
    """Run each team in a process of its own, and return their runs."""
    environment = os.environ | {"AGTRACE_DIR": str(store.folder.path)}
    if launch.is_disabled():
        raise AgtraceError("AGTRACE_DISABLE is set, so the demo would record nothing.")
    for team in TEAMS:
        program = Path(__file__).with_name("teams") / f"{team}.py"
        done = subprocess.run(
            [sys.executable, program], env=environment, capture_output=True, text=True
        )
        if done.returncode or done.stderr.startswith("agtrace:"):
            raise AgtraceError(f"The demo could not record in {store.folder.path}: {done.stderr}")
    return store.runs()[: len(TEAMS)][::-1]
