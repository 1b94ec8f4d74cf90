"""A router that picks a specialist, and puts the request in that specialist's inbox.

With --fault, it uses the wrong inbox, and the request never reaches the agent that it is for.
"""

import sys

import agtrace

FAULT = "--fault" in sys.argv
REQUEST = "Why was I charged twice on invoice INV-7731?"
inboxes = {"billing": [], "technical": [], "general": []}


@agtrace.agent
def router(request):
    desk = "billing" if "invoice" in request else "technical"
    agtrace.decide(desk, reason="by the words of the request")
    message = agtrace.handoff(desk, {"question": request}, original_goal=request)
    inboxes["general" if FAULT else desk].append(message)


@agtrace.agent
def billing():
    questions = [agtrace.receive(message).payload["question"] for message in inboxes["billing"]]
    return [f"{question} One charge was only a hold, and it lapses." for question in questions]


@agtrace.agent
def technical():
    questions = [agtrace.receive(message).payload["question"] for message in inboxes["technical"]]
    return [f"{question} Restart the device." for question in questions]


with agtrace.trace("router", goal=REQUEST):
    router(REQUEST)
    print(billing() + technical())
