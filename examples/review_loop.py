"""A writer and a reviewer, who go round until the draft is approved.

With --fault, the writer ignores the feedback, and the two repeat themselves up to the cap.
"""

import sys

import agtrace

FAULT = "--fault" in sys.argv
GOAL = "Announce the new offline mode."
ROUNDS = 5
POINTS = {
    "benefit": "You can now keep working on the train.",
    "setting": "Turn it on under Preferences.",
}


@agtrace.agent
def writer(state, feedback):
    if feedback and not FAULT:
        state["draft"] += " " + POINTS[feedback.payload["missing"]]
    return agtrace.handoff("reviewer", {"draft": state["draft"]}, original_goal=GOAL)


@agtrace.agent
def reviewer(message, last_round):
    missing = [point for point, text in POINTS.items() if text not in message.payload["draft"]]
    if last_round or not missing:
        return None
    advice = f"Add the {missing[0]} to the announcement."
    return agtrace.handoff("writer", {"missing": missing[0]}, type="feedback", instructions=advice)


with agtrace.trace("review_loop", goal=GOAL):
    state = agtrace.shared({"draft": "Offline mode is here."})
    feedback = None
    for number in range(1, ROUNDS + 1):
        feedback = reviewer(writer(state, feedback), last_round=number == ROUNDS)
        if not feedback:
            break
    print(state["draft"])
