"""The stored form of commands and replies.

The masker knows a secret by the name that it stands under, so each value is put under its key.
"""

from typing import Any

from agtrace.adapters.redis.messages import fields_start
from agtrace.adapters.redis.words import Sent, data, pairs

_SEVERAL = ("MGET", "HMGET")
_NAMED = (*_SEVERAL, "GET", "GETEX", "GETDEL", "GETSET", "SET", "HGET", "HGETALL", "SMEMBERS")
"""The commands whose reply is the value of the key or field that they name."""


def credentials(sent: Sent) -> list[str]:
    """Return the words of a command that may be passwords, none of which is stored."""
    words = sent.options(0) if sent.name in ("HELLO", "MIGRATE", "CONFIG") else []
    logs_in = any(word.startswith(("AUTH", "REQUIREPASS", "MASTERAUTH")) for word in words)
    return sent.texts() if logs_in or sent.name in ("AUTH", "ACL", "SENTINEL") else []


def arguments_of(sent: Sent) -> Any:
    if credentials(sent):
        return None
    if sent.name in ("MSET", "MSETNX"):
        return pairs(sent.words)
    if sent.name in ("HSET", "HMSET", "HSETNX"):
        return {sent.key: pairs(sent.words[1:])}
    if sent.name == "XADD":
        start = fields_start(sent)
        return [*sent.texts(0, start), pairs(sent.words[start:])]
    if sent.name in ("SET", "SETNX", "SETEX", "PSETEX", "GETSET", "APPEND", "SADD"):
        return {sent.key: data(sent.words[1:])}
    return data(sent.words)


def labelled(sent: Sent, reply: Any) -> Any:
    if sent.name not in _NAMED:
        return reply
    if sent.name in _SEVERAL and isinstance(reply, list):
        names = sent.texts(sent.name == "HMGET")
        return [{name: value} for name, value in zip(names, reply, strict=False)]
    return {sent.texts()[1] if sent.name == "HGET" and sent.words[1:] else sent.key: reply}


def unlabelled(sent: Sent, stored: Any) -> Any:
    """Undo `labelled`. A set is filled in one order, so that a replay goes through it alike."""
    if sent.name in _NAMED and isinstance(stored, list):
        return [value for item in stored for value in item.values()]
    reply = next(iter(stored.values())) if sent.name in _NAMED else stored
    return set(sorted(reply, key=repr)) if type(reply) is set else reply  # noqa: C414
