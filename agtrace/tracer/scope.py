"""What the running code belongs to: a run, and within it an act or an effect."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from weakref import ref

from agtrace.events import Event, Gap, Outcome, Path, Return
from agtrace.tracer import faults
from agtrace.tracer.run import Run, lock
from agtrace.tracer.schemas import Schemas
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.source import Answer
from agtrace.tracer.strands import Strand, current_unit
from agtrace.tracer.yields import Yields

if TYPE_CHECKING:
    from agtrace.tracer.state.code import Usage
    from agtrace.tracer.state.due import Due
    from agtrace.tracer.state.place import Place
    from agtrace.tracer.state.tracked import Tracked

MOST_HELD = 64
"""How many parts of state are compared at every call. Older ones wait for their next access."""


class Scope:
    """The whole of a run, or one call in it."""

    __slots__ = (
        "act",
        "agent",
        "answer",
        "awaited",
        "call",
        "delivered",
        "due",
        "ended",
        "held",
        "home",
        "is_away",
        "location",
        "outer",
        "run",
        "schemas",
        "seq",
        "spawned",
        "suspended",
        "usage",
        "was_muted",
        "yields",
    )

    agent: str | None
    act: int | None
    call: int | None
    schemas: Schemas | None

    def __init__(self, run: Run, home: Strand, outer: "Scope | None" = None) -> None:
        self.run = run
        self.home = home
        self.outer = outer
        if outer is None:
            self.agent = self.act = self.call = self.schemas = None
        else:
            self.agent, self.act, self.call = outer.agent, outer.act, outer.call
            self.schemas = outer.schemas
        self.seq = 0
        self.location: str | None = None
        self.usage: Usage | None = None
        self.due: Due | None = None
        self.answer: Answer | None = None
        self.held: dict[Place, None] = {}
        """Mutable objects that this code can change unseen, and that are compared to find out."""
        self.delivered: tuple[str, ...] = ()
        """The handoffs that came as arguments."""
        self.spawned = self.awaited = self.suspended = self.ended = False
        self.is_away = False
        """Whether a client library that it called has yet to return."""
        self.was_muted = home.muted
        self.yields: Yields | None = None

    def strand(self) -> Strand:
        unit = current_unit()
        return self.run.strand_by_reference(ref(unit)) or self._adopt(unit)

    def emit(self, event: Event, strand: Strand | None = None) -> int:
        event.agent, event.act, event.call = self.agent, self.act, self.call
        return self.run.emit(event, strand or self.strand())

    def say(self, event: Event) -> int:
        """Emit an event, after the changes in place that came before it."""
        self.settle()
        return self.emit(event)

    def settle(self, waiting: object = None) -> None:
        """Record what this code has changed in place. `waiting` is its coroutine, if suspended."""
        if self.held or self.run.exposed or (self.due and self.run.due):
            with lock:
                for place in [*self.held, *self.run.exposed]:
                    place.settle(self)
                if self.run.just_back is self:
                    self.run.just_back = None
                if self.due:
                    self.due.update(self, waiting)
                if self.ended or not self.seq:  # a whole run is too long to hold anything for
                    held, self.held = self.held, {}
                    for place in held:
                        place.release(self)
                elif len(self.held) > MOST_HELD:
                    for place in [place for place in self.held if place.path][:-MOST_HELD]:
                        del self.held[place]
                        place.release(self)

    def inherit(self) -> None:
        """Hold what the caller holds: a call can reach that through a closure or an attribute."""
        if self.outer and self.outer.held and self.outer.home is self.home:
            with lock:
                for place in self.outer.held:
                    place.holders.setdefault(self, [])
                    self.held[place] = None

    def is_running_beside(self, other: "Scope") -> bool:
        """Say whether this scope's own code may be running while another's does."""
        return not (other.is_within(self) or self.is_waiting() or self.home is other.home)

    def is_within(self, other: "Scope") -> bool:
        """Say whether this scope is another, or a call that was made from it."""
        scope: Scope | None = self
        while scope is not None and scope is not other:
            scope = scope.outer
        return scope is other

    def is_waiting(self) -> bool:
        """Say whether this scope is suspended, or is an act whose one strand is in an effect."""
        return self.suspended or (self.call is None and self.home.muted > 0 and not self.spawned)

    def look(self, waiting: object = None) -> None:
        """Settle, from code that must not raise."""
        try:
            self.settle(waiting)
        except Exception as error:
            self.gap(error)

    def resume(self) -> None:
        """Called when control comes back. What changed meanwhile was someone else's doing."""
        if self.held and not self.spawned:
            try:
                with lock:
                    for place in list(self.held):
                        place.settle(self, absent=True)
                    self.run.just_back = self
            except Exception as error:
                self.gap(error)

    def yielded(self, item: Any) -> None:
        try:
            self.yields = self.yields or Yields(self)
            self.yields.add(item)
        except Exception as error:
            self.gap(error)

    def finish(self, result: Any) -> None:
        self.end("ok", result)

    def fail(self, error: BaseException) -> None:
        if self.due:
            self.due.has_failed = True
        if isinstance(error, GeneratorExit):
            self.end("partial")
        elif type(error).__name__ == "CancelledError":
            abandoned = getattr(current_unit(), "abandoned", False)
            self.end("cancelled", error="abandoned" if abandoned else None)
        else:
            self.end("error", error=error)

    def end(
        self, outcome: Outcome, result: Any = None, error: Any = None, response: Any = None
    ) -> None:
        """Record how this call ended, once."""
        if self.ended:
            return
        self.ended = True
        try:
            if self.yields:
                self.yields.close()
                self.yields = None
            self.settle()
            event = Return(of=self.seq, outcome=outcome, result=self.stored_result(result))
            if self.awaited:
                event.awaited = True
            if error is not None or response is not None:
                event.error, event.response = snapshot(error), snapshot(response)
            self.emit(event)
            self.returned(event, result)
        except Exception as fault:
            self.gap(fault)
        finally:
            self.home.muted = self.was_muted

    def touch(self, state: "Tracked", path: Path) -> None:
        """Called for each access that this call makes to state."""

    def stored_result(self, result: Any) -> Any:
        return snapshot(result)

    def returned(self, event: Return, result: Any) -> None:
        """Called once the end of this call is recorded."""

    def gap(self, problem: BaseException | str) -> None:
        """Say that something could not be recorded, on the terminal and in the run."""
        reason = problem if isinstance(problem, str) else faults.describe(problem)
        faults.warn(reason)
        try:
            self.emit(Gap(reason=reason))
        except Exception:
            self.run.seq += 1  # a missing number is a gap too

    def _adopt(self, unit: Any) -> Strand:
        """Give a strand to a thread or task whose start was not seen.

        It is put after all that its likely starter has done: too much order can hide a race,
        but too little would invent one.
        """
        self.run.strands[unit] = strand = self.home.spawn("unseen")
        if hasattr(unit, "add_done_callback"):
            unit.add_done_callback(lambda _: self.home.join(strand))
        return strand


class shield:
    """Turns a fault in agtrace's own code into a gap, and lets the program go on."""

    __slots__ = ("_scope",)

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        self._scope.gap(error)
        return True


current: ContextVar[Scope | None] = ContextVar("agtrace", default=None)
