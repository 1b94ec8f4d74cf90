"""Makes this process a replay: its one run is served from a recording, and no other is stored."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakSet

import msgspec

from agtrace.adapters.imports import when_imported
from agtrace.adapters.runtime import channels, managers
from agtrace.events import AnyRecord, Command, Draw, Event, Opened, Receive
from agtrace.recording import read_parts
from agtrace.replay import explain, roll
from agtrace.replay.cast import Cast, Role
from agtrace.replay.program import guard
from agtrace.replay.program.player import Player
from agtrace.replay.program.report import Report
from agtrace.replay.protocol import RECORDING, TRIAL, Divergence, Plan
from agtrace.tracer import launch, lifecycle, process
from agtrace.tracer.effects import Effect
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal
from agtrace.tracer.origin import Origin
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope
from agtrace.tracer.secrets.environment import ADDRESSES
from agtrace.tracer.secrets.names import names_secret_variable
from agtrace.tracer.source import Answer, Source
from agtrace.tracer.strands import Strand
from agtrace.values.tags import MASK

_OPENER = "opener"
"""The command's first process is the one that opened the run, so its children's are others."""
_OFFLINE = {
    "asides": "redis redis.asyncio",
    "copies": "sqlite3.dbapi2 agent_framework._sessions agent_framework._workflows._checkpoint",
    "drivers": "psycopg psycopg2 asyncpg pymysql MySQLdb mysql.connector mariadb pyodbc "
    "langgraph.checkpoint.postgres langgraph.checkpoint.postgres.aio "
    "langgraph.store.postgres",
    "grpc": "grpc._channel grpc.aio._channel",
}
"""What keeps a replay from the program's servers, and the modules that each of these hooks."""


class ImportedFarEnough(BaseException):
    """Stops a script that is only being imported, at the point where it would begin a run."""


class ReplayProcess(lifecycle.Process):
    """A process that plays one recorded run."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.plan = Plan.load(scratch)
        lines = (scratch / RECORDING).read_text(encoding="utf-8").split("\n")
        self.recording = read_parts(lines, typed=True)[0]
        self.cast = Cast(self.recording)
        self.scratch = scratch
        self.report = Report(scratch, self.masker)
        self.importing = False
        self.player: Player | None = None
        self.bystanders: WeakSet[Run] = WeakSet()
        self.is_first = launch.take_ticket("replaying")
        if self.is_first and self.arguments == list(self.recording.info.opened.command[1:]):
            launch.mark(_OPENER)
        self._is_child_of_run = False
        self._attendance = roll.attend(scratch)

    def open(self, opened: Opened) -> Run:
        recorded = self.recording.info.opened
        if self.importing:
            raise ImportedFarEnough
        if recorded.is_command and self.recording.info.joined and self.is_first:
            self._leave_to_workers()
        one_of_many = recorded.entry or recorded.test
        is_another = self._is_child_of_run or (one_of_many and opened.name != recorded.name)
        is_another = is_another or (not self.is_first and (self.scratch / _OPENER).exists())
        if recorded.implicit or self.player or is_another:
            return self._bystander(opened)
        self.report.begin(0)
        run = self._play(self.cast.role(0), opened, self.report)
        run.write(opened)
        return run

    def open_dormant(self, opened: Opened) -> Run:
        return self._bystander(opened)

    def open_implicit(self) -> Run:
        opened = launch.opening(launch.program_name(), self.masker)
        opened.implicit = True
        recorded = self.recording.info.opened
        if recorded.launch or not recorded.implicit or self._forked or _is_helper("forkserver"):
            return self._bystander(opened)
        return self._play(self.cast.role(0), opened, self.report)

    def open_guest(self, origin: Origin, strand: str) -> Run:
        opened = launch.opening(launch.program_name(), self.masker)
        opened.implicit, opened.launch = True, origin.run
        if origin.run != (self.plan.new_run or self.recording.info.opened.run):
            return self._bystander(opened)
        report = Report(self.scratch, self.masker)
        command = None if strand == origin.strand else self.arguments
        role = self.cast.pick(origin.strand, command, report.reserve)
        return self._play(role, opened, report) if role else self._stranger(opened, strand)

    def leave(self, run: Run) -> None:
        if isinstance(player := run.source, Player) and player.role.process.origin:
            run.finish_calls()
            player.exit()
            player.gate.open()

    def exit(self) -> None:
        super().exit()
        if self.player:
            self.player.exit()

    def after_fork(self) -> None:
        os.close(self._attendance)
        self._attendance = roll.attend(self.scratch)
        self.report, self.player = Report(self.scratch, self.masker), None
        self.is_first = False
        super().after_fork()

    def go_on(self, run: Run, strand: Strand) -> None:
        if isinstance(run.source, Player):
            run.source.gate.active, self._is_child_of_run = False, True
            if role := self.cast.pick(strand.name, None, self.report.reserve):
                self._play(role, run.opened, self.report, run)
            else:
                run.serve_from(_Outside(self), self._refuse_teamwork)

    def _leave_to_workers(self) -> None:
        """End a launcher at its `trace`, which its workers joined, and which replays by itself."""
        if self.player is None or self.player.role.only_launches:
            own = {self.player.role.number} if self.player else set()
            roll.wait_for(self.scratch, self.cast.needed - own, self.cast.exiting)
            if self.player:
                self.report.reserve(self.player.role.number)
                self.report.verdict.complete = True
            self.report.stop(None)

    def _play(self, role: Role, opened: Opened, report: Report, run: Run | None = None) -> Run:
        recorded, joined = self.recording.info.opened, self.recording.info.joined
        opened.run, opened.process = self.plan.new_run or recorded.run, self.name
        opened.parent, opened.origin = recorded.run, recorded.origin or recorded.run
        opened.test, opened.name = recorded.test, recorded.name
        opened.command = self.plan.command
        if recorded.launch:  # hooks went in at the first line, as they must next time
            opened.launch = opened.launch or recorded.launch
        keep = self.append if self.plan.new_run else None
        if self.plan.shuffle is not None:
            keep = Journal(Folder(self.scratch / TRIAL), self.name).append
        player = Player(role, self.plan, report, opened, self.masker, keep, run)
        postmarked = any(isinstance(e, Receive) and e.external for e in role.recording.events)
        if joined and (joined.request or postmarked):  # neither of which comes again
            player.run.joined = joined
        player.comparer.pids = self.cast.pids, partial(roll.attendees, self.scratch)
        self.player, self.report = player, report
        self._runs.add(player.run)
        return player.run

    def _bystander(self, opened: Opened) -> Run:
        run = Run(opened, self.masker, lambda line: None, _Outside(self))
        self.bystanders.add(run)
        return run

    def _stranger(self, opened: Opened, strand: str) -> Run:
        """Return the run of a process that recorded nothing. It may still start those that did."""
        opened.run, self._is_child_of_run = opened.launch or opened.run, True
        run = Run(opened, self.masker, self._refuse_teamwork, _Outside(self))
        run.first_strand.name = strand
        self._runs.add(run)
        return run

    def _refuse_teamwork(self, line: bytes) -> None:
        event = msgspec.json.decode(line, type=AnyRecord)
        if isinstance(event, Event) and not isinstance(event, Draw):
            because = f"A process did what none did before: {shlex.join(sys.orig_argv)}"
            self.report.stop(explain.about(event, self.masker.mask_text(because)))


class _Outside(Source):
    """What happens outside the replayed run was not recorded with it. It must not happen again."""

    def __init__(self, replay: ReplayProcess) -> None:
        self._replay = replay

    def answer(self, call: Scope) -> Answer | None:
        player = self._replay.player
        if isinstance(call, Effect) and call.is_tool and not (player and player.is_live):
            self._stop(player)
        return None  # the guard refuses a request's connection

    def draw(self, strand: Strand, name: str, live: Callable[[], Any], arguments: Any) -> Any:
        # What the run sends to a queue is only compared, so nothing would ever arrive here.
        if name.startswith(channels.PREFIX) and not arguments and self._replay.cast.has_channels:
            because = f"A process outside the run waits in {name}, which replay does not feed."
            self._replay.report.stop(Divergence(because))
        return live()

    def _stop(self, player: Player | None) -> NoReturn:
        report = self._replay.report
        if player and report.verdict.complete:
            report.stop(None)
        report.stop(Divergence("A tool was called outside the run, and has no recording."))


def _is_helper(name: str) -> bool:
    """Say whether this is one of the processes that multiprocessing keeps for itself."""
    return f"from multiprocessing.{name} import" in sys.orig_argv[-1]


def this_replay() -> ReplayProcess:
    replay = process.make_process()
    assert isinstance(replay, ReplayProcess)
    return replay


def prepare() -> None:
    """Get ready to replay, before the program's first line."""
    if _is_helper("resource_tracker"):  # it must outlive the others, to clean up after them
        return
    replay = ReplayProcess(Path(os.environ[launch.SCRATCH_VARIABLE]))
    process.make_process = lambda: replay
    opened = replay.recording.info.opened
    if not replay.plan.may_go_live:
        _restore_environment(replay, opened)
        for hook, modules in _OFFLINE.items():
            for module in modules.split():
                when_imported(module, f"{__package__}.{hook}")
    commands = (event for event in replay.recording.events if type(event) is Command)
    managers.is_audited = any(command.server.startswith(managers.SERVER) for command in commands)
    guard.install(replay)
    if opened.launch:  # hook in at the same moment as the recording did
        process.start()


def _restore_environment(replay: ReplayProcess, opened: Opened) -> None:
    """Fill in unset keys and addresses, since clients insist on them though nothing is sent."""
    for name, value in opened.environment.items():
        is_key = MASK.fullmatch(value) and names_secret_variable(name, value)
        if (is_key or name.endswith(ADDRESSES)) and not os.environ.get(name):
            with suppress(ValueError, OSError):
                os.environ[name] = replay.masker.unmask(value)
    for word in (*sys.orig_argv, *opened.command):  # stand-ins that the command line passed
        replay.masker.unmask(word)
