"""The program of the stored runs beside it. Changing it would make them diverge."""

import asyncio
import dataclasses
import datetime
import os
import uuid

import agtrace


@dataclasses.dataclass
class Quote:
    price: int
    valid: tuple


@agtrace.tool
async def quote(item, password):
    await asyncio.sleep({"flight": 0.01, "hotel": 0.05}[item])
    return Quote(os.urandom(1)[0], (datetime.date(2030, 1, 2), b"\xff", 2**70, "terms " * 2000))


@agtrace.agent
async def buyer(state, item):
    budget = state["budget"]
    offer = await quote(item, password="open-s3same")
    state["budget"] = budget - offer.price - len(item)
    return agtrace.handoff("user", {"booking": uuid.uuid4()})


async def main():
    state = agtrace.shared({"budget": 1000})
    await asyncio.gather(buyer(state, "flight"), buyer(state, "hotel"))


asyncio.run(main())
