"""`handoff` and `receive`."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from agtrace import events, usercode
from agtrace.tracer import process, schemas, services
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.payload import watch_payload

if TYPE_CHECKING:
    from agtrace.tracer.handoff import Handoff


def handoff(
    to: str,
    payload: Any = None,
    *,
    type: Literal["task", "result", "error", "feedback"] = "task",
    task_id: str | int | None = None,
    original_goal: Any = None,
    instructions: Any = None,
    previous_results: Any = None,
    confidence: float | None = None,
    metadata: dict[str, Any] | None = None,
) -> "Handoff":
    """Record that the current agent hands work on, and return the message to deliver.

    Args:
        to: An agent's name, `user`, or `topic:NAME` for any number of subscribers.
    """
    from agtrace.tracer.handoff import Handoff

    message = Handoff(
        receiver=getattr(to, "__name__", to),
        type=type,
        payload=payload,
        task_id=task_id,
        original_goal=original_goal,
        instructions=instructions,
        previous_results=previous_results,
        confidence=confidence,
        metadata=metadata or {},
    )
    if scope := process.tracing():
        try:
            _send(scope, message)
        except Exception as error:
            scope.gap(error)
    return message


def receive(message: "Handoff | Mapping[str, Any] | str | bytes") -> "Handoff":
    """Record that a message reached the current agent, and return it as a `Handoff`."""
    from agtrace.tracer.handoff import Handoff

    if isinstance(message, str | bytes | bytearray):
        message = Handoff.model_validate_json(message)
    elif not isinstance(message, Handoff):
        message = Handoff.model_validate(message)
    elif (scope := process.tracing()) and message.id in scope.delivered:
        scope.delivered = tuple(other for other in scope.delivered if other != message.id)
        return message  # it came as an argument, and that was this same delivery
    if scope := process.tracing():
        try:
            scope.settle()
            is_worker = scope.run.joined and scope.act is None
            if is_worker and (trace := services.trace_in(message.traceparent)):
                outer, scope = scope, services.scope_for_trace(scope, trace)
                if scope is not outer:
                    current.set(scope)
            _deliver(scope, message, usercode.here())
        except Exception as error:
            scope.gap(error)
    return message


def is_message(value: Any) -> bool:
    # Another thread may be importing it at this moment.
    kind = getattr(sys.modules.get("agtrace.tracer.handoff"), "Handoff", None)
    return kind is not None and issubclass(type(value), kind)


def among(arguments: dict[str, Any]) -> "list[Handoff]":
    """Return the messages that are arguments, or items of one."""
    if "agtrace.tracer.handoff" not in sys.modules:
        return []
    found = []
    for value in arguments.values():
        if is_message(value):
            found.append(value)
        elif type(value) in (list, tuple) and value and is_message(value[0]):
            found += filter(is_message, value)
    return found


def scope_for(outer: Scope, arguments: dict[str, Any]) -> Scope:
    """Return where an act belongs that is given a message, which may be of another run."""
    given = [*(message.traceparent for message in among(arguments)), *arguments.values()]
    trace = next(filter(None, map(services.trace_in, given)), None)
    return services.scope_for_trace(outer, trace) if trace else outer


def deliver(act: Scope, message: "Handoff", location: str | None) -> None:
    """Record that a message came as an argument."""
    act.delivered += (message.id,)
    _deliver(act, message, location)


def _send(scope: Scope, message: "Handoff") -> None:
    scope.settle()
    run = scope.run
    run.has_messages = True
    event = events.Handoff(
        to=message.receiver,
        type=message.type,
        task_id=None if message.task_id is None else str(message.task_id),
        confidence=message.confidence,
        location=usercode.here(),
        **_content(message),
    )
    with lock:
        # The id comes from the event's number, so that a replay gives the same one.
        run.source.wait(scope.strand())
        event.id = message.id = f"{run.public_id}-{run.next_seq()}"
        seq = scope.emit(event)
    message.sender = scope.agent
    message.traceparent = services.context_for(run, seq)["traceparent"]
    run.addressed.add(message.receiver)


def _deliver(scope: Scope, message: "Handoff", location: str | None) -> None:
    part, _, seq = message.id.partition("-")
    if part == scope.run.public_id and seq.isdecimal():
        scope.strand().follow({message.id: int(seq)})
    elif trace := services.trace_in(message.traceparent):  # reading the run finds the cause
        services.join_sender(scope.run, trace, message.sender)
    content = _content(message)
    event = events.Receive(id=message.id, sender=message.sender, location=location, **content)
    schemas.check_payload(scope, scope.emit(event), vars(message)["payload"])
    watch_payload(message, message.id)


def _content(message: "Handoff") -> dict[str, Any]:
    return {
        "payload": snapshot(vars(message)["payload"]),
        "goal": snapshot(message.original_goal),
        "instructions": snapshot(message.instructions),
        "previous_results": snapshot(message.previous_results),
        "metadata": snapshot(message.metadata or None),
    }
