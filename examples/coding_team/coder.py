"""Writes a patch for a task, and waits for the verdict on it.

With --fault, it leaves the ticket out of its message, and writes back the board that it read before
the tester's note.
"""

import json

from office import BOARD, FAULT, PATCHES, PATIENCE, TASKS, VERDICTS, db, pin

import agtrace


@agtrace.tool
def edit(file, problem):
    return f"--- {file}\n+ days = 29 if is_leap(year) else 28"


@agtrace.agent
def coder(task):
    notes = json.loads(db.get(BOARD))
    patch = {"diff": edit(task["file"], task["problem"])}
    db.xadd(PATCHES, patch if FAULT else {**patch, "ticket_id": task["ticket_id"]})
    _, verdict = db.blpop(VERDICTS, PATIENCE)
    note = f"coded: {task['file']}, {verdict}"
    if FAULT:
        db.set(BOARD, json.dumps([*notes, note]))
    else:
        pin(note)


_, task = db.blpop(TASKS, PATIENCE)
coder(json.loads(task))
