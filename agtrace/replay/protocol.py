"""What the command line asks of a replayed process, and what that reports back."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from agtrace.tracer.launch import append

RECORDING = "recording.jsonl"
TRIAL = "trial"
"""Where a shuffled run is written, until it proves worth keeping."""
DEBUGGED = "debugged"
HELPER_SOCKETS = re.compile("pymp-|listener-")
"""The files through which multiprocessing reaches its own helpers."""
USE_A_TOOL = "Mark the function that does this with `@agtrace.tool`, and record again."
_PLAN = "plan.json"
_VERDICTS = "verdicts.jsonl"


class Plan(Struct, frozen=True):
    """How to replay. With no field set: exactly."""

    live_from: int | None = None
    live: bool = False
    """Go live from the first divergence."""
    edits: dict[int, Any] = {}
    """For the `seq` of a call, the result to serve instead."""
    shuffle: int | None = None
    """The seed of another schedule to follow."""
    new_run: str | None = None
    """The id to store the replay under, if it is to be stored."""
    command: tuple[str, ...] = ()
    foreign: bool = False
    """The recording is from another store, whose masks are keyed differently."""

    @property
    def may_go_live(self) -> bool:
        return self.live or self.live_from is not None

    def save(self, scratch: Path) -> None:
        (scratch / _PLAN).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, scratch: Path) -> "Plan":
        return msgspec.json.decode((scratch / _PLAN).read_bytes(), type=cls)


class Divergence(Struct):
    """The first point at which a replay left its recording."""

    message: str
    seq: int | None = None
    """The nearest recorded event."""
    agent: str | None = None
    path: str | None = None
    """Where the two events differ."""
    recorded: Any = None
    actual: Any = None
    reordered: bool = False
    """The two events hold the same things in another order."""
    stand_ins: list[str] = []
    """The masks of secrets for which a made-up value was served."""


class Verdict(Struct):
    """How a replay went. It is saved whenever it changes, as the process may end at any moment."""

    process: int | None = None
    """The number of the recorded process that this one plays. Each has a verdict of its own."""
    began: bool = False
    complete: bool = False
    """Every recorded event has happened again."""
    awaits_signal: bool = False
    left: bool = False
    """The process has come to its exit."""
    closed: bool = False
    """The program itself ended its run."""
    stopped: bool = False
    """agtrace ended the program."""
    divergence: Divergence | None = None
    diverged_at: float = 0.0
    """By the monotonic clock."""
    wrote: list[str] = []
    started: list[str] = []
    refused: list[str] = []
    unfenced: bool = False
    """Connections from native code could be neither seen nor refused."""

    def save(self, scratch: Path, name: str) -> None:
        append(scratch / _VERDICTS, msgspec.json.encode((name, self)) + b"\n")

    @classmethod
    def load_all(cls, scratch: Path) -> "list[Verdict]":
        """Return the latest verdict under each name."""
        file = scratch / _VERDICTS
        saved = file.read_bytes().rpartition(b"\n")[0] if file.exists() else b""
        return list(dict(msgspec.json.Decoder(tuple[str, Verdict]).decode_lines(saved)).values())

    @classmethod
    def of_all(cls, verdicts: "list[Verdict]") -> "Verdict":
        """Return the verdict on several processes. The first divergence may explain the rest."""
        diverged = [verdict for verdict in verdicts if verdict.divergence]
        first = min(diverged, key=lambda verdict: verdict.diverged_at, default=cls())
        whole = cls(divergence=first.divergence)
        for flag in ("began", "closed", "stopped", "unfenced"):
            setattr(whole, flag, any(getattr(verdict, flag) for verdict in verdicts))
        for notes in ("wrote", "started", "refused"):
            each = (note for verdict in verdicts for note in getattr(verdict, notes))
            setattr(whole, notes, list(dict.fromkeys(each)))
        return whole
