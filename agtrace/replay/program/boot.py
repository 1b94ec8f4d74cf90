"""What a launched Python does before the program's first line."""

import os

import agtrace.adapters  # noqa: F401  (hooks itself in when tracing starts)
from agtrace.tracer import launch, process


def boot() -> None:
    launch.mark(launch.STARTED)
    if os.environ.get(launch.REPLAY_VARIABLE):
        from agtrace.replay.program.session import prepare

        prepare()
    elif not launch.is_disabled():
        process.start()
