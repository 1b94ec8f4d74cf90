"""A router that picks one specialist, and puts the job in its inbox."""

from collections import defaultdict
from queue import Queue
from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, tool

FAULTS = ("no-goal", "wrong-inbox", "too-late", "no-such-agent")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    router, absent, *desks = story.roles[: case.either(4, 5)]
    chosen = case.either(*desks)
    inboxes: dict[str, Queue[Any]] = defaultdict(Queue)
    wire = case.either(lambda m: m, lambda m: m.model_dump(), lambda m: m.model_dump_json())

    def route(request: str) -> None:
        to = absent if fault == "no-such-agent" else chosen
        agtrace.decide(to, reason=story.notes[0])
        briefing = case.either(
            {"original_goal": request}, {"instructions": story.say("instructions")}
        )
        message = agtrace.handoff(to, story.record(), **{} if fault == "no-goal" else briefing)
        inboxes[absent if fault == "wrong-inbox" else to].put(wire(message))

    def desk(name: str) -> Any:
        def serve() -> None:
            while not inboxes[name].empty():
                job = agtrace.receive(inboxes[name].get()).payload
                tool("open_file")(**{story.key: job[story.key]})
                agtrace.handoff("user", story.say("answers"), type="result")

        return cast(name, serve)

    steps = [lambda: cast(router, route)(story.request), *map(desk, desks)]
    with case.trace(story.request):
        for step in reversed(steps) if fault == "too-late" else steps:
            step()
    return {
        "no-goal": error("dropped-context", router, chosen),
        "wrong-inbox": error("dead-letter", router, chosen),
        "too-late": error("dead-letter", router, chosen),
        "no-such-agent": warning("dead-letter", router, others=[absent]),
    }.get(fault)
