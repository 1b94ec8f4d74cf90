"""Checks that a file is a run that agtrace could have exported, so that readers need not."""

from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import msgspec
import orjson

from agtrace import events as e
from agtrace.adapters.foreign import LATEST_TIME
from agtrace.adapters.models.wire import Json, dig, listed
from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.recording import Recording, newer_format, read_parts
from agtrace.store.documents import DEEPEST, TOO_DEEP
from agtrace.values.growth import shared_start
from agtrace.values.tags import TAG

# A conversation is stored once and quoted by every request, so an honest run grows a great deal.
_GROWTH, _ALWAYS_ALLOWED, _LARGEST_RUN = 1000, 32 << 20, 2 << 30
_NODE_BYTES = 32
_LARGEST_NUMBER = 2**62
_PLACE = {"piece": 0, "opened": 1, "closed": 3}
_VERSIONS = (e.Write, e.State)
_REFERENCES: dict[str, type | tuple[type, ...]] = {
    "act": e.Agent, "parent": e.Agent, "call": e.Tool, "within": e.Tool, "handoffs": e.Handoff,
    "version": _VERSIONS, "replaces": _VERSIONS, "proposal": e.Propose, "of": e.Event,
    "after": e.Event,
}  # fmt: skip


class _ToolCall(TypedDict):
    id: NotRequired[str | None]
    name: str | None
    arguments: Any


class _Said(TypedDict, total=False):
    content: str | None
    tool_calls: list[_ToolCall]


class _Message(TypedDict):
    role: str
    content: str
    name: NotRequired[str]
    tool_call_id: NotRequired[str | None]
    tool_calls: NotRequired[list[_ToolCall]]


class _Response(TypedDict):
    status: int
    reason: str | None
    headers: list[tuple[str, str]]
    body: str
    chunks: list[int]


_SHAPES: dict[type, dict[str, Any]] = {
    e.Agent: {"arguments": Json | None},
    e.Model: {"messages": list[_Message] | None, "options": Json | None, "result": _Said | None},
    e.Return: {"response": _Response | None},
}


def is_export(documents: list[Any]) -> bool:
    return any(dig(record, "kind") == "opened" for record in _records(documents))


def vetted_lines(documents: list[Any]) -> list[str]:
    """Return the lines of the one run that a file holds, in the order that the store gives them."""
    records = _records(documents)
    _require_one_run(records)
    records = sorted(_each_piece_once(records), key=lambda record: _PLACE.get(record["kind"], 2))
    try:
        lines = [orjson.dumps(record).decode() for record in records]
    except TypeError as error:
        raise AgtraceError(f"a record is damaged: {error}.") from None
    _require_bounded(records, lines)
    for part in read_parts(lines):
        for record in (part.info.opened, *part.events, part.info.closed):
            if record and not 0 <= record.time <= LATEST_TIME:
                raise AgtraceError(f"a record has the time {record.time}, which is no time.")
        _require_references(part)
        _require_shapes(part)
    return lines


def _records(documents: list[Any]) -> list[Any]:
    """Return the records, also where they were gathered into one list, as `jq -s` does."""
    return listed(documents[0]) if len(documents) == 1 else documents


def _require_one_run(records: list[Any]) -> None:
    if not is_export(records):
        raise AgtraceError("it is not an exported run. `agtrace import` reads other formats.")
    opened = next(record for record in records if dig(record, "kind") == "opened")
    if type(opened.get("format")) is int and opened["format"] > e.FORMAT:
        raise newer_format("it", opened["format"])
    parts = [str(record.get("run")) for record in records if dig(record, "kind") == "opened"]
    joins = [record for record in records if dig(record, "kind") == "joined"]
    run_of = {part: part for part in parts}
    run_of |= {str(record.get("run")): str(record.get("trace")) for record in reversed(joins)}
    for number, record in enumerate(records, 1):
        kind, part = dig(record, "kind"), str(dig(record, "run"))
        if not isinstance(kind, str) or run_of.get(part) != run_of[parts[0]]:
            raise AgtraceError(f"record {number} is not part of the run. A file holds one run.")
    closed = [str(record.get("run")) for record in records if record["kind"] == "closed"]
    if len(set(parts)) < len(parts) or len(set(closed)) < len(closed):
        raise AgtraceError("it holds its run more than once.")
    if set(parts) - set(closed):
        raise AgtraceError("it is cut short: the record that ends the run is missing.")


def _each_piece_once(records: list[Json]) -> Iterator[Json]:
    """Leave out later copies of a piece. Several processes may store one, but it has one value."""
    seen: set[str] = set()
    for record in records:
        if record["kind"] != "piece":
            yield record
        elif (identity := str(record.get("id"))) not in seen:
            seen.add(identity)
            yield record


def _require_bounded(records: list[Json], lines: list[str]) -> None:
    """Refuse pieces that quote each other until a small file fills the memory."""
    pieces: dict[str, tuple[int, int]] = {}

    def measure(tree: Any) -> tuple[int, int]:
        """Return a value's size and depth once it is put together."""
        if isinstance(tree, dict) and tree.get(TAG) == "piece":
            return quoted(tree.get("value"))
        if not isinstance(tree, dict | list):
            return _NODE_BYTES + (len(tree) if isinstance(tree, str) else 0), 0
        parts = list(map(measure, [*tree, *tree.values()] if isinstance(tree, dict) else tree))
        depth = 1 + max((part[1] for part in parts), default=0)
        return _NODE_BYTES + sum(part[0] for part in parts), depth

    def quoted(identity: Any) -> tuple[int, int]:
        if not isinstance(identity, str) or identity not in pieces:
            raise AgtraceError("a part of a stored value is missing.")
        return pieces[identity]

    allowed, total = min(_ALWAYS_ALLOWED + _GROWTH * sum(map(len, lines)), _LARGEST_RUN), 0
    for record, line in zip(tracked(records, "Checking records"), lines, strict=True):
        if '"piece"' not in line:
            continue  # it is no larger or deeper than in the file, which has limits of its own
        if record["kind"] == "piece":
            if dig(record, "value", TAG) == "piece":  # a chain of these would have no depth
                raise AgtraceError("a part of a stored value is only a name for another.")
            own = measure(record.get("value"))
            base = (0, 0) if record.get("base") is None else quoted(record["base"])
            weight, depth = own[0] + base[0], max(own[1], base[1])
            pieces[str(record.get("id"))] = weight, depth
        else:
            weight, depth = measure(record)
            total += weight
        if depth > DEEPEST:
            raise AgtraceError(TOO_DEEP)
        if max(weight, total) > allowed:
            raise AgtraceError(
                f"its values would take more than {allowed >> 20} MB to put together."
            )


def _require_references(recording: Recording) -> None:
    """Insist that causes come before effects. One may be absent only if events are known lost."""
    earlier: dict[int, e.Event] = {}
    lost = recording.lost
    for event in recording.events:
        if event.seq in earlier or not 0 < event.seq < _LARGEST_NUMBER:
            raise AgtraceError(f"an event cannot have the number {event.seq}.")
        if isinstance(event, e.Agent) and event.act != event.seq:
            raise AgtraceError(f"event {event.seq} begins an act, but belongs to another.")
        for field, kind in _REFERENCES.items():
            value = getattr(event, field, None)
            if value in (None, ()) or (field == "act" and isinstance(event, e.Agent)):
                continue
            for seq in value if isinstance(value, tuple) else (value,):
                absent = lost and seq not in recording.by_seq and abs(seq) < _LARGEST_NUMBER
                joined = field == "after" and seq in recording.joins
                elsewhere = seq // e.PART != event.seq // e.PART  # in another process
                cause = (recording.by_seq if elsewhere else earlier).get(seq)
                if not (absent or joined or isinstance(cause, kind)):
                    raise AgtraceError(f"`{field}` of event {event.seq} cannot be {seq}.")
        earlier[event.seq] = event


def _require_shapes(recording: Recording) -> None:
    conversations: dict[int, Any] = {}
    for event in recording.events:
        if isinstance(event, e.Call) and event.end is not None:
            ending = recording.by_seq.get(event.end)
            if not isinstance(ending, e.Return) or ending.of != event.seq:
                raise AgtraceError(f"`end` of event {event.seq} cannot be {event.end}.")
        for field, shape in _SHAPES.get(type(event), {}).items():
            value = getattr(event, field)
            if field == "messages" and isinstance(value, list):
                value = value[shared_start(value, conversations)[1] :]
            try:
                msgspec.convert(value, shape)
            except msgspec.ValidationError as error:
                raise AgtraceError(f"`{field}` of event {event.seq} is damaged: {error}.") from None
