"""Kills a recording program, and a reader that is folding its journal, at random moments."""

import shutil
import subprocess
import sys
import time

from agtrace.store import Store

WRITER = """
import itertools, os, sys, time, agtrace
acknowledged = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
with agtrace.trace():
    for n in itertools.count():
        agtrace.claim("n", [n, "padding " * (n % 50)])
        os.pwrite(acknowledged, b"%9d" % n, 0)
        if n % 20 == 0:
            time.sleep(0.002)
        if n == 0:
            print(flush=True)
"""

_FOLDER = """
import pyarrow.csv
from agtrace.store import Store
print(flush=True)
while True:
    Store().runs()
"""


def kill_at_random(project, chance):
    """Insist that every event that the writer completed is in the log exactly once."""
    store = Store(project.path / ".agtrace")
    shutil.rmtree(store.folder.path, ignore_errors=True)
    commands = (["-c", _FOLDER], [project.write(WRITER), "acknowledged"])
    victims = []
    for command in commands:
        options = {"cwd": project.path, "env": project.env, "stdout": subprocess.PIPE}
        victims.append(subprocess.Popen([sys.executable, *command], **options))
        victims[-1].stdout.readline()
    for victim in chance.sample(victims, 2):
        time.sleep(chance.uniform(0, 0.25))
        assert victim.poll() is None
        victim.kill()
        victim.communicate()
    completed = int((project.path / "acknowledged").read_text()) + 1
    recording = store.recording("last")
    numbers = [event.value[0] for event in recording.events]
    assert numbers in (list(range(completed)), list(range(completed + 1)))
    assert (recording.info.status, store.find("last").events) == ("crashed", len(numbers))
