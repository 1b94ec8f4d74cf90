"""Runs a small program in the test's own process, and returns what the audit makes of it."""

import asyncio
import inspect
import threading

import agtrace
from agtrace.events import FORMAT, Opened
from agtrace.recording import Recording, RunInfo

CONTEXT_KINDS = ("dropped-context", "unresolved-conflict", "loop", "bloat")


def judge(program, *arguments):
    """Return the findings about state and messages in one traced call of a function."""
    with agtrace.trace(program.__name__) as run:
        result = program(*arguments)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    return [finding for finding in agtrace.load(run).findings if finding.kind not in CONTEXT_KINDS]


def verdicts(program, *arguments):
    return [(each.severity, each.kind, each.subject) for each in judge(program, *arguments)]


def recording_of(events, joins=None):
    info = RunInfo(Opened(format=FORMAT, name="run", time=0), None, "ok", len(events))
    return Recording(info, events, joins=joins or {})


async def together(*coroutines):
    return await asyncio.gather(*coroutines)


async def pause(turns=1):
    """Let the other tasks run, for a number of turns of the loop and not for a time."""
    for _ in range(turns):
        await asyncio.sleep(0)


def in_threads(*jobs):
    threads = [threading.Thread(target=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
