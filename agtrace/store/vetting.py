"""Checks that a file is a run that agtrace could have exported, so that readers need not."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NotRequired, TypedDict

import msgspec
import orjson

from agtrace import events as e
from agtrace.adapters.foreign import LATEST_TIME
from agtrace.adapters.models.wire import Json, dig, listed
from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.recording import Recording, newer_format, read_parts
from agtrace.store.expansion import require_bounded
from agtrace.values.growth import shared_start

_LARGEST_NUMBER = 2**62
_PLACE = {"piece": 0, "opened": 1, "closed": 3}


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


def opens_run(document: Any) -> bool:
    """Say whether this JSON value marks its file as an export."""
    return any(dig(record, "kind") == "opened" for record in listed(document))


def vetted_lines(documents: Iterable[Any]) -> list[str]:
    """Return the lines of the one run that a file holds, in the order that the store gives them."""
    outline, sections = _Outline(), [list[str]() for _ in range(4)]
    for number, record in enumerate(tracked(_records(documents), "Reading records"), 1):
        if outline.admits(record, number):
            try:
                sections[_PLACE.get(record["kind"], 2)].append(orjson.dumps(record).decode())
            except TypeError as error:
                raise AgtraceError(f"a record is damaged: {error}.") from None
    outline.require_one_run()
    lines = [line for section in sections for line in section]
    require_bounded(lines)
    for part in read_parts(tracked(lines, "Checking events"), abridged=True):
        for record in (part.info.opened, *part.events, part.info.closed):
            if record and not 0 <= record.time <= LATEST_TIME:
                raise AgtraceError(f"a record has the time {record.time}, which is no time.")
        _require_references(part)
        _require_shapes(part)
    return lines


def _records(documents: Iterable[Any]) -> Iterator[Any]:
    """Yield the records, also where they were gathered into one list, as `jq -s` does."""
    for document in documents:
        yield from document if isinstance(document, list) else (document,)


class _Outline:
    """The parts in a file, noted as its records go by."""

    def __init__(self) -> None:
        self._first: dict[str | None, int] = {}
        """The number of the first record of each part. None is for what is no record."""
        self._opened: list[str] = []
        self._closed: list[str] = []
        self._joined: dict[str, str] = {}
        self._pieces: set[str] = set()

    def admits(self, record: Any, number: int) -> bool:
        """Say whether a record is to be kept. Several processes may store the same piece."""
        if not isinstance(record, dict) or not isinstance(kind := record.get("kind"), str):
            self._first.setdefault(None, number)
            return False
        self._first.setdefault(part := str(record.get("run")), number)
        if kind == "opened":
            if type(record.get("format")) is int and record["format"] > e.FORMAT:
                raise newer_format("it", record["format"])
            self._opened.append(part)
        elif kind == "closed":
            self._closed.append(part)
        elif kind == "joined":
            self._joined.setdefault(part, str(record.get("trace")))
        elif kind == "piece":
            if (identity := str(record.get("id"))) in self._pieces:
                return False
            self._pieces.add(identity)
        return True

    def require_one_run(self) -> None:
        opened, closed = self._opened, self._closed
        if not opened:
            raise AgtraceError("it is not an exported run. `agtrace import` reads other formats.")
        run_of: dict[str | None, str] = {part: self._joined.get(part, part) for part in opened}
        for part, number in self._first.items():
            if run_of.get(part) != run_of[opened[0]]:
                raise AgtraceError(f"record {number} is not part of the run. A file holds one run.")
        if len(set(opened)) < len(opened) or len(set(closed)) < len(closed):
            raise AgtraceError("it holds its run more than once.")
        if set(opened) - set(closed):
            raise AgtraceError("it is cut short: the record that ends the run is missing.")


@cache
def _references_of(kind: type[e.Event]) -> list[tuple[str, type | tuple[type, ...]]]:
    own = {*kind.__struct_fields__} - ({"act"} if issubclass(kind, e.Agent) else set())
    return [(field, causes) for field, causes in e.REFERENCES.items() if field in own]


def _require_references(recording: Recording) -> None:
    """Insist that causes come before effects. One may be absent only if events are known lost."""
    earlier: dict[int, e.Event] = {}
    lost = recording.lost
    for event in recording.events:
        if event.seq in earlier or not 0 < event.seq < _LARGEST_NUMBER:
            raise AgtraceError(f"an event cannot have the number {event.seq}.")
        if isinstance(event, e.Agent) and event.act != event.seq:
            raise AgtraceError(f"event {event.seq} begins an act, but belongs to another.")
        for field, kind in _references_of(type(event)):
            if (value := getattr(event, field)) is None:
                continue
            for seq in value if isinstance(value, tuple) else (value,):
                if isinstance(earlier.get(seq), kind):
                    continue
                absent = lost and seq not in recording.by_seq and abs(seq) < _LARGEST_NUMBER
                joined = field == "after" and seq in recording.joins
                elsewhere = seq // e.PART != event.seq // e.PART  # in another process
                if not (
                    absent or joined or (elsewhere and isinstance(recording.by_seq.get(seq), kind))
                ):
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
