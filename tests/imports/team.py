"""A small team with most kinds of event, and one lost update."""

import asyncio
import datetime

import agtrace

NOTES = [f"note {number} " * 60 for number in range(30)]


@agtrace.tool
def look_up(city, api_key):
    return {"city": city, "day": datetime.date(2030, 1, 2), "notes": NOTES, "id": 2**70}


@agtrace.tool
def book():
    raise LookupError("no seats")


async def add(state, city):
    stops = list(state["stops"])
    await asyncio.sleep(0)
    state["stops"] = [*stops, look_up(city, "hunter2-hunter2")["city"]]
    agtrace.claim("currency", "NOK")


@agtrace.agent
async def lead(state, task):
    north, south = agtrace.agent(name="north")(add), agtrace.agent(name="south")(add)
    await asyncio.gather(north(state, "Tromsø"), south(state, "Arendal"))
    agtrace.decide("book", "both are back")
    agtrace.receive(agtrace.handoff("user", {"stops": 2}, instructions="Confirm."))
    try:
        book()
    except LookupError:
        return "Sold out."


if __name__ == "__main__":
    with agtrace.trace("trip", goal="Plan a trip"):
        print(asyncio.run(lead(agtrace.shared({"stops": []}), "Plan a trip")))
