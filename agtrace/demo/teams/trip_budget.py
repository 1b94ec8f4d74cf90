"""An overwrite: two bookers spend from one budget at once, and one charge vanishes."""

import asyncio
from typing import Any

import agtrace


@agtrace.tool
async def book(item: str) -> int:
    seconds, price = {"flight": (0.02, 620), "hotel": (0.05, 450)}[item]
    await asyncio.sleep(seconds)
    return price


@agtrace.agent
async def flights(state: dict[str, Any]) -> None:
    budget = state["budget"]
    price = await book("flight")
    state["budget"] = budget - price


@agtrace.agent
async def hotels(state: dict[str, Any]) -> None:
    budget = state["budget"]
    price = await book("hotel")
    state["budget"] = budget - price


@agtrace.agent
async def planner(state: dict[str, Any]) -> str:
    await asyncio.gather(flights(state), hotels(state))
    return f"Booked. ${state['budget']} is left."


with agtrace.trace("trip-budget", goal="Book a flight and a hotel within the budget"):
    print(asyncio.run(planner(agtrace.shared({"budget": 1500}))))
