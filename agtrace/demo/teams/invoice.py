"""A stale read: billing works from an exchange rate that treasury replaces meanwhile."""

import asyncio
from typing import Any

import agtrace


@agtrace.tool
async def fetch_rate(pair: str) -> float:
    await asyncio.sleep(0.02)
    return 1.18


@agtrace.tool
async def look_up_order(customer: str) -> int:
    await asyncio.sleep(0.06)
    return 2000


@agtrace.agent
async def treasury(state: dict[str, Any]) -> None:
    state["fx_rate"] = await fetch_rate("EUR/USD")


@agtrace.agent
async def billing(state: dict[str, Any]) -> None:
    rate = state["fx_rate"]
    euros = await look_up_order(state["customer"])
    state["invoice"] = f"USD {euros * rate:.2f}"


@agtrace.trace("invoice", goal="Bill the order in dollars at today's rate")
async def main() -> None:
    state = agtrace.shared({"customer": "Brightloom", "fx_rate": 1.05, "invoice": ""})
    await asyncio.gather(billing(state), treasury(state))
    print(state["invoice"])


asyncio.run(main())
