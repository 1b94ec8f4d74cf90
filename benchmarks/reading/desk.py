"""A refund desk of five agents, for a realistic mix of events. No two tickets share their text.

Each ticket has handoffs, tasks side by side, tool and model calls, shared state and claims. In one
of a hundred, an agent replaces notes that nobody has read.
"""

import asyncio
import datetime
import json
from random import Random
from typing import Any

import httpcore
import httpx

import agtrace

_WORDS = """the customer says that a parcel arrived late and its box was damaged on one side so they
    would like their money back or another item from our northern depot where stock is low after
    spring sales while photos show scratches near the handle which support has seen before with
    this supplier who confirmed a defect in packaging but policy allows refunds without a manager
    for loyal members whose address matches records and fraud screening raised nothing unusual
    about payment history delivery courier warranty receipt colour size loose cable""".split()  # noqa: SIM905
chance, world = Random(), Random()
"""What tools and models draw is apart from the program's own, since a replay runs neither."""


def prose(sentences: int, source: Random = chance) -> str:
    said = (" ".join(source.choices(_WORDS, k=source.randint(7, 15))) for _ in range(sentences))
    return " ".join(f"{sentence.capitalize()}." for sentence in said)


class _Model:
    """Stands in for httpx's connections. It repeats the first line of a question, and goes on."""

    def handle_request(self, request: httpcore.Request) -> httpcore.Response:
        question = json.loads(b"".join(request.stream))["messages"][-1]["content"]
        reply = {"role": "assistant", "content": f"{question.splitlines()[0]} {prose(2, world)}"}
        body = {
            "id": f"chatcmpl-{world.getrandbits(96):024x}",
            "choices": [{"index": 0, "message": reply, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(question) // 4, "completion_tokens": 40},
        }
        headers = {"content-type": "application/json"}
        return httpcore.Response(200, headers=headers, content=json.dumps(body).encode())


_transport = httpx.HTTPTransport()
_transport._pool = _Model()
_client = httpx.Client(transport=_transport, trust_env=False)


def ask(briefing: str, question: str) -> str:
    return complete(
        [{"role": "system", "content": briefing}, {"role": "user", "content": question}]
    )


def complete(messages: list[dict[str, str]]) -> str:
    body = {"model": "gpt-4o-mini", "messages": messages}
    reply = _client.post("http://127.0.0.1/v1/chat/completions", json=body)
    return reply.json()["choices"][0]["message"]["content"]


@agtrace.tool
def find_order(order_id: str) -> dict[str, Any]:
    day = datetime.date(2031, 1, 1) + datetime.timedelta(world.randrange(365))
    total = world.randrange(500, 90_000) / 100
    return {"order_id": order_id, "total": total, "placed": str(day), "remark": prose(1, world)}


@agtrace.tool
def search_policy(query: str) -> list[str]:
    return [prose(1, world), prose(1, world)]


@agtrace.tool
def refund(order_id: str, amount: float) -> dict[str, Any]:
    return {"order_id": order_id, "refunded": amount, "status": "ok"}


@agtrace.agent
async def researcher(state: Any, task: Any) -> Any:
    order = find_order(task.payload["order_id"])
    await asyncio.sleep(0)
    state["order"] = order
    agtrace.claim(f"total of {order['order_id']}", order["total"])
    return agtrace.handoff("desk", order, type="result", task_id=task.task_id)


@agtrace.agent
async def counsel(state: Any, task: Any) -> Any:
    rules = search_policy(task.payload["complaint"])
    await asyncio.sleep(0)
    state["notes"] = rules
    return agtrace.handoff("desk", {"rules": rules}, type="result", task_id=task.task_id)


@agtrace.agent
def cashier(state: Any, careless: bool) -> None:
    order = state["order"]
    if careless:
        state["notes"] = [prose(1)]
    refund(order["order_id"], order["total"])
    state["refunds"] += 1


@agtrace.agent
def writer(state: Any, request: str) -> str:
    question = "\n".join([request, *state["notes"]])
    return ask(f"Write to the customer. {state['tone']}", question)


@agtrace.agent
async def desk(state: Any, order_id: str, request: str) -> str:
    state["status"] = "working"
    summary = ask("Sum up the ticket for the team.", request)
    agtrace.decide("refund", reason=prose(1))
    tasks = [
        agtrace.handoff(to, payload, task_id=f"{order_id}/{to}", instructions=instructions)
        for to, payload, instructions in (
            ("researcher", {"order_id": order_id}, "Find the order."),
            ("counsel", {"order_id": order_id, "complaint": summary}, "Find the rules."),
        )
    ]
    for reply in await asyncio.gather(researcher(state, tasks[0]), counsel(state, tasks[1])):
        agtrace.receive(reply)
    cashier(state, chance.random() < 0.01)
    letter = writer(state, request)
    state["status"] = "idle"
    return letter


async def work(runs: int, tickets: int) -> None:
    for run in range(runs):
        with agtrace.trace("refund desk", goal="Settle the tickets in the queue."):
            start = {"tone": "Stay friendly.", "status": "idle", "refunds": 0, "notes": []}
            state = agtrace.shared(start)
            for ticket in range(tickets):
                order_id = f"ORD-{100_001 + run * tickets + ticket}"
                await desk(state, order_id, f"Please refund order {order_id}.\n{prose(2)}")
