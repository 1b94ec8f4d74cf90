"""Agents that share state and also send each other messages.

With --fault, the buyer uses the budget that was copied into its message, which finance has cut
since.
"""

import sys

import agtrace

FAULT = "--fault" in sys.argv
GOAL = "Book a venue for the summer party."


@agtrace.tool
def book(spend):
    return f"Booked a venue for {spend} dollars."


@agtrace.agent
def planner(state):
    return agtrace.handoff("buyer", {"budget": state["budget"]}, original_goal=GOAL)


@agtrace.agent
def finance(state):
    state["budget"] -= 1500


@agtrace.agent
def buyer(state, message):
    return book(message.payload["budget"] if FAULT else state["budget"])


with agtrace.trace("state_and_messages", goal=GOAL):
    state = agtrace.shared({"budget": 4000})
    message = planner(state)
    finance(state)
    print(buyer(state, message))
