"""Tests a patch and merges it, and then takes over whatever another tester left unfinished.

With --fault, it forgets to acknowledge the patch, and so merges it again.
"""

from office import FAULT, PATCHES, PATIENCE, VERDICTS, db, pin

import agtrace


@agtrace.tool
def run_tests(diff):
    return "passed" if "is_leap" in diff else "failed"


@agtrace.tool
def merge(diff, ticket_id):
    return f"Merged, closing {ticket_id}."


@agtrace.agent
def tester(patch):
    verdict = run_tests(patch["diff"])
    pin(f"tested: {verdict}")
    if verdict == "passed":
        merge(patch["diff"], patch.get("ticket_id"))
    return verdict


[(_, [(entry, patch)])] = db.xreadgroup("testers", "one", {PATCHES: ">"}, 1, PATIENCE * 1000)
db.rpush(VERDICTS, tester(patch))
if not FAULT:
    db.xack(PATCHES, "testers", entry)

for entry, patch in db.xautoclaim(PATCHES, "testers", "one", min_idle_time=0)[1]:
    tester(patch)
    db.xack(PATCHES, "testers", entry)
