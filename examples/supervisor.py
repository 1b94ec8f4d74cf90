"""A supervisor that sends tasks to workers, and has an aggregator merge their results.

One worker fails at first, and is asked again. With --fault, its failure is filtered out instead,
and the report lacks a section.
"""

import asyncio
import sys

import agtrace

FAULT = "--fault" in sys.argv
GOAL = "Write a briefing on electric ferries."
NOTES = {"market": "Demand is growing in fjord regions.", "risks": "Harbours lack chargers."}
outages = {"risks"}


@agtrace.tool
async def search(topic):
    if topic in outages:
        outages.remove(topic)
        raise TimeoutError("The search took too long.")
    return NOTES[topic]


async def research(task):
    note = await search(task.payload["topic"])
    return agtrace.handoff("supervisor", note, type="result", task_id=task.task_id)


WORKERS = {topic: agtrace.agent(name=f"{topic}_analyst")(research) for topic in NOTES}


async def delegate(topic):
    task = agtrace.handoff(f"{topic}_analyst", {"topic": topic}, task_id=topic, original_goal=GOAL)
    return await WORKERS[topic](task)


@agtrace.agent
def aggregator(notes):
    return " ".join(notes)


@agtrace.agent
async def supervisor(goal):
    replies = await asyncio.gather(*map(delegate, WORKERS), return_exceptions=True)
    notes = []
    for topic, reply in zip(WORKERS, replies, strict=True):
        if not isinstance(reply, Exception):
            notes.append(agtrace.receive(reply).payload)
        elif not FAULT:
            notes.append(agtrace.receive(await delegate(topic)).payload)
    return aggregator(notes)


with agtrace.trace("supervisor", goal=GOAL):
    print(asyncio.run(supervisor(GOAL)))
