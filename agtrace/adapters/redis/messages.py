"""What commands do to lists, channels and streams, as handoffs and their deliveries."""

from collections.abc import Callable, Iterator
from typing import Any

from agtrace.adapters.redis.words import Sent, data, pairs, text
from agtrace.events import Carry, Event, External, Handoff, Receive
from agtrace.tracer.scribe import snapshot

Meaning = Callable[[Sent, Any], Iterator[Event]]

_HANDOFF_FIELDS = frozenset({"id", "receiver", "traceparent"})
_ENVELOPES = 2
_STREAM_OPTIONS = {"NOMKSTREAM": 1, "KEEPREF": 1, "DELREF": 1, "ACKED": 1, "IDMP": 3}
_STREAM_OPTIONS |= {"MAXLEN": 2, "MINID": 2, "LIMIT": 2, "IDMPAUTO": 2}
"""How many words each option of `XADD` takes up."""


def awaited(sent: Sent) -> list[str]:
    """Return the queues, streams and topics from which a command asks for messages."""
    match sent.name:
        case "LPOP" | "RPOP" | "LMOVE" | "BLMOVE" | "RPOPLPUSH" | "BRPOPLPUSH":
            return [f"queue:{sent.key}"]
        case "BLPOP" | "BRPOP":
            return [f"queue:{key}" for key in sent.texts(0, -1)]
        case "LMPOP" | "BLMPOP":
            return [f"queue:{key}" for key in sent.counted(sent.name == "BLMPOP")]
        case "XREAD" | "XREADGROUP":
            return [f"stream:{key}" for key in _positions(sent)]
        case "SUBSCRIBE" | "PSUBSCRIBE" | "SSUBSCRIBE":
            return [f"topic:{channel}" for channel in sent.texts()]
    return []


def outgoing(sent: Sent) -> Iterator[Event]:
    """Yield the messages that a command is about to send."""
    for names, meaning in MEANINGS.items():
        if meaning in (_push, _publish, _append) and sent.name in names.split():
            yield from meaning(sent, 1)


def fields_start(sent: Sent) -> int:
    """Return where the fields of an `XADD` begin, after its options and the entry's id."""
    words, at = sent.options(0), 1
    while at + 1 < len(words) and (length := _STREAM_OPTIONS.get(words[at])):
        at += length + (words[at + 1] in ("~", "="))
    return at + 1


def _positions(sent: Sent) -> dict[str, str]:
    """Return each stream of an `XREAD` with the id to read it from."""
    start = sent.options(0).index("STREAMS", 3 if sent.name == "XREADGROUP" else 0) + 1
    words = sent.texts(start)
    return dict(zip(words[: len(words) // 2], words[len(words) // 2 :], strict=False))


def _handoff_in(payload: Any, depth: int = _ENVELOPES) -> dict[str, Any] | None:
    """Return the `handoff()` message that a payload is, or has in one of its fields."""
    if not isinstance(payload, dict):
        return None
    if payload.keys() >= _HANDOFF_FIELDS and isinstance(payload["id"], str):
        return payload
    inner = (_handoff_in(part, depth - 1) for part in payload.values() if depth)
    return next(filter(None, inner), None)


def _put(payload: Any, external: External) -> Event:
    if message := _handoff_in(payload):
        return Carry(id=message["id"], external=external)
    return Handoff(to=external.place, via="bus", payload=snapshot(payload), external=external)


def _take(payload: Any, external: External) -> Event:
    if message := _handoff_in(payload):
        return Carry(id=message["id"], taken=True, value=snapshot(message), external=external)
    return Receive(id="", payload=snapshot(payload), external=external)


def _push(sent: Sent, reply: Any) -> Iterator[Event]:
    for item in sent.words[1:] if reply else ():
        yield _put(data(item), External(place=f"queue:{sent.key}"))


def _popped(key: Any, items: Any) -> Iterator[Event]:
    for item in items if isinstance(items, list) else [items]:
        yield _take(data(item), External(place=f"queue:{text(key)}"))


def _pop(sent: Sent, reply: Any) -> Iterator[Event]:
    return _popped(sent.key, [] if reply is None else reply)


def _pop_from_any(sent: Sent, reply: Any) -> Iterator[Event]:
    return _popped(*reply or ("", []))


def _move(sent: Sent, reply: Any) -> Iterator[Event]:
    if reply is not None:
        source, target = (f"queue:{key}" for key in sent.texts(0, 2))
        yield _take(data(reply), External(place=source, onward=target))


def _publish(sent: Sent, reply: Any) -> Iterator[Event]:
    yield _put(data(sent.words[1]), External(place=f"topic:{sent.key}", listeners=int(reply)))


def _hear(sent: Sent, reply: Any) -> Iterator[Event]:
    if isinstance(reply, list) and text(reply[0]).endswith("message"):
        _, *pattern, channel, message = reply
        external = External(place=f"topic:{text(channel)}", pattern="".join(map(text, pattern)))
        yield _take(data(message), external)


def _append(sent: Sent, reply: Any) -> Iterator[Event]:
    if reply:
        fields = pairs(sent.words[fields_start(sent) :])
        yield _put(fields, External(place=f"stream:{sent.key}", entry=text(reply)))


def _entries(key: str, reply: Any, group: str, again: bool) -> Iterator[Event]:
    """Yield the entries in a reply. How deep they lie depends on the command and the protocol."""
    match reply:
        case [bytes() | str() as entry, dict() as fields] if fields:
            external = External(place=f"stream:{key}", entry=text(entry), group=group, again=again)
            yield _take(data(fields), external)
        case [*parts]:
            for part in parts:
                yield from _entries(key, part, group, again)


def _read_streams(sent: Sent, reply: Any) -> Iterator[Event]:
    group, positions = text(sent.words[1]) if sent.name == "XREADGROUP" else "", _positions(sent)
    for stream, entries in dict(reply or ()).items():
        again = bool(group) and positions.get(text(stream)) != ">"
        yield from _entries(text(stream), entries, group, again)


def _claim(sent: Sent, reply: Any) -> Iterator[Event]:
    return _entries(sent.key, reply, text(sent.words[1]), again=True)


MEANINGS: dict[str, Meaning] = {
    "LPUSH RPUSH LPUSHX RPUSHX": _push,
    "LPOP RPOP": _pop,
    "BLPOP BRPOP LMPOP BLMPOP": _pop_from_any,
    "LMOVE BLMOVE RPOPLPUSH BRPOPLPUSH": _move,
    "PUBLISH SPUBLISH": _publish,
    "LISTEN": _hear,
    "XADD": _append,
    "XREAD XREADGROUP": _read_streams,
    "XCLAIM XAUTOCLAIM": _claim,
}
"""Each key lists the commands that mean the same."""
