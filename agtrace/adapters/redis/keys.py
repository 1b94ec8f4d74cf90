"""What commands do to keys and hash fields, as reads and writes of shared state."""

from collections.abc import Callable, Iterator
from typing import Any

from agtrace.adapters.redis.words import Sent, data, pairs, text
from agtrace.events import Access, External, Path, Read, Via, Write, spell
from agtrace.tracer.scribe import snapshot

Meaning = Callable[[Sent, Any], Iterator[Access]]

_LIFETIMES = frozenset({"EX", "PX", "EXAT", "PXAT", "KEEPTTL"})
_EXPIRING = frozenset({"SETEX", "PSETEX", "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT", "HEXPIRE"})
_COMPARISONS = frozenset({"GET", "IFEQ", "IFNE", "IFDEQ", "IFDNE"})


def expiring(sent: Sent) -> list[str]:
    """Return the keys that a command gives a time to live."""
    start = {"SET": 2, "GETEX": 1}.get(sent.name)
    lives = sent.name in _EXPIRING or (start and _LIFETIMES.intersection(sent.options(start)))
    return [sent.key] if lives else []


def _read(path: Path, reply: Any, partial: bool = False) -> Read:
    read = Read(state="", key=spell(path), path=path, value=snapshot(data(reply)))
    read.missing, read.external = reply is None and not partial, External(partial=partial)
    return read


def _write(path: Path, value: Any, via: Via = "set", added: int | None = None) -> Write:
    write = Write(state="", key=spell(path), path=path, value=snapshot(value), via=via)
    write.external = External(added=added)
    return write


def _delete(path: Path, via: Via = "set") -> Write:
    write = _write(path, None, via)
    write.deleted = True
    return write


def _is_hashed(sent: Sent) -> bool:
    return sent.name.startswith("H")


def _path(sent: Sent) -> Path:
    return tuple(sent.texts(0, 1 + _is_hashed(sent)))


def _paths(sent: Sent) -> list[Path]:
    if _is_hashed(sent):
        return [(sent.key, field) for field in sent.texts(1)]
    return [(key,) for key in sent.texts()]


def _get(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _read(_path(sent), reply)
    if sent.name == "GETDEL" and reply is not None:
        yield _delete(_path(sent), "atomic")


def _get_all(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _read((sent.key,), reply or None)


def _get_several(sent: Sent, reply: Any) -> Iterator[Access]:
    return map(_read, _paths(sent), reply)


def _exists(sent: Sent, reply: Any) -> Iterator[Access]:
    for path in _paths(sent):
        yield _read(path, reply or None, partial=bool(reply))


def _set(sent: Sent, reply: Any) -> Iterator[Access]:
    options, path = {"GET"} if sent.name == "GETSET" else set(sent.options(2)), (sent.key,)
    happened = bool(reply)
    if "GET" in options:  # the reply is then the value before
        yield _read(path, reply)
        happened = ("NX" if reply is not None else "XX") not in options
    if happened:
        via: Via = "create" if "NX" in options else "atomic" if options & _COMPARISONS else "set"
        yield _write(path, data(sent.words[1]), via)
    elif "NX" in options and "GET" not in options:
        yield _read(path, None, partial=True)


def _set_for_a_time(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _write((sent.key,), data(sent.words[2]))


def _set_several(sent: Sent, reply: Any) -> Iterator[Access]:
    holder = sent.texts(0, _is_hashed(sent))
    if_new = sent.name.endswith("NX")
    for name, value in pairs(sent.words[len(holder) :]).items():
        if reply or not if_new:
            yield _write((*holder, name), value, "create" if if_new else "set")
        else:
            yield _read((*holder, name), None, partial=True)


def _remove(sent: Sent, reply: Any) -> Iterator[Access]:
    return map(_delete, _paths(sent) if reply else ())


def _count(sent: Sent, reply: Any) -> Iterator[Access]:
    added = None
    if "FLOAT" not in sent.name:
        added = int(text(sent.words[-1])) if sent.name.endswith("BY") else 1
        added *= -1 if sent.name.startswith("DECR") else 1
    yield _write(_path(sent), data(reply), "atomic", added)


def _add_members(sent: Sent, reply: Any) -> Iterator[Access]:
    for member in sent.texts(1):
        path = sent.key, member
        yield _write(path, True, "atomic") if reply else _read(path, True)


def _remove_members(sent: Sent, reply: Any) -> Iterator[Access]:
    for member in sent.texts(1) if reply else ():
        yield _delete((sent.key, member), "atomic")


def _pop_members(sent: Sent, reply: Any) -> Iterator[Access]:
    members = reply if isinstance(reply, list | set) else [] if reply is None else [reply]
    for member in sorted(map(text, members)):
        yield _read((sent.key, member), True)
        yield _delete((sent.key, member), "atomic")


def _has_member(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _read(tuple(sent.texts(0, 2)), bool(reply), partial=not reply)


def _look(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _read((sent.key,), reply, partial=True)


def _alter(keys: Callable[[Sent], list[str]], if_any: bool = False) -> Meaning:
    """Return the meaning of a command that leaves a value which its words do not tell."""

    def meaning(sent: Sent, reply: Any) -> Iterator[Access]:
        for key in keys(sent) if reply or not if_any else ():
            yield _write((key,), sent.name, "opaque")

    return meaning


def _lock(sent: Sent, reply: Any) -> Iterator[Access]:
    if reply:
        yield _write((sent.key,), "locked", "create")


def _unlock(sent: Sent, reply: Any) -> Iterator[Access]:
    yield _delete((sent.key,), "atomic")


MEANINGS: dict[str, Meaning] = {
    "GET GETEX GETDEL HGET": _get,
    "HGETALL": _get_all,
    "MGET HMGET": _get_several,
    "SET GETSET": _set,
    "SETEX PSETEX": _set_for_a_time,
    "SETNX MSET MSETNX HSET HMSET HSETNX": _set_several,
    "SADD": _add_members,
    "EXISTS HEXISTS": _exists,
    "DEL UNLINK HDEL": _remove,
    "INCR INCRBY DECR DECRBY INCRBYFLOAT HINCRBY HINCRBYFLOAT": _count,
    "SREM": _remove_members,
    "SPOP": _pop_members,
    "SISMEMBER": _has_member,
    "LRANGE LINDEX LLEN SMEMBERS SCARD SSCAN HKEYS HLEN HSCAN STRLEN XRANGE XREVRANGE XLEN "
    "ZRANGE ZREVRANGE ZRANGEBYSCORE ZREVRANGEBYSCORE ZSCORE ZCARD ZCOUNT JSON.GET": _look,
    "APPEND SETRANGE SETBIT LTRIM LSET LINSERT ZADD ZINCRBY HSETEX HGETDEL SINTERSTORE "
    "SUNIONSTORE SDIFFSTORE RESTORE JSON.SET JSON.MERGE JSON.ARRAPPEND JSON.NUMINCRBY": _alter(
        lambda sent: [sent.key]
    ),
    "LREM XDEL XTRIM ZREM ZREMRANGEBYSCORE ZREMRANGEBYRANK ZPOPMIN ZPOPMAX JSON.DEL": _alter(
        lambda sent: [sent.key], if_any=True
    ),
    "BZPOPMIN BZPOPMAX": _alter(lambda sent: sent.texts(0, -1), if_any=True),
    "RENAME RENAMENX COPY SMOVE": _alter(lambda sent: sent.texts(0, 2), if_any=True),
    "EVAL EVALSHA FCALL": _alter(lambda sent: sent.counted(1)),
    "LOCK": _lock,
    "UNLOCK": _unlock,
}
"""Each key lists the commands that mean the same."""
