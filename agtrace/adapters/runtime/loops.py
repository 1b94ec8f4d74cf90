"""The event loop's schedule: each step of a task, each callback and each timer is a turn.

A replay holds them back and lets each go in its turn. So sleeps take no time, and a timeout fires
exactly where it fired. What happens inside an effect is left out, since replay serves the effect.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import handlers, suspensions
from agtrace.adapters.runtime.awaitables import Task
from agtrace.adapters.runtime.finalisers import is_collecting
from agtrace.adapters.runtime.jobs import jobs
from agtrace.adapters.runtime.tasks import is_closed
from agtrace.tracer import process
from agtrace.tracer.effects import draw
from agtrace.tracer.run import Run
from agtrace.tracer.scope import current
from agtrace.tracer.strands import SLEEP, Strand, current_unit, running
from agtrace.usercode import is_users_frame

Method = Callable[..., Any]

_SERVED_TIME = "_agtrace_time"


class _Unscheduled(partial[Any]):
    """A callback of the schedule's own."""


def wake(loop: Any, callback: Method, *args: Any, context: Context | None = None) -> None:
    """Put a callback on a loop from any thread, outside the schedule."""
    loop.call_soon_threadsafe(_Unscheduled(callback, *args), context=context)


def soon(loop: Any, callback: Method, *args: Any) -> None:
    """Like `wake`, from the loop's own thread, and without giving the loop any input."""
    loop.call_soon(_Unscheduled(callback, *args))


class _Step:
    """A callback, run as part of the strand that caused it."""

    __slots__ = ("__wrapped__", "run", "strand", "turn", "unit")

    def __init__(
        self, callback: Method, run: Run, unit: object, strand: Strand, turn: str | None
    ) -> None:
        self.__wrapped__, self.run, self.unit = callback, run, unit
        self.strand, self.turn = strand, turn

    def __call__(self, *args: Any) -> None:
        if self.turn:
            self.run.turn(self.strand, self.turn)
        before = running.job, running.in_callback
        running.job, running.in_callback = self.unit, True
        task = self.unit if self.turn == "step" and type(self.unit) is Task else None
        try:
            if task:
                task.resume()
            self.__wrapped__(*args)
            if task:
                task.suspend()
        finally:
            running.job, running.in_callback = before
            if type(self.unit) is Task:
                self.unit.stepped()
            if self.run.replaying:
                self.run.source.blocked()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def schedule(loop_class: type, timer_method: str) -> None:
    for name in ("call_soon", "call_soon_threadsafe"):
        patch(loop_class, name)(_call_soon)
    patch(loop_class, timer_method)(_set_timer)
    patch(loop_class, "time")(_time)


def schedule_signals(loop_class: type) -> None:
    patch(loop_class, "add_signal_handler")(_add_signal_handler)
    patch(loop_class, "remove_signal_handler")(_remove_signal_handler)


def _add_signal_handler(original: Method) -> Method:
    """Give the program's handler a strand. A replay calls it in its turn, with no signal."""

    def add_signal_handler(self: Any, sig: int, callback: Method, *args: Any) -> None:
        original(self, sig, callback, *args)  # which refuses a wrong one in its own words
        scope = process.observing()
        is_own = sig in handlers.REQUESTS and is_users_frame(sys._getframe(1))
        if scope is None or scope.run.closed or not is_own:
            return
        run = scope.run

        def awaits_turn() -> bool:
            return _defer(self, step, args, None, asyncio.Handle(step, args, self))

        def handle(*args: Any) -> None:
            awaits_turn()  # it may have come again
            callback(*args)

        def on_real_signal(*args: Any) -> None:
            if not (is_served and run.source.hurries):
                step(*args)

        run.strands[handle] = strand = scope.strand().spawn("signal")
        step = _Step(handle, run, handle, strand, "call signal")
        is_served = awaits_turn()
        if is_served and handlers.is_child(run):
            handlers.silenced[sig] = None
        original(self, sig, on_real_signal, *args)

    return add_signal_handler


def _remove_signal_handler(original: Method) -> Method:
    def remove_signal_handler(self: Any, sig: int) -> Any:
        removed = original(self, sig)
        if sig in handlers.silenced:
            handlers.ignore(sig)
        return removed

    return remove_signal_handler


def _time(original: Method) -> Method:
    def time(self: Any) -> float:
        caller = sys._getframe(1)
        if is_users_frame(caller):
            vars(self)[_SERVED_TIME] = now = float(draw("loop.time", partial(original, self)))
            return now
        # A deadline worked out from a served reading would seem long past by the real clock.
        if _SERVED_TIME in vars(self) and caller.f_globals.get("__name__") == "asyncio.timeouts":
            scope = process.observing()
            if scope and scope.run.source.hurries:
                return float(vars(self)[_SERVED_TIME])
        return float(original(self))

    return time


def _call_soon(original: Method) -> Method:
    def call_soon(self: Any, callback: Method, *args: Any, context: Context | None = None) -> Any:
        step = _step(self, callback, args, context, timer=False)
        if step and step.turn and step.run.replaying:
            handle = asyncio.Handle(step, args, self, context)
            if _defer(self, step, args, context, handle):
                return handle
        return original(self, step or callback, *args, context=context)

    return call_soon


def _set_timer(original: Method) -> Method:
    relative = original.__name__ == "call_later"

    def set_timer(
        self: Any, when: float, callback: Method, *args: Any, context: Context | None = None
    ) -> Any:
        step = _step(self, callback, args, context, timer=True)
        suspensions.timer_set(callback)
        if step and step.turn and step.run.replaying:
            deadline = when + self.time() if relative else when
            handle = asyncio.TimerHandle(deadline, step, args, self, context)
            if _defer(self, step, args, context, handle, deadline):
                return handle
        return original(self, when, step or callback, *args, context=context)

    return set_timer


def _step(
    loop: Any, callback: Method, args: tuple[Any, ...], context: Context | None, timer: bool
) -> _Step | None:
    scope = (context.get(current) if context is not None else current.get()) or process.root()
    if scope is None or is_closed(loop) or not callable(callback):
        return None
    if type(callback) in (_Step, _Unscheduled) or is_collecting():  # which is at no fixed moment
        return None
    run, unit = scope.run, current_unit()
    # With no task or step running, the loop is reacting to input, which only effects wait for.
    reacting = unit is running.job and not running.in_callback and asyncio._get_running_loop()
    cause = None if reacting else run.strands.get(unit)
    task = getattr(callback, "__self__", None)
    if isinstance(task, asyncio.Task) and _steps_task(callback):
        if (strand := run.strands.get(task)) is None:
            return None
        if cause and cause is not strand and not strand.muted:
            strand.follow(cause.frontier())
        return _Step(callback, run, task, strand, None if strand.muted or run.closed else "step")
    if args and type(args[-1]) is Future and (job := jobs.get(args[-1])):
        # A pool reports from its worker, or from here if the job was quick.
        unit, cause = job.unit, run.strands.get(job.unit)
    if cause is None or cause.muted or run.closed:
        return None
    label = getattr(callback, "__name__", "")
    turn = f"timer {label} {cause.count('timer ' + label)}" if timer else f"call {label}"
    if timer and label == "_set_result_unless_cancelled":
        turn = SLEEP  # a task sleeps once at a time, so this needs no number
    return _Step(callback, run, unit, cause, turn)


def _steps_task(callback: Method) -> bool:
    name = getattr(callback, "__name__", None) or type(callback).__name__
    return name.endswith(("wakeup", "__step", "StepMethWrapper", "WakeupMethWrapper"))


def _defer(
    loop: Any,
    step: _Step,
    args: tuple[Any, ...],
    context: Context | None,
    handle: asyncio.Handle,
    when: float | None = None,
) -> bool:
    context = copy_context() if context is None else context

    def run(on_time: bool) -> None:
        if handle.cancelled():
            step.run.source.abandon(step.strand)
        elif on_time or when is None or when <= loop.time():
            step(*args)
        else:
            loop.call_at(when, _Unscheduled(run, True), context=context)

    def release(on_time: bool) -> bool:
        if handle.cancelled() or is_closed(loop):
            return False
        wake(loop, run, on_time, context=context)
        return True

    return step.run.source.defer(step.strand, str(step.turn), release)
