"""Researchers who work at the same time, and add to one memory.

With --fault, each reads the notes before its search and writes them back after it, so that one
note is lost.
"""

import asyncio
import sys

import agtrace

FAULT = "--fault" in sys.argv
SOURCES = {"archive": "The bridge opened to trams.", "survey": "Its deck is cast iron."}


@agtrace.tool
async def search(source):
    await asyncio.sleep(0.01)
    return SOURCES[source]


async def research(memory, source):
    if FAULT:
        notes = list(memory["notes"])
        memory["notes"] = [*notes, await search(source)]
    else:
        note = await search(source)
        memory["notes"].append(note)


historian = agtrace.agent(name="historian")(research)
engineer = agtrace.agent(name="engineer")(research)


@agtrace.agent(reads=["notes"], writes=["summary"])
def editor(memory):
    memory["summary"] = " ".join(memory["notes"])


@agtrace.trace("shared_memory", goal="Describe the old bridge.")
async def main():
    memory = agtrace.shared({"notes": [], "summary": ""})
    await asyncio.gather(historian(memory, "archive"), engineer(memory, "survey"))
    editor(memory)
    print(memory["summary"])


asyncio.run(main())
