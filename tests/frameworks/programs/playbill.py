"""Plays a program's scenarios: all of them or those named, and with `--apart` each as a run."""

import asyncio
import inspect
import sys
from contextlib import nullcontext


def touch_the_world(what):
    """Leave a mark that shows whether a tool's body ran."""
    with open("tools.log", "a") as log:
        print(what, file=log)


def play(*scenarios):
    named = [word for word in sys.argv[1:] if word != "--apart"]
    asyncio.set_event_loop(loop := asyncio.new_event_loop())  # clients keep their connections
    for scenario in scenarios:
        if scenario.__name__ in named or not named:
            with _traced(scenario.__name__) if "--apart" in sys.argv else nullcontext():
                outcome = scenario()
                outcome = (
                    loop.run_until_complete(outcome) if inspect.iscoroutine(outcome) else outcome
                )
            print(f"{scenario.__name__}: {outcome}")


def _traced(name):
    import agtrace  # only now, with the framework imported and the agents built

    return agtrace.trace(name)
