"""Runs a program again against its recording, and says whether it did the same."""

import operator
import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import orjson
from msgspec.structs import replace

from agtrace.errors import AgtraceError
from agtrace.events import PART, Gap, Http, Model, Tool
from agtrace.recording import Recording, RunInfo, join_infos, read_parts, read_recording
from agtrace.replay import roll
from agtrace.replay.cast import Cast
from agtrace.replay.command import Output, environment_for, execute, scratch_folder, why_untraced
from agtrace.replay.fence import Fence
from agtrace.replay.protocol import RECORDING, TRIAL, Divergence, Plan, Verdict
from agtrace.replay.record import closing_of
from agtrace.replay.restart import command_for, require_replayable
from agtrace.store import Store
from agtrace.store.fold import segments
from agtrace.store.references import stored_lines
from agtrace.tracer import launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal, read_lines
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker


@dataclass(frozen=True)
class Replayed:
    """What came of a replay."""

    original: RunInfo
    verdict: Verdict
    fork: str | None = None
    """The id of the new run, where one was stored."""

    @property
    def identical(self) -> bool:
        return self.verdict.divergence is None


@dataclass(frozen=True)
class Trial:
    """A replay that has ended, with those of its lines that are not stored yet."""

    run: str | None
    verdict: Verdict
    lines: bytes

    @property
    def recording(self) -> Recording | None:
        return read_recording(self.lines.decode().split("\n")[:-1]) if self.run else None


@dataclass(frozen=True)
class Replayer:
    """A recording, with the command that plays it."""

    store: Store
    recording: Recording
    cast: Cast
    lines: list[str]
    command: Sequence[str]
    cwd: str | None
    foreign: bool

    @classmethod
    def of(
        cls, store: Store, reference: str, command: Sequence[str] = (), alone: bool = False
    ) -> "Replayer":
        """Get a run ready to replay, or say why it cannot be. `command` replaces its own.

        With `alone`, take only the service's part that `reference` names.
        """
        first, *others = cls.of_parts(store, reference, command, alone)
        if others:
            raise AgtraceError(
                f"Run {first.recording.info.id} spans several services, and this works on one. "
                f"{_name_parts([replayer.recording for replayer in (first, *others)])}"
            )
        return first

    @classmethod
    def of_parts(
        cls, store: Store, reference: str, command: Sequence[str] = (), alone: bool = False
    ) -> "list[Replayer]":
        """Like `of`, for each service's part of a run."""
        lines, status, foreign = stored_lines(store, reference)
        parts = read_parts(lines, status=status)
        named = [part for part in parts if part.info.opened.run.startswith(reference)]
        chosen = (named or parts)[:1] if alone else parts
        own = _by_part(lines) if len(parts) > 1 else {parts[0].info.opened.run: lines}
        replayers = []
        for part in chosen:
            try:
                replayers.append(
                    cls._of_part(
                        store, part, own[part.info.opened.run], command, foreign, reference
                    )
                )
            except AgtraceError as error:
                if len(chosen) == 1:
                    raise
                raise AgtraceError(f"{error} {_name_parts(parts)}") from None
        return replayers

    @classmethod
    def _of_part(
        cls,
        store: Store,
        recording: Recording,
        lines: list[str],
        command: Sequence[str],
        foreign: bool,
        reference: str,
    ) -> "Replayer":
        cast = Cast(recording)
        require_replayable(recording, cast)
        if command:
            return cls(store, recording, cast, lines, command, None, foreign)
        if foreign:
            raise AgtraceError(
                "A run from a file never chooses what is executed. Name the command: "
                f"agtrace replay {reference} -- python app.py"
            )
        cwd = recording.info.opened.cwd
        if cwd and not os.path.isdir(cwd):
            raise AgtraceError(
                f"The run started in {cwd}, which is gone. Name the command to run from here: "
                f"agtrace replay {reference} -- python app.py"
            )
        return cls(store, recording, cast, lines, command_for(store, recording), cwd, foreign)

    def replay(
        self, plan: Plan | None = None, stdout: Output = None, stderr: Output = None
    ) -> Replayed:
        """Run the program once. A plan that changes anything stores the result as a new run."""
        trial = self.attempt(plan or Plan(), stdout, stderr)
        return Replayed(self.recording.info, trial.verdict, self.keep(trial))

    def attempt(
        self, plan: Plan, stdout: Output, stderr: Output, timeout: float | None = None
    ) -> Trial:
        """Like `replay`, but leave it to `keep` to store what the program has not stored."""
        self._check(plan)
        new_run = None if plan == Plan() else launch.new_id()
        plan = replace(plan, new_run=new_run, foreign=self.foreign, command=tuple(self.command))
        with scratch_folder() as scratch, Fence(scratch) as fence:
            (scratch / RECORDING).write_text("\n".join(self.lines), encoding="utf-8")
            plan.save(scratch)
            began = (scratch / RECORDING).stat().st_mtime
            environment = self._environment(scratch, new_run)
            around = operator.call if plan.may_go_live else fence.around
            code = execute(self.command, environment, self.cwd, stdout, stderr, timeout, around)
            if reason := why_untraced(scratch):
                raise AgtraceError(f"Cannot replay: {reason}")
            roll.wait_for(
                scratch, self.cast.needed, self.cast.exiting, may_start=self.cast.has_children
            )
            roll.end_others(scratch)
            verdicts = Verdict.load_all(scratch)
            lines = bytearray().join(
                read_lines(file, 0) for file in segments(Folder(scratch / TRIAL))
            )
        verdict = Verdict.of_all(verdicts)
        verdict.wrote = [file for file in verdict.wrote if _is_left_behind(file, began)]
        verdict.divergence = (
            verdict.divergence or self.cast.unplayed(verdicts, code) or self._ending(code, verdict)
        )
        if new_run and verdict.began and not verdict.closed:
            Scribe(new_run, Masker(self.store.folder.key), lines.extend).write(
                closing_of(new_run, code)
            )
        return Trial(new_run if verdict.began else None, verdict, bytes(lines))

    def keep(self, trial: Trial) -> str | None:
        if trial.lines:
            with closing(Journal(self.store.folder, launch.new_id())) as journal:
                journal.append(trial.lines)
        return trial.run

    def _environment(self, scratch: Path, new_run: str | None) -> dict[str, str]:
        opened = self.recording.info.opened
        command_run = (new_run or opened.run) if opened.is_command else opened.launch
        environment = environment_for(self.store.folder, scratch, command_run)
        environment[launch.REPLAY_VARIABLE] = "1"
        environment.pop("AGTRACE_DISABLE", None)
        if opened.split:
            environment[launch.SPLIT_VARIABLE] = "1"
        if (seed := opened.hash_seed) and seed.isdigit():
            environment["PYTHONHASHSEED"] = seed
        return environment

    def _check(self, plan: Plan) -> None:
        events = self.recording.by_seq
        if plan != Plan() and any(seq >= PART for seq in events):
            raise AgtraceError(
                f"Run {self.recording.info.id} spans several processes, and can only be replayed "
                "as it was: a change in one would not reach the others."
            )
        if plan.live_from is not None and plan.live_from not in events:
            raise AgtraceError(
                f"The run has no event {plan.live_from}. `agtrace show` gives the numbers."
            )
        for seq in plan.edits:
            if not isinstance(call := events.get(seq), Tool | Model | Http):
                found = f"a `{call.kind}` event" if call else "not in the run"
                raise AgtraceError(f"--set needs a tool or a model call, and {seq} is {found}.")
            if call.call is not None:
                raise AgtraceError(f"Event {seq} is inside the tool call {call.call}: set that.")

    def _ending(self, code: int, verdict: Verdict) -> Divergence | None:
        """Judge what only the outside of the process can see."""
        info = self.recording.info
        recorded = info.closed.exit_code if info.closed else None
        cut_short = verdict.stopped and info.joined  # a launcher, at its `trace`
        if recorded is not None and recorded != code and not cut_short:
            message = f"The program's exit status was {recorded}, and is now {code}."
            return Divergence(message, path="exit_code", recorded=recorded, actual=code)
        if gap := next((e for e in self.recording.events if isinstance(e, Gap)), None):
            return Divergence(f"The recording has a gap, so this is unsure: {gap.reason}.", gap.seq)
        return None


def replay_all(replayers: Sequence[Replayer], plan: Plan, stdout: Output = None) -> Replayed:
    """Replay the parts of one run in turn, as far as the first that diverges."""
    played = []
    for replayer in replayers:
        played.append(replayed := replayer.replay(plan, stdout))
        if not replayed.identical or len(replayers) == 1:
            return replayed
    whole = join_infos([replayed.original for replayed in played])
    verdict = Verdict.of_all([replayed.verdict for replayed in played])
    own = [shlex.join(p.command) for replayer in replayers for p in replayer.recording.processes]
    verdict.started = [command for command in verdict.started if not command.endswith((*own,))]
    return Replayed(whole, verdict)


def _by_part(lines: list[str]) -> dict[str, list[str]]:
    own = defaultdict(list)
    for line in lines:
        own[orjson.loads(line)["run"]].append(line)
    return own


def _name_parts(parts: Sequence[Recording]) -> str:
    names = ", ".join(f"{part.info.opened.run} ({part.info.name})" for part in parts)
    return f"The parts are {names}: give one with --alone."


def _is_left_behind(file: str, since: float) -> bool:
    """Say whether a file was changed, and is more than a library's lock or test of a folder."""
    hidden_or_lock = os.path.basename(file).startswith(".") or file.endswith(".lock")
    logs = filter(os.path.isfile, (file, f"{file}-wal"))
    changed = os.path.isfile(file) and max(map(os.path.getmtime, logs)) >= since
    return changed and (not hidden_or_lock or os.path.getsize(file) > 0)
