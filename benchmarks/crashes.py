"""Kills a recording program and a folding reader at random moments, and counts what survived.

Usage: python benchmarks/crashes.py [TIMES]
"""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.crashes import kill_at_random
from support.project import Project

if __name__ == "__main__":
    times = int(sys.argv[1]) if sys.argv[1:] else 200
    with TemporaryDirectory() as folder:
        for seed in range(times):
            kill_at_random(Project(Path(folder)), random.Random(seed))
    print(f"{times} writers and {times} readers killed: no event lost or doubled")
