"""A publisher and its subscribers, on a bus that delivers at least once."""

import asyncio
from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, together, tool

FAULTS = ("handled-twice", "no-subscriber")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    publisher, *subscribers = story.roles[: case.either(2, 3, 4)]
    unlucky = case.either(*subscribers)
    twist = fault or case.either(None, "ignored", "retried")
    topic, other_topic = story.some("topics", 2)
    ids = [story.id, story.another_id()][: case.either(1, 2)]
    inboxes: dict[str, asyncio.Queue[Any]] = {name: asyncio.Queue() for name in subscribers}

    async def publish(request: str) -> None:
        for identity in ids:
            payload = story.record() | {story.key: identity}
            wire = agtrace.handoff(f"topic:{topic}", payload, original_goal=request)
            again = [unlucky] if twist in ("handled-twice", "ignored", "retried") else []
            for name in subscribers + (again if identity == story.id else []):
                await inboxes[name].put(wire.model_dump_json())
        if twist == "no-subscriber":
            agtrace.handoff(f"topic:{other_topic}", story.notes[0], original_goal=request)
        for inbox in inboxes.values():
            await inbox.put(None)

    def subscriber(name: str) -> Any:
        outages = [ConnectionError("down")] if twist == "retried" and name == unlucky else []
        handled = set()

        def effect(reference: str) -> str:
            if outages:
                raise outages.pop()
            return "ok"

        def handle(wire: str) -> None:
            message = agtrace.receive(wire)
            if message.id not in handled or twist == "handled-twice":
                try:
                    agtrace.tool(name=f"apply_{name}")(effect)(message.payload[story.key])
                except ConnectionError:
                    return
                tool(f"log_{name}")(reference=message.payload[story.key])
                handled.add(message.id)

        one_long_act = case.coin()

        async def listen() -> None:
            while wire := await inboxes[name].get():
                (handle if one_long_act else cast(name, handle))(wire)

        return cast(name, listen)() if one_long_act else listen()

    with case.trace(story.request):
        together(*map(subscriber, subscribers), cast(publisher, publish)(story.request))
    return {
        "handled-twice": error("duplicate", unlucky, others=[publisher]),
        "no-subscriber": warning("dead-letter", publisher, others=[f"topic:{other_topic}"]),
    }.get(fault)
