"""A coding team of three processes that share nothing but the Redis at REDIS_URL.

With --fault, it has three faults: see coder.py and tester.py.
"""

import subprocess
import sys
from pathlib import Path

from office import BOARD, PATCHES, TASKS, VERDICTS, db

db.delete(TASKS, PATCHES, VERDICTS)
db.set(BOARD, "[]")
db.xgroup_create(PATCHES, "testers", mkstream=True)

members = [
    subprocess.Popen([sys.executable, Path(__file__).with_name(f"{role}.py"), *sys.argv[1:]])
    for role in ("planner", "coder", "tester")
]
failed = [member.wait() for member in members]
print(db.get(BOARD))
sys.exit(any(failed))
