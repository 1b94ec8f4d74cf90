"""Small teams that run offline, and between them show the four headline faults."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from agtrace.errors import AgtraceError
from agtrace.recording import RunInfo
from agtrace.store import Store
from agtrace.tracer import launch

TEAMS = ("article", "company_profile", "refund_desk", "invoice", "trip_budget")


def record_teams(store: Store) -> list[RunInfo]:
    """Run each team in a process of its own, and return their runs.

    They run from copies in the store, whose paths are short, and which the user is free to edit.
    """
    environment = os.environ | {"AGTRACE_DIR": str(store.folder.path)}
    if launch.is_disabled():
        raise AgtraceError("AGTRACE_DISABLE is set, so the demo would record nothing.")
    for team in TEAMS:
        program = _copy(Path(__file__).with_name("teams") / f"{team}.py", store)
        done = subprocess.run(
            [sys.executable, program], env=environment, capture_output=True, text=True
        )
        if done.returncode or done.stderr.startswith("agtrace:"):
            raise AgtraceError(f"The demo could not record in {store.folder.path}: {done.stderr}")
    return store.runs()[: len(TEAMS)][::-1]


def _copy(program: Path, store: Store) -> Path:
    copy = store.folder.path / "demo" / program.name
    try:
        store.folder.create()
        copy.parent.mkdir(exist_ok=True)
        copy.unlink(missing_ok=True)  # the copy of a read-only file is read-only
        # With its date, as a finding quotes no file that is newer than its run.
        shutil.copy2(program, copy)
    except OSError as error:
        raise AgtraceError(f"The demo could not record in {store.folder.path}: {error}") from None
    return copy
