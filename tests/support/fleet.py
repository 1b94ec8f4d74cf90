"""A shop that fills orders, one run each, on one host or on two.

Usage: python fleet.py whole FIRST COUNT
       python fleet.py front FIRST COUNT | python fleet.py back

Every tenth run loses an update, and every twenty-fifth drops the order's id on its way to the back.
"""

import asyncio
import random
import sys

import agtrace

GOODS = ("lamp", "kettle", "desk", "tent", "monitor", "jacket", "drill", "bicycle", "printer")
TOWNS = ("Leeds", "Lyon", "Porto", "Graz", "Turku", "Ghent", "Brno", "Cork", "Bergen", "Split")


@agtrace.tool
async def quote(what, seed):
    await asyncio.sleep(0)
    chance = random.Random(f"{what} {seed}")
    offers = [{"from": town, "days": chance.randint(1, 9)} for town in chance.sample(TOWNS, 4)]
    return {"price": chance.randint(5, 400), "offers": offers}


@agtrace.agent
def intake(order, forgetful):
    payload = {name: value for name, value in order.items() if name != "order_id" or not forgetful}
    return agtrace.handoff("packer", payload, instructions="Pack and ship this order.")


async def charge(state, what, seed, careless):
    before = state["total"]
    price = (await quote(what, seed))["price"]
    state["total"] = (before if careless else state["total"]) + price
    state["lines"].append({"for": what, "price": price})


@agtrace.agent(requires=["order_id"])
def packer(message, state):
    return f"Shipped {message.payload['item']} to {message.payload['town']} for {state['total']}."


CHARGERS = {what: agtrace.agent(name=what)(charge) for what in ("goods", "freight")}


def take(number):
    chance = random.Random(number)
    order = {"order_id": f"A-{number:07}", "number": number}
    order |= {"item": chance.choice(GOODS), "town": chance.choice(TOWNS)}
    return intake(order, forgetful=number % 25 == 1)


async def fill(number, message):
    state, careless = agtrace.shared({"total": 0, "lines": []}), number % 10 == 0
    await asyncio.gather(
        *(agent(state, what, number, careless) for what, agent in CHARGERS.items())
    )
    packer(message, state)


async def serve(role, first=0, count=0):
    for number in range(int(first), int(first) + int(count)):
        async with agtrace.trace(f"order-{number % 3}", goal="Fill one order"):
            if role == "whole":
                await fill(number, take(number))
            else:
                print(number, take(number).model_dump_json())
    for line in sys.stdin if role == "back" else ():
        number, _, message = line.partition(" ")
        async with agtrace.trace("back"):
            await fill(int(number), agtrace.Handoff.model_validate_json(message))


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
