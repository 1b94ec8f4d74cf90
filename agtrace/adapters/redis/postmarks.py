"""Tells the taker of a raw message which run sent it, so that the two become one run.

Nothing may be added to the user's data, so the processes of one `agtrace run` leave each other a
note. Notes lie in a table of fixed size, where a new one can take the place of an old.
"""

import os
import struct
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

from agtrace.events import Handoff, Receive
from agtrace.tracer import launch, process, services
from agtrace.tracer.scope import Scope

_NOTE = struct.Struct("=QQQ")
"""A message's digest, its run and its sender's process."""
_SLOTS = 1 << 16


def is_wanted(scope: Scope) -> bool:
    """Say whether messages here are a team's. The command itself only seeds and collects."""
    run = scope.run
    if run.replaying or run.opened.test or not run.opened.launch:
        return False
    return bool(scope.act) or not run.opened.implicit or run.first_strand.name != "0"


def stamp(scope: Scope, message: Handoff) -> None:
    """Leave the note for a message that is about to be sent."""
    digest, trace = _digest(message), int(services.trace_of(scope.run), 16)
    with (
        suppress(OSError),
        open(_table(), "r+b", buffering=0) as table,
    ):  # the command may have gone
        os.pwrite(table.fileno(), _NOTE.pack(digest, trace, os.getpid()), _place(digest))


def scope_for(scope: Scope, message: Receive) -> Scope:
    """Join the run that sent a message, and return where to record the work on it."""
    run = scope.run
    with suppress(OSError):
        if (sent_by := _sender(message)) is None:
            # Such as the command's own signal to stop, which is not for the last sender's run.
            is_for_a_message = run.joined and not (run.joined.request or run.opened.command)
            return (process.root() or scope) if is_for_a_message and not scope.act else scope
        if not run.joined and sent_by != run.public_id:
            own = _whole(run.public_id) or _settle(run.public_id, _settle(sent_by, sent_by))
            services.join(run, own)
        if scope.act is None:
            return services.scope_for_trace(scope, _whole(sent_by) or sent_by)
    return scope


def _sender(message: Receive) -> str | None:
    """Return the run in which another process sent a message."""
    digest = _digest(message)
    with open(_table(), "rb", buffering=0) as table:
        note = os.pread(table.fileno(), _NOTE.size, _place(digest))
    noted, trace, sender = _NOTE.unpack(note.ljust(_NOTE.size, b"\0"))
    return f"{trace:016x}" if noted == digest and sender != os.getpid() else None


def _whole(run: str) -> str | None:
    """Return the run that this one is a part of, which may be itself, if that is settled."""
    link = _table().with_name(f"part-{run}")
    return os.readlink(link) if link.is_symlink() else None


def _settle(run: str, whole: str) -> str:
    """The first to ask decides, so two that write to each other at once cannot join each other."""
    with suppress(FileExistsError):
        _table().with_name(f"part-{run}").symlink_to(whole)
    return _whole(run) or run


def _digest(message: Handoff | Receive) -> int:
    assert message.external
    content = message.external.place.encode() + bytes(message.payload or b"")
    return int.from_bytes(blake2b(content, key=_key(), digest_size=8).digest())


def _place(digest: int) -> int:
    return digest % _SLOTS * _NOTE.size


@cache
def _table() -> Path:
    table = (launch.scratch() or Path(os.devnull)) / "postmarks"
    table.touch()
    return table


@cache
def _key() -> bytes:
    return process.start().folder.key()  # or a secret in a message could be guessed from its note
