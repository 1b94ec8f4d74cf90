"""Makes this process a replay: its one run is served from a recording, and no other is stored."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from agtrace.events import Opened
from agtrace.recording import Recording, read_parts
from agtrace.replay.program import guard
from agtrace.replay.program.player import Player
from agtrace.replay.program.report import Report
from agtrace.replay.protocol import RECORDING, TRIAL, Divergence, Plan
from agtrace.tracer import launch, process, secrets
from agtrace.tracer.effects import Effect
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope
from agtrace.tracer.source import Answer, Source


class ImportedFarEnough(BaseException):
    """Stops a script that is only being imported, at the point where it would begin a run."""


class ReplayProcess(process.Process):
    """A process that plays one recorded run."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.plan = Plan.load(scratch)
        lines = (scratch / RECORDING).read_text(encoding="utf-8").split("\n")
        self.recording: Recording = read_parts(lines, typed=True)[0]
        self.report = Report(scratch, self.masker)
        self.importing = False
        self.player: Player | None = None

    def open(self, opened: Opened) -> Run:
        recorded = self.recording.info.opened
        if self.importing:
            raise ImportedFarEnough
        one_of_many = recorded.entry or recorded.test
        if recorded.implicit or self.player or (one_of_many and opened.name != recorded.name):
            return self._bystander(opened)
        self.report.claim()
        run = self._play(opened)
        run.write(opened)
        return run

    def open_implicit(self) -> Run:
        opened = launch.opening(launch.program_name(), self.masker)
        opened.implicit = True
        recorded = self.recording.info.opened
        if not recorded.implicit:
            return self._bystander(opened)
        opened.launch = recorded.launch and (self.plan.new_run or recorded.run)
        return self._play(opened)

    def exit(self) -> None:
        super().exit()
        if self.player:
            self.player.exit()

    def after_fork(self) -> None:
        self.report.disown()
        if self.player:
            self.player.disown()

    def _play(self, opened: Opened) -> Run:
        recorded = self.recording.info.opened
        opened.run, opened.process = self.plan.new_run or recorded.run, self.name
        opened.parent, opened.origin = recorded.run, recorded.origin or recorded.run
        opened.test, opened.name = recorded.test, recorded.name
        opened.command = self.plan.command
        if recorded.launch:  # hooks went in at the first line, as they must next time
            opened.launch = opened.launch or recorded.launch
        keep = self.append if self.plan.new_run else None
        if self.plan.shuffle is not None:
            keep = Journal(Folder(self.report.scratch / TRIAL), self.name).append
        self.player = Player(self.recording, self.plan, self.report, opened, self.masker, keep)
        return self.player.run

    def _bystander(self, opened: Opened) -> Run:
        return Run(opened, self.masker, lambda line: None, _Outside(self))


class _Outside(Source):
    """What happens outside the replayed run was not recorded with it. It must not happen again."""

    def __init__(self, replay: ReplayProcess) -> None:
        self._replay = replay

    def answer(self, call: Scope) -> Answer | None:
        player = self._replay.player
        if isinstance(call, Effect) and call.is_tool and not (player and player.is_live):
            self._stop(player)
        return None  # the guard refuses a request's connection

    def _stop(self, player: Player | None) -> NoReturn:
        report = self._replay.report
        if player and report.verdict.complete:
            report.stop(None)
        report.stop(Divergence("A tool was called outside the run, and has no recording."))


def prepare() -> None:
    """Get ready to replay, before the program's first line."""
    replay = ReplayProcess(Path(os.environ[launch.SCRATCH_VARIABLE]))
    process.make_process = lambda: replay
    opened = replay.recording.info.opened
    if not replay.plan.may_go_live:
        _restore_environment(replay, opened)
    guard.install(replay.report, lambda: replay.player, replay.plan.may_go_live)
    if opened.launch:  # hook in at the same moment as the recording did
        process.start()


def _restore_environment(replay: ReplayProcess, opened: Opened) -> None:
    """Fill in unset keys and addresses, since clients insist on them though nothing is sent."""
    for name, value in opened.environment.items():
        is_key = secrets.MASK.fullmatch(value) and secrets.names_secret_variable(name, value)
        if (is_key or name.endswith(launch.ADDRESSES)) and not os.environ.get(name):
            with suppress(ValueError, OSError):
                os.environ[name] = replay.masker.unmask(value)
    for word in (*sys.orig_argv, *opened.command):  # stand-ins that the command line passed
        replay.masker.unmask(word)
