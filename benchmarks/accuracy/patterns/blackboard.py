"""A controller that starts specialists, of whom one needs what another puts on the board."""

import asyncio
import json
from typing import Any

from pydantic import create_model

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, get, new_state, pause, put, tool

_EARLY = ("started-early", "changed-meanwhile", "whole-board")
FAULTS = (*_EARLY, "read-outside", "write-outside", "state-model")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    controller, source, user, bystander = story.roles[:4]
    needed, result, aside = story.number_key, story.text_key, story.other_text_key
    way = fault or case.either("in-order", "in-order", "polling", "reads-again")
    contracts = fault in ("read-outside", "write-outside") or (not fault and case.coin())
    start = 100 if way in ("changed-meanwhile", "reads-again", "whole-board") else None
    values = {needed: start, result: "", aside: "", "private": story.notes[5]}

    async def provide(board: Any) -> None:
        await pause(2)
        put(board, needed, story.notes[1] if fault == "state-model" else story.amount)

    async def use(board: Any) -> None:
        seen = json.dumps(board) if way == "whole-board" else get(board, needed)
        while way == "polling" and seen is None:
            await pause()
            seen = get(board, needed)
        if way in ("changed-meanwhile", "reads-again", "whole-board"):
            await pause(6)
        if way == "reads-again":
            seen = get(board, needed)
        if way == "read-outside":
            get(board, "private")
        if way == "write-outside":
            put(board, "private", story.notes[6])
        if case.coin():
            tool("submit")(figure=seen)
        put(board, result, story.notes[0])

    async def note(board: Any) -> None:
        await pause(case.either(0, 3))
        put(board, aside, story.notes[2])

    async def control(board: Any) -> None:
        limits = {"reads": [needed], "writes": [result]} if contracts else {}
        specialists = {
            source: cast(source, provide),
            bystander: cast(bystander, note),
            user: cast(user, use, **limits),
        }
        at_once = way in (*_EARLY, "polling", "reads-again")
        for names in [list(specialists)] if at_once else [[source, bystander], [user]]:
            agtrace.decide(names)
            await asyncio.gather(*(specialists[name](board) for name in names))

    declared = {}
    if fault == "state-model" or (not fault and case.coin()):
        declared["schema"] = create_model("Schema", **{needed: (int | None, None)})
    with case.trace(story.say("instructions")):
        whole = way == "whole-board"
        board = agtrace.shared(values) if whole else new_state(case, values, **declared)
        asyncio.run(cast(controller, control)(board) if case.coin() else control(board))
    return {
        "started-early": error("stale-read", user, source),
        "changed-meanwhile": error("stale-read", user, source),
        "whole-board": warning("stale-read", user, others=[source, bystander]),
        "read-outside": error("forbidden-access", user),
        "write-outside": error("forbidden-access", user),
        "state-model": error("schema", source),
    }.get(fault)
