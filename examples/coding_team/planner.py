"""Turns a request into a task."""

import json
import re

from office import TASKS, db, pin

import agtrace


@agtrace.agent
def planner(request):
    ticket, problem = re.fullmatch(r"Fix (\S+): (.*)", request).groups()
    pin(f"planned: {problem}")
    db.rpush(TASKS, json.dumps({"ticket_id": ticket, "problem": problem, "file": "dates.py"}))


planner("Fix BUG-4821: parse_date rejects leap days")
