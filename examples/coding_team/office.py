"""What the members of the team have in common."""

import json
import os
import sys

import redis

FAULT = "--fault" in sys.argv
PATIENCE = 30

TASKS = "coding-team:tasks"  # a list, from the planner to the coder
PATCHES = "coding-team:patches"  # a stream, from the coder to the tester
VERDICTS = "coding-team:verdicts"  # a list, from the tester to the coder
BOARD = "coding-team:board"  # everyone's notes, as JSON in one key

db = redis.from_url(os.environ.get("REDIS_URL", "redis://localhost"), decode_responses=True)


def pin(note):
    """Add a note to the board. The transaction starts again if someone else gets there first."""

    def add(pipe):
        notes = json.loads(pipe.get(BOARD))
        pipe.multi()
        pipe.set(BOARD, json.dumps([*notes, note]))

    db.transaction(add, BOARD)
