"""Two agents who add to one memory, as tasks, as threads or in turn, and a third who reads it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, get, new_state, pause, put, together, until_stuck

_RACES = ("lost-item", "lost-count", "blind-writes", "lost-in-threads")
FAULTS = (*_RACES, "list-replaced", "plain-replaced", "repeated", "other-run", "lock-order")
_HEALTHY = ("append", "locked", "own-keys", "equal-writes", "in-turn", "locked-threads", "plain")


def play(case: Case) -> Planted | None:
    story = case.story
    first, second, reader = story.roles[:3]
    way = case.fault or case.either(*_HEALTHY)
    if way in ("plain", "plain-replaced"):
        _on_a_plain_dict(case, first, second)
    elif way == "other-run":
        _over_two_runs(case, first, reader)
    else:
        with case.trace(story.say("instructions")):
            fields = {story.list_key: [], story.number_key: 0, story.text_key: "", "parts": {}}
            state = new_state(case, fields | {story.marker: "start"})
            if way in ("in-turn", "list-replaced", "repeated"):
                _in_turn(case, way, state, first, second)
            elif way.endswith("threads"):
                _in_threads(case, way, state, first, second)
            else:
                _as_tasks(case, way, state, first, second)
            cast(reader, lambda state: [get(state, key) for key in fields])(state)
    return {
        **dict.fromkeys((*_RACES, "list-replaced"), error("overwrite", first, second)),
        "plain-replaced": warning("overwrite", first, second),
        "repeated": warning("duplicate", second, others=[first]),
        "other-run": warning("leak", reader, others=[first]),
        "lock-order": error("deadlock", first, second),
    }.get(case.fault)


def _as_tasks(case: Case, way: str, state: Any, *names: str) -> None:
    story, locks = case.story, (asyncio.Lock(), asyncio.Lock())

    async def revise(key: str, change: Any) -> None:
        before = get(state, key)
        before = list(before) if isinstance(before, list) else before
        await pause(case.either(1, 2))
        put(state, key, before + change)

    async def work(state: Any, at: int) -> None:
        note = story.notes[at]
        put(state, story.marker, f"{names[at]} working")
        if way == "lost-item":
            await revise(story.list_key, [note])
        elif way == "lost-count":
            await revise(story.number_key, case.either(1, 1, 5))
        elif way == "locked":
            async with locks[0]:
                await revise(*case.either((story.list_key, [note]), (story.number_key, 1)))
        elif way == "lock-order":
            async with locks[at]:
                await pause()
                async with locks[1 - at]:
                    await revise(story.number_key, 1)
        await pause(case.either(0, 1, 2))
        if way == "append":
            get(state, story.list_key).append(note)
        elif way == "own-keys":
            get(state, "parts")[names[at]] = note
        elif way in ("blind-writes", "equal-writes"):
            put(state, story.text_key, note if way == "blind-writes" else story.notes[0])

    run = until_stuck if way == "lock-order" else together
    run(*(cast(name, work)(state, at) for at, name in enumerate(names)))


def _in_threads(case: Case, way: str, state: Any, *names: str) -> None:
    key, lock, both_have_read = case.story.list_key, threading.Lock(), threading.Barrier(2)

    def work(state: Any, note: str) -> None:
        if way == "locked-threads":
            with lock:
                put(state, key, [*get(state, key), note])
        else:
            before = list(get(state, key))
            both_have_read.wait()
            put(state, key, [*before, note])

    with ThreadPoolExecutor(2) as pool:
        notes = zip(names, case.story.notes, strict=False)
        for job in [pool.submit(cast(name, work), state, note) for name, note in notes]:
            job.result()


def _in_turn(case: Case, way: str, state: Any, first: str, second: str) -> None:
    key, notes = case.story.list_key, case.story.notes

    def add(state: Any) -> None:
        if way == "list-replaced":
            put(state, key, notes[3:5])
        elif way == "repeated":
            get(state, key).extend([*get(state, key), notes[3]])
        else:  # having read them, it may drop some
            put(state, key, [*get(state, key)[case.either(0, 1) :], notes[3]])

    cast(first, lambda state: put(state, key, notes[:3]))(state)
    cast(second, add)(state)


def _on_a_plain_dict(case: Case, first: str, second: str) -> None:
    """Reads are inferred from the code here, so its key is spelled out."""
    notes = case.story.notes

    def gather(state: dict[str, Any]) -> None:
        state["items"] = notes[:3]

    def extend(state: dict[str, Any]) -> None:
        state["items"] = state["items"][1:] + notes[3:5]

    def replace(state: dict[str, Any]) -> None:
        state["items"] = notes[3:5]

    with case.trace(case.story.say("instructions")):
        state: dict[str, Any] = {"items": []}
        cast(first, gather)(state)
        cast(second, replace if case.fault else extend)(state)


def _over_two_runs(case: Case, writer: str, reader: str) -> None:
    key = case.story.list_key
    defaults: dict[str, list[str]] = {key: []}
    with case.trace():
        state = agtrace.shared(dict(defaults))
        cast(writer, lambda state: state[key].append(case.story.notes[0]))(state)
    with case.trace():
        state = agtrace.shared(dict(defaults))  # a shallow copy, which has the same list
        cast(reader, lambda state: " ".join(state[key]))(state)
