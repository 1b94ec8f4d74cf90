"""What a process or a pool job is told of the call that started it."""

import os
from zlib import crc32

import msgspec

from agtrace.tracer import launch
from agtrace.tracer.scope import Scope


class Origin(msgspec.Struct, frozen=True):
    """A point in a run, from which work goes on in another process."""

    run: str
    store: str
    strand: str = ""
    """Names the call, as a replay will. Empty for what the command itself started."""
    causes: dict[str, int] = {}
    public_id: str | None = None
    trace: str | None = None
    """The run that this one has joined."""
    agent: str | None = None
    act: int | None = None


def origin_in(scope: Scope, label: str, store: str) -> Origin:
    """Return the origin of what this scope is about to start."""
    scope.look()
    run, strand = scope.run, scope.strand().spawn(label)
    run.has_children = True
    trace = run.joined.trace if run.joined else None
    return Origin(
        run.id, store, strand.name, strand.pending, run.opened.origin, trace, scope.agent, scope.act
    )


def as_variable(origin: Origin) -> str:
    """Another program gets no act: its agents are not called, and it has inputs of its own."""
    return msgspec.json.encode(msgspec.structs.replace(origin, agent=None, act=None)).decode()


def inherited() -> Origin | None:
    """Return this program's origin, under `agtrace run`."""
    try:
        return msgspec.json.decode(os.environ.get(launch.ORIGIN_VARIABLE, ""), type=Origin)
    except msgspec.DecodeError:
        return None


def program_strand(origin: Origin, masked_arguments: list[str]) -> str:
    """Name this program's first strand. A shell can start several programs from one origin."""
    if not origin.strand and launch.take_ticket(launch.MAIN_TICKET):
        return "0"
    name = f"{origin.strand or 'shell'}.{crc32(os.fsencode(' '.join(masked_arguments))):x}"
    return f"{name}-{launch.count(f'{crc32(name.encode()):x}') or os.getpid()}.0"
