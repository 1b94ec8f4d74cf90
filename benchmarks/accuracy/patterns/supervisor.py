"""A supervisor that sends out tasks at once, and has an aggregator merge the results."""

import asyncio
from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, pause, tool

FAULTS = ("unanswered", "failed", "same-call", "records-differ", "prose-differs")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    boss, merger, *workers = story.roles[: case.either(4, 5, 6)]
    topics = dict(zip(workers, story.some("topics", len(workers)), strict=True))
    odd, other = case.chance.sample(workers, 2)
    twist = fault or case.either(None, "retried", "cancelled", "agree", "other-entity")
    (entity, second_entity), unit = story.some("entities", 2), story.pick("units")
    as_record = twist == "records-differ" or (not fault and case.coin())
    goal = story.request if case.coin() else None  # a subtask may go without it
    failures = {odd} if twist in ("failed", "retried") else set()

    def measurement(name: str) -> Any:
        number = 800 if name == odd and twist != "agree" else 500
        about = second_entity if name == odd and twist == "other-entity" else entity
        if as_record:
            return {"company": about, unit: number}
        return story.say("measurements", entity=about, number=number, unit=unit)

    def worker(name: str) -> Any:
        async def work(task: Any) -> Any:
            slow = name == odd and twist in ("unanswered", "cancelled")
            await pause(40 if slow else case.either(0, 1, 2))
            if name in failures:
                failures.remove(name)
                raise TimeoutError("no reply")
            topic = topics[other] if name == odd and twist == "same-call" else task.payload["topic"]
            result = story.notes[workers.index(name)]
            tool("look_up", result)(topic=topic, reference=story.id)
            measuring = twist in ("records-differ", "prose-differs", "agree", "other-entity")
            if measuring and name in (odd, other):
                result = measurement(name)
            return agtrace.handoff(boss, result, type="result", task_id=task.task_id)

        return cast(name, work)

    def send(name: str) -> asyncio.Task[Any]:
        payload = {"topic": topics[name], story.key: story.id}
        if name == other:  # the work is split, so that each fact reaches someone
            payload |= story.record()
        instructions = f"{story.say('instructions')} Look into {topics[name]}."
        task = agtrace.handoff(
            name, payload, task_id=topics[name], instructions=instructions, original_goal=goal
        )
        return asyncio.create_task(worker(name)(task))

    def merge(results: list[Any]) -> str:
        return " ".join(map(str, results))

    async def supervise(request: str) -> str:
        tasks = {name: send(name) for name in workers}
        if twist in ("unanswered", "cancelled"):
            straggler = tasks.pop(odd)
            if twist == "cancelled":
                await pause()
                straggler.cancel()
        replies = await asyncio.gather(*tasks.values(), return_exceptions=True)
        if twist == "retried":
            replies.append(await send(odd))
        results = [agtrace.receive(r).payload for r in replies if not isinstance(r, Exception)]
        return cast(merger, merge)(results) if case.coin() else merge(results)

    with case.trace(story.request):
        asyncio.run(cast(boss, supervise)(story.request))
    return {
        "unanswered": error("incomplete-join", boss, odd, others=[merger]),
        "failed": error("incomplete-join", boss, odd, others=[merger]),
        "same-call": warning("duplicate", odd, other),
        "records-differ": warning("unresolved-conflict", odd, other),
        "prose-differs": warning("unresolved-conflict", odd, other),
    }.get(fault)
