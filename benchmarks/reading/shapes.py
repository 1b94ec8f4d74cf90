"""Small programs that each grow in one way, and in no other.

Usage: python -m benchmarks.reading.shapes SHAPE SIZE [SEED]
"""

import asyncio
import sys
from typing import Any

import agtrace

from . import desk


@agtrace.tool
def look_up(part: int) -> dict[str, Any]:
    return {"part": part, "stock": desk.world.randrange(1000)}


def events(size: int) -> None:
    asyncio.run(desk.work(1, size))


def runs(size: int) -> None:
    asyncio.run(desk.work(size, 1))


def steps(size: int) -> None:
    """Three agents take turns on a few keys, with small values and no prose."""

    def step(state: Any, mine: str, theirs: str, number: int) -> None:
        state[mine] = {**look_up(number), "after": state[theirs]["stock"]}

    names = ["buyer", "packer", "shipper"]
    team = [agtrace.agent(name=name)(step) for name in names]
    with agtrace.trace("steps", goal="Restock the shelves."):
        state = agtrace.shared({name: {"stock": 0} for name in names})
        for number in range(size):
            team[number % 3](state, names[number % 3], names[number % 3 - 1], number)


def agents(size: int) -> None:
    """Each agent has a name of its own, and all work at once for one lead."""

    async def work(state: Any, number: int) -> str:
        found = look_up(number)
        await asyncio.sleep(0)
        state["found"][f"part {number}"] = {**found, "for": state["buyer"]}
        return desk.prose(1)

    async def lead(state: Any) -> int:
        team = (agtrace.agent(name=f"worker {n}")(work)(state, n) for n in range(size))
        return len(await asyncio.gather(*team))

    with agtrace.trace("agents", goal="Count the stock."):
        asyncio.run(agtrace.agent(lead)(agtrace.shared({"buyer": "Acme", "found": {}})))


def keys(size: int) -> None:
    """Two agents fill a state with ever more keys, each from the one before."""

    def fill(state: Any, number: int) -> None:
        state[f"key {number}"] = state.get(f"key {number - 1}", 0) + look_up(number)["stock"]

    team = [agtrace.agent(name=name)(fill) for name in ("odd", "even")]
    with agtrace.trace("keys", goal="Keep a running total."):
        state = agtrace.shared({})
        for number in range(size):
            team[number % 2](state, number)


def turns(size: int) -> None:
    """Three agents share one conversation, and each sends all of it to a model."""

    def speak(state: Any, number: int) -> None:
        question = {"role": "user", "content": f"What about ORD-{1000 + number}?\n{desk.prose(2)}"}
        answer = desk.complete([*state["messages"], question])
        state["messages"].extend([question, {"role": "assistant", "content": answer}])

    team = [agtrace.agent(name=name)(speak) for name in ("host", "guest", "critic")]
    with agtrace.trace("turns", goal="Talk the orders through."):
        state = agtrace.shared({"messages": []})
        for number in range(size):
            team[number % 3](state, number)


def lines(size: int) -> None:
    """Three agents add to one text, whose every version is read and written whole."""

    def note(state: Any, number: int) -> None:
        state["log"] += f"ORD-{1000 + number}: {desk.prose(6)}\n"

    team = [agtrace.agent(name=name)(note) for name in ("early", "day", "night")]
    with agtrace.trace("lines", goal="Keep the log."):
        state = agtrace.shared({"log": ""})
        for number in range(size):
            team[number % 3](state, number)


SHAPES = {shape.__name__: shape for shape in (events, runs, steps, agents, keys, turns, lines)}

if __name__ == "__main__":
    seed = sys.argv[3] if sys.argv[3:] else "0"
    desk.chance.seed(seed)
    desk.world.seed(f"world {seed}")
    SHAPES[sys.argv[1]](int(sys.argv[2]))
