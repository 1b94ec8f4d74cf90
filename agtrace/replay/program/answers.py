"""Serves one recorded effect: its result or exception, and what its body did to the run."""

import copy
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from agtrace.adapters.runtime.draws import deeds
from agtrace.events import Call, Draw, Event, Outcome, Read, Return, State, Write, Yield
from agtrace.replay import explain
from agtrace.replay.compare import unnumbered
from agtrace.replay.program.edits import edited
from agtrace.tracer.effects import Effect
from agtrace.tracer.run import lock
from agtrace.tracer.state.parts import part_at
from agtrace.tracer.state.place import places
from agtrace.tracer.state.reapply import reapply, retrace
from agtrace.tracer.state.tracked import Tracked
from agtrace.values.decode import Unfaithful, Unrecorded, decode, refuse
from agtrace.values.tags import TAG

if TYPE_CHECKING:
    from agtrace.replay.program.player import Player


class Served:
    """The answer to one call."""

    def __init__(self, player: "Player", effect: Effect, call: Call) -> None:
        self._player, self._effect, self._call = player, effect, call
        self._body = iter(player.script.inside.get(call.seq, ()))
        self._renumbered = {call.seq: effect.seq}
        ending = player.script.recording.by_seq.get(call.end or 0)
        self._ending = ending if isinstance(ending, Return) else None
        if call.seq in player.plan.edits:
            self._ending = edited(call, self._ending, player.plan.edits[call.seq])

    def function(self) -> Any:
        if self._ending and self._ending.awaited:
            return self.coroutine()
        for event in self._body:
            self._redo(event)
        return self._conclude()

    async def coroutine(self) -> Any:
        for event in self._body:
            await self._arrive()
            self._redo(event)
        await self._arrive_at_end()
        return self._conclude()

    def generator(self) -> Generator[Any, Any, Any]:
        for event in self._body:
            if self._is_item(event):
                try:
                    yield self._value(event.value, "yielded")  # type: ignore[attr-defined]
                except GeneratorExit:
                    self._redo_all(self._cleanup())
                    raise
            else:
                self._redo(event)
        return self._conclude()

    async def async_generator(self) -> AsyncGenerator[Any, Any]:
        for event in self._body:
            await self._arrive()
            if self._is_item(event):
                try:
                    yield self._value(event.value, "yielded")  # type: ignore[attr-defined]
                except GeneratorExit:
                    self._redo_all(self._cleanup())
                    await self._arrive()
                    raise
            else:
                self._redo(event)
        await self._arrive_at_end()
        self._conclude()

    def ending(self) -> tuple[Outcome, BaseException | None, dict[str, Any] | None]:
        ending = self._recorded_ending()
        response = self._value(ending.response, "received")
        error = self._value(ending.error, "raised") if ending.outcome == "error" else None
        return ending.outcome, error, response

    def exhausted(self) -> NoReturn:
        self._stop("The program wants more of a stream than it took when it was recorded.")

    async def _arrive(self, cancelled: bool = False) -> None:
        await self._player.arrive(self._effect.strand(), cancelled)

    async def _arrive_at_end(self) -> None:
        if self._ending is None:  # others may have gone on while it hung
            await self._player.endings.arrive_last()
        await self._arrive(self._recorded_ending().outcome == "cancelled")
        self._player.gate.forget_cancellation(self._effect.strand())

    def _recorded_ending(self) -> Return:
        if self._ending is None:
            self._player.endings.recording_ends()
            self._player.endings.let_others_reach()
            self._stop("The recording ends here: this call never returned.")
        return self._ending

    def _conclude(self) -> Any:
        ending = self._recorded_ending()
        if ending.outcome == "error":
            raise self._value(ending.error, "raised")
        if ending.outcome != "ok":
            self.exhausted()
        return self._value(ending.result, "returned")

    def _is_item(self, event: Event) -> bool:
        return isinstance(event, Yield) and event.of == self._call.seq

    def _cleanup(self) -> Iterator[Event]:
        """Yield what the body did after its last item, if it was closed here when recorded."""
        rest = list(self._body)
        return iter(() if any(map(self._is_item, rest)) else rest)

    def _redo_all(self, events: Iterator[Event]) -> None:
        for event in events:
            self._redo(event)

    def _redo(self, event: Event) -> None:
        effect, run = self._effect, self._effect.run
        state = self._state(event.state) if isinstance(event, Write | State | Read) else None
        with lock:
            run.source.wait(strand := effect.strand())
            effect.call = self._renumbered.get(event.call or 0)
            try:
                if state and isinstance(event, Write):
                    value = self._value(event.value, "wrote", stand_in=True)
                    reapply(effect, state, event, value, self._value(event.exact_key, "wrote"))
                elif state and isinstance(event, State):
                    state.enter(effect)
                else:
                    if state and isinstance(event, Read):
                        effect.touch(state, event.path)
                        retrace(state, event.path)
                    elif isinstance(event, Draw) and event.name in deeds:
                        deeds[event.name](*self._value(event.arguments, "left", stand_in=True))
                    self._renumbered[event.seq] = run.emit(self._again(event, state), strand)
            except (LookupError, AttributeError, TypeError, ValueError) as error:
                self._stop(f"A write that this call made cannot be made again ({error!r}).")
            finally:
                effect.call = effect.seq

    def _again(self, event: Event, state: Tracked | None) -> Event:
        again = copy.copy(event)
        again.after, again.call = (), self._effect.call
        again.act = event.act and self._effect.act
        if isinstance(again, Call):
            again.result = again.error = again.outcome = again.end = None
        elif isinstance(again, Return | Yield):
            again.of = self._renumbered.get(again.of, again.of)
        elif isinstance(again, Read) and state:
            versions = state.enter(self._effect)
            again.state, again.version = versions.name, versions.of(again.path)
        return again

    def _state(self, name: str) -> Tracked | None:
        run, wanted = self._effect.run, unnumbered(name)
        named = run.states.get(self._player.checker.live_names.get(name, name))
        held = [
            p.state for p in self._effect.held if not p.path and unnumbered(p.state.name) == wanted
        ]
        if named and (named.root.watched or named in held or not held):
            return named
        if held:  # an argument of the tool's own, which no event has named yet
            return held[-1]
        # State that the tool was the first to touch in this run.
        roots = (place.state for place in places.entries() if not place.path)
        unmet = (state for state in roots if state not in run.states.values())
        return next((state for state in unmet if state.name == wanted), None)

    def _value(self, tree: Any, verb: str, stand_in: bool = False) -> Any:
        def known(node: dict[str, Any]) -> Any:
            if node[TAG] == "argument" and node["name"] in self._effect.arguments:
                return self._effect.arguments[node["name"]]
            if node[TAG] == "state" and (state := self._state(node["value"])):
                return state.root.obj if state.root.stand_in is None else state.root.stand_in
            if node[TAG] == "part" and (state := self._state(node["state"])):
                with suppress(LookupError):
                    return part_at(state.root.obj, node["path"])
            if node[TAG] in ("part", "argument"):
                return decode(node["value"], known)
            # What a tool left in state, or put on an exception, may never be looked at.
            if stand_in or verb == "raised":
                return Unrecorded(node, lambda problem: self._cannot_serve(verb, problem))
            return refuse(node)

        try:
            with lock:
                live = self._player.masker.unmask(self._player.comparer.as_live(tree))
                return decode(live, known)
        except Unfaithful as problem:
            self._cannot_serve(verb, problem)

    def _cannot_serve(self, verb: str, problem: Unfaithful) -> NoReturn:
        self._stop(f"Cannot serve {getattr(self._call, 'name', 'it')}: it {verb} {problem}.")

    def _stop(self, because: str) -> NoReturn:
        self._player.report.stop(explain.about(self._call, because))
