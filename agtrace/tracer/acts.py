"""Acts: single calls of an agent, and the handoffs that calling one implies."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder
from xxhash import xxh3_64_intdigest

from agtrace import usercode
from agtrace.events import Agent, Handoff, Return
from agtrace.tracer import arguments as call_arguments
from agtrace.tracer import messages, schemas
from agtrace.tracer.schemas import Schemas
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.code import Usage
from agtrace.tracer.state.place import places, watched_root
from agtrace.tracer.state.plain import refer_to_state
from agtrace.values.classes import is_model
from agtrace.values.encode import encode

_SIZED = frozenset({str, list, dict, tuple})
_REMEMBERED_RESULTS = 4096
_WIDEST_GATHERING = 256
_decode_list = Decoder(list[Raw]).decode


class Act(Scope):
    """One call of an agent."""

    __slots__ = ()

    def stored_result(self, result: Any) -> Any:
        if id(result) in places and (root := watched_root(result)):
            return call_arguments.reference(root.state.enter(self).name)
        return snapshot(result, refer_to_state)

    def returned(self, event: Return, result: Any) -> None:
        if self.agent and _is_telling(result) and id(result) not in places:
            results = self.run.results
            if self.run.has_messages and b"traceparent" in bytes(event.result):
                return  # a serialised handoff, which `receive` records
            if len(results) > _REMEMBERED_RESULTS:
                results.clear()
            results[xxh3_64_intdigest(event.result)] = self.agent, self.seq, event.seq


def begin_act(
    outer: Scope,
    event: Agent,
    arguments: dict[str, Any],
    usage: Usage | None = None,
    models: Schemas | None = None,
    own_frames: int = 1,
) -> Act:
    """Start an act that a function call makes. `event` names the agent."""
    if outer.run.joined and outer.act is None:
        outer = messages.scope_for(outer, arguments)
    act = prepare_act(outer, event)
    act.usage, act.schemas = usage, models or act.schemas
    if outer.held:
        act.inherit()
    stored, event.states = call_arguments.take(act, arguments)
    event.arguments = stored
    if usage and act.held:
        event.loads = usage.loads
    delivered = messages.among(arguments)
    if outer.agent is not None and outer.agent != act.agent and not delivered:
        call = Handoff(to=str(act.agent), via="call", payload=stored)
        call.location = usercode.here(own_frames)
        event.handoffs = (outer.emit(call),)
    if outer.run.results:
        event.handoffs += hand_over_results(act, arguments, stored)
    start_act(act, event)
    for message in delivered:
        messages.deliver(act, message, event.location)
    if act.schemas and not delivered:
        given = [value for name, value in arguments.items() if name not in ("self", "cls")]
        whole = len(given) == 1 and (isinstance(given[0], dict) or is_model(type(given[0])))
        schemas.check_payload(act, act.seq, given[0] if whole else arguments)
    return act


def prepare_act(outer: Scope, event: Agent) -> Act:
    """Return the scope of an act, so that an adapter can add to its event before it starts."""
    if outer.held or outer.run.exposed:
        outer.settle()
    act = Act(outer.run, outer.strand(), outer)
    act.agent, act.call, act.location = event.agent, None, event.location
    act.schemas = schemas.configured(act)
    event.parent, event.within = outer.act, outer.call
    return act


def start_act(act: Act, event: Agent) -> Act:
    act.home.muted = 0  # an agent is never served, even inside a tool
    act.act = act.seq = act.run.emit(event, act.home)
    return act


def hand_over_results(
    act: Act, arguments: dict[str, Any], stored: dict[str, Raw]
) -> tuple[int, ...]:
    """Emit a handoff from each other agent whose result is among the arguments."""
    run = act.run
    senders: dict[tuple[str, int, int], dict[str, Raw]] = {}
    for name, value in arguments.items():
        if sender := run.results.get(xxh3_64_intdigest(stored[name])):
            senders.setdefault(sender, {})[name] = stored[name]
        elif type(value) in (list, tuple) and len(value) <= _WIDEST_GATHERING:
            items = _items_of(
                stored[name] if type(value) is list else encode(list(value), refer_to_state)
            )
            found = list(map(run.results.get, map(xxh3_64_intdigest, items)))
            for at, sender in enumerate(found) if any(found) else ():
                if sender:
                    senders.setdefault(sender, {})[f"{name}[{at}]"] = items[at]
    return tuple(_emit_handoffs(act, senders)) if senders else ()


def _items_of(text: Raw | bytes) -> list[Raw]:
    # A list that is watched state, or was cut, is stored as an object.
    return _decode_list(text) if memoryview(text)[0] == ord("[") else []


def _emit_handoffs(act: Act, senders: dict[tuple[str, int, int], dict[str, Raw]]) -> Iterator[int]:
    caller = act.outer.agent if act.outer else None
    for (agent, sending_act, returned), payload in senders.items():
        if agent not in (act.agent, caller):
            act.home.follow({f"result{returned}": returned})
            event = Handoff(to=str(act.agent), via="result", payload=payload, agent=agent)
            event.location, event.act = usercode.here(), sending_act
            yield act.run.emit(event, act.home)


def _is_telling(value: Any) -> bool:
    """Say whether finding this value again shows where it came from."""
    kind = type(value)
    if kind in _SIZED:
        return bool(value)
    if kind is int or kind is float:
        return bool(abs(value) > 256 or value % 1)
    return value is not None and kind is not bool and not messages.is_message(value)
