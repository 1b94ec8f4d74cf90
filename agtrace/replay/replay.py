"""Runs a program again against its recording, and says whether it did the same."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from agtrace.errors import AgtraceError
from agtrace.events import PART, Gap, Http, Model, Tool
from agtrace.recording import Recording, read_recording
from agtrace.replay import explain
from agtrace.replay.command import Output, environment_for, execute, scratch_folder, why_untraced
from agtrace.replay.protocol import RECORDING, TRIAL, Divergence, Plan, Verdict
from agtrace.replay.record import closing_of
from agtrace.store import Store
from agtrace.store.export import stored_lines
from agtrace.store.fold import segments
from agtrace.tracer import launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal, read_lines
from agtrace.tracer.masking import Masker
from agtrace.tracer.scribe import Scribe


@dataclass(frozen=True)
class Replayed:
    """What came of a replay."""

    original: Recording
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
    lines: list[str]
    command: Sequence[str]
    cwd: str | None
    foreign: bool

    @classmethod
    def of(cls, store: Store, reference: str, command: Sequence[str] = ()) -> "Replayer":
        """Get a run ready to replay, or say why it cannot be. `command` replaces its own."""
        lines, status, foreign = stored_lines(store, reference)
        recording = read_recording(lines, status=status)
        _require_replayable(recording)
        if command:
            return cls(store, recording, lines, command, None, foreign)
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
        return cls(store, recording, lines, _command_for(store, recording), cwd, foreign)

    def replay(
        self, plan: Plan | None = None, stdout: Output = None, stderr: Output = None
    ) -> Replayed:
        """Run the program once. A plan that changes anything stores the result as a new run."""
        trial = self.attempt(plan or Plan(), stdout, stderr)
        return Replayed(self.recording, trial.verdict, self.keep(trial))

    def attempt(
        self, plan: Plan, stdout: Output, stderr: Output, timeout: float | None = None
    ) -> Trial:
        """Like `replay`, but leave it to `keep` to store what the program has not stored."""
        self._check(plan)
        new_run = None if plan == Plan() else launch.new_id()
        plan = replace(plan, new_run=new_run, foreign=self.foreign, command=tuple(self.command))
        with scratch_folder() as scratch:
            (scratch / RECORDING).write_text("\n".join(self.lines), encoding="utf-8")
            plan.save(scratch)
            environment = self._environment(scratch)
            code = execute(self.command, environment, self.cwd, stdout, stderr, timeout)
            if reason := why_untraced(scratch):
                raise AgtraceError(f"Cannot replay: {reason}")
            verdict = Verdict.load(scratch)
            lines = bytearray().join(
                read_lines(file, 0) for file in segments(Folder(scratch / TRIAL))
            )
        verdict.wrote = [file for file in verdict.wrote if _is_left_behind(file)]
        verdict.divergence = verdict.divergence or self._ending(verdict, code)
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

    def _environment(self, scratch: Path) -> dict[str, str]:
        environment = environment_for(self.store.folder, scratch) | {launch.REPLAY_VARIABLE: "1"}
        environment.pop("AGTRACE_DISABLE", None)
        if self.recording.info.opened.split:
            environment[launch.SPLIT_VARIABLE] = "1"
        if (seed := self.recording.info.opened.hash_seed) and seed.isdigit():
            environment["PYTHONHASHSEED"] = seed
        return environment

    def _check(self, plan: Plan) -> None:
        events = self.recording.by_seq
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

    def _ending(self, verdict: Verdict, code: int) -> Divergence | None:
        """Judge what only the outside of the process can see."""
        info = self.recording.info
        if not verdict.complete:
            what = "before it finished" if verdict.began else "and never began"
            because = f"The program ended with status {code} {what} the recorded run."
            first = None if verdict.began else next(iter(self.recording.events), None)
            return explain.missing(first, because) if first else Divergence(because)
        recorded = info.closed.exit_code if info.closed else None
        if recorded is not None and recorded != code:
            message = f"The program's exit status was {recorded}, and is now {code}."
            return Divergence(message, path="exit_code", recorded=recorded, actual=code)
        if gap := next((e for e in self.recording.events if isinstance(e, Gap)), None):
            return Divergence(f"The recording has a gap, so this is unsure: {gap.reason}.", gap.seq)
        return None


def _is_left_behind(file: str) -> bool:
    """Say whether a file is more than a library's lock, or its test of a folder."""
    hidden_or_lock = os.path.basename(file).startswith(".") or file.endswith(".lock")
    return os.path.isfile(file) and (not hidden_or_lock or os.path.getsize(file) > 0)


def _require_replayable(recording: Recording) -> None:
    info = recording.info
    if info.opened.source in ("transcript", "otel"):
        raise AgtraceError(
            f"Run {info.id} was imported, and cannot be replayed: it holds what was said, "
            "but not the program or the effects to serve it."
        )
    if info.status == "running":
        raise AgtraceError(f"Run {info.id} is still running. Replay it when it has ended.")
    if any(event.seq >= PART for event in recording.events):
        raise AgtraceError(f"Run {info.id} spans several processes, and replay runs only one.")
    if recording.lost:
        raise AgtraceError(f"Run {info.id} cannot be replayed: {recording.lost} events are lost.")


def _command_for(store: Store, recording: Recording) -> list[str]:
    opened = recording.info.opened
    # A secret that was an argument comes back as a stand-in, which the program then masks alike.
    command: list[str] = Masker(store.folder.key).unmask(list(opened.command))
    python = command[0] if command else sys.executable
    siblings = [] if opened.launch == opened.run else store.runs(process=opened.process)
    alone = all(run.id == opened.run and not run.opened.ordinal for run in siblings)
    if opened.test and not opened.implicit and (alone or not opened.entry):
        return [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", opened.test]
    if command and (alone or opened.launch == opened.run) and not opened.forked:
        return command
    if opened.entry and "<locals>" not in opened.entry:
        return [python, "-m", "agtrace.replay.program.entry"]
    why = "shared its process with other runs" if command else "began in an interactive session"
    why = "began in a worker that another process started" if opened.forked else why
    raise AgtraceError(
        f"Run {opened.run} {why}, so no command line repeats it alone. Put `@agtrace.trace` on "
        "a top-level function that does the work, and each call of it will replay by itself."
    )
