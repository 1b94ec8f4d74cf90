"""A sender who copies a value of shared state into a message, while a third agent may change it."""

from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, get, new_state, put, tool

FAULTS = ("stale-copy", "huge-state")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    sender, changer, receiver = story.roles[:3]
    way = fault or case.either("reads-again", "changed-first", "changed-after", "other-key")
    key, old, new = case.either(
        (story.number_key, story.amount, story.amount - 730),
        (story.text_key, story.notes[0], story.notes[1]),
        (story.key, story.id, story.another_id()),
    )
    field = case.either(key, "value")
    goal = story.say("instructions")

    def send(state: Any) -> Any:
        message = agtrace.handoff(receiver, {field: get(state, key)}, original_goal=goal)
        return message.model_dump_json() if case.coin() else message

    def change(state: Any) -> None:
        if way in ("other-key", "huge-state"):
            put(state, story.other_text_key, story.prose(14_000 if fault else 3_000))
        else:
            get(state, key)
            put(state, key, new)

    def act(state: Any, message: Any) -> None:
        copy = agtrace.receive(message).payload[field]
        value = get(state, key) if way == "reads-again" else copy
        if case.coin():
            tool("submit")(value=value)
        else:
            put(state, "outcome", f"Went ahead with {value}")

    with case.trace(goal):
        state = new_state(case, {key: old, story.other_text_key: "", "outcome": ""})
        if way == "changed-first":
            cast(changer, change)(state)
        message = cast(sender, send)(state)
        if way not in ("changed-first", "changed-after"):
            cast(changer, change)(state)
        cast(receiver, act)(state, message)
        if way == "changed-after":
            cast(changer, change)(state)
    return {
        "stale-copy": error("stale-read", receiver, changer, others=[sender]),
        "huge-state": warning("bloat", changer),
    }.get(fault)
