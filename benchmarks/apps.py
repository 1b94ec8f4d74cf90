"""Records each framework program once, and replays it many times with the model gone.

Usage: python benchmarks/apps.py [TIMES]    (AGTRACE_TEST_CREWAI_PYTHON names CrewAI's Python)
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.apps import PROGRAMS, project_for
from support.model import mock_model
from support.project import APPS

if __name__ == "__main__":
    times = int(sys.argv[1]) if sys.argv[1:] else 10
    for case, twin in PROGRAMS:
        with TemporaryDirectory() as folder:
            project = project_for(case, Path(folder))
            with mock_model() as url:
                project.use_model(url)
                project.record(APPS / case[twin])
            identical = sum(project.json("replay", "last")["identical"] for _ in range(times))
        print(f"{case[twin]:<42}{identical} of {times} identical", flush=True)
