"""uvloop, whose loop class is written in Python around a compiled one."""

from typing import Any

from agtrace.adapters.runtime import loops, tasks


def install(uvloop: Any) -> None:
    tasks.follow_tasks_of(uvloop.Loop)
    loops.schedule(uvloop.Loop, "call_later")  # its `call_at` goes through this
    # A timer that replay holds back is one of asyncio's, which reports to its loop.
    uvloop.Loop._timer_handle_cancelled = lambda loop, handle: None
