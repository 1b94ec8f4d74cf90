"""Plays a recording to a run: the `Source` that serves its effects and checks its events."""

import threading
from collections.abc import Callable
from typing import Any

from agtrace import events
from agtrace.adapters.runtime import channels, handlers
from agtrace.events import PART, Call, Closed, Draw, Event, Opened, Piece, Tool, Turn
from agtrace.recording import read_record
from agtrace.replay import explain, roll
from agtrace.replay.cast import Role
from agtrace.replay.compare import Comparer
from agtrace.replay.program.answers import Served
from agtrace.replay.program.checker import Checker
from agtrace.replay.program.endings import Endings
from agtrace.replay.program.gate import Gate, Release
from agtrace.replay.program.keeper import Keeper
from agtrace.replay.program.report import Report
from agtrace.replay.program.schedule import Schedule
from agtrace.replay.program.script import Script
from agtrace.replay.program.shuffle import Shuffle
from agtrace.replay.program.stock import Request, Stock
from agtrace.replay.protocol import Divergence, Plan
from agtrace.summary import preview
from agtrace.tracer.effects import Effect
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.secrets.masking import Masker
from agtrace.tracer.source import Answer, Source
from agtrace.tracer.strands import Strand
from agtrace.values.decode import Unfaithful, decode
from agtrace.values.pieces import Assembler


class Player(Source):
    """Holds a run to its recording: exactly at first, loosely once a fork has changed something."""

    def __init__(
        self,
        role: Role,
        plan: Plan,
        report: Report,
        opened: Opened,
        masker: Masker,
        keep: Callable[[bytes], None] | None,
        run: Run | None = None,
    ) -> None:
        """`run` is given in a forked child, which goes on with its parent's."""
        recording, self.role = role.recording, role
        self.script = Script(recording)
        self.plan, self.report, self.masker = plan, report, masker
        self.run = run or Run(opened, masker, self._hear, self)
        self.run.serve_from(self, self._hear)
        self.run.seq = role.number * PART
        self.run.first_strand.name = role.process.strand
        self.is_live = False
        self.hurries = True
        self._keeper = keep and Keeper(opened, masker, keep)
        self._pieces = Assembler(typed=True)
        began = recording.info.opened
        period = began.time, max((event.time for event in recording.events), default=began.time)
        self.comparer = Comparer(plan.foreign, role.process.pid or began.pid, period)
        self.is_exact = plan.shuffle is None
        self.schedule = Schedule(self.script.cues(role.number), self._stalled, self._rests)
        self.gate: Gate = (
            self.schedule if plan.shuffle is None else Shuffle(recording, plan.shuffle)
        )
        self.schedule.active = self.gate is self.schedule
        self._answers: dict[int, Call] = {}
        self.served: set[int] = set()
        """The calls that are being served, and those that their bodies made."""
        self._stock = Stock(self.script, self.comparer)
        self.checker = Checker(recording, self.comparer)
        self.endings = Endings(self)
        self._was_signalled = any(t.what.startswith(handlers.SIGNAL) for t in recording.turns)
        self.events_left = len(recording.events)
        self._ended = recording.info.closed is None or opened.is_command

    def wait(self, strand: Strand, turn: str | None = None) -> None:
        self._deliver_signals(strand)
        if turn is None and self.endings.was_killed_at(strand):
            self.endings.recording_ends()
        if self.gate.active:
            self.gate.wait(strand, turn)

    async def arrive(self, strand: Strand, cancelled: bool = False) -> None:
        if self.endings.was_killed_at(strand):
            await self.endings.arrive_last()
        await self.gate.arrive(strand, cancelled)

    def outcome(self, strand: Strand, turn: str) -> str | None:
        self._deliver_signals(strand)
        return self.gate.outcome(strand, turn)

    def allows_write(self, strand: Strand, path: events.Path) -> bool:
        expected = self.schedule.next_event(strand.name)
        is_expected = isinstance(expected, events.Write) and expected.path == path
        return is_expected or not self.schedule.active

    def defer(self, strand: Strand, turn: str, release: Release) -> bool:
        return self.gate.defer(strand, turn, release)

    def abandon(self, strand: Strand) -> None:
        self.gate.abandon(strand)

    def blocked(self) -> None:
        self.gate.blocked()

    def linger(self, strand: Strand) -> bool:
        return self.endings.linger(strand)

    def answer(self, call: Scope) -> Answer | None:
        recorded = self._answers.pop(call.seq, None)
        if recorded is None or not isinstance(call, Effect):
            return None
        edited = recorded.seq in self.plan.edits
        if recorded.seq in self.script.running_tools and not edited:
            return None
        self.is_exact &= not edited
        return Served(self, call, recorded)

    def draw(self, strand: Strand, name: str, live: Callable[[], Any], arguments: Any) -> Any:
        with lock:
            self.wait(strand)
            self._go_live_if_due(self.run.seq + 1)
            recorded = None if self.is_live else self._stock.next_draw(name, strand.name)
            if recorded and (name == "input" or self._same(recorded.arguments, arguments)):
                self._stock.use(recorded)
                try:
                    return decode(self.masker.unmask(recorded.value))
                except Unfaithful as problem:
                    because = f"Cannot serve {name}: it gave {problem}."
                    self.report.stop(explain.about(recorded, because))
            if name.startswith(channels.PREFIX) and not self.is_live:  # it might wait for ever
                now = Draw(name=name, arguments=self.masker.mask(arguments), strand=strand.name)
                now.value = recorded and recorded.value
                expected = self.schedule.next_event(strand.name)
                self.depart(explain.unexpected(now, expected, self.script.recording.events))
            if name == "input" and not self.is_live:
                self.depart(Divergence("The program asks for more input than it was given."))
        return live()  # an exact replay then finds that the event differs

    def depart(self, divergence: Divergence) -> None:
        """Leave the recording: go live if the plan says so, and stop otherwise."""
        if not self.plan.live:
            self.report.stop(divergence)
        self.report.diverge(divergence)
        self._go_live()

    def closing(self) -> None:
        closed = self.script.recording.info.closed
        self.endings.let_others_reach(closed.last if closed else 0)

    def exit(self) -> None:
        if self.is_exact and self.report.verdict.began and not self.report.verdict.divergence:
            self.endings.let_others_reach()
            if expected := self.schedule.next_event():
                self.report.diverge(explain.missing(expected, "The program ended early."))
        self.report.verdict.left = True
        self.report.save()

    def _deliver_signals(self, strand: Strand) -> None:
        while self._was_signalled and (number := self.schedule.take(strand, handlers.SIGNAL)):
            handlers.deliver(self.run, int(number))

    def _same(self, recorded: Any, actual: Any) -> bool:
        return not self.comparer.first_difference(recorded, self.masker.mask(actual))

    def _hear(self, line: bytes) -> None:
        """Take one line that the run has written, as a journal would."""
        try:
            self._follow(line)
        except Exception as error:  # the tracer would carry on, and might then go live
            self.report.stop(Divergence(f"agtrace failed while replaying: {error!r}"))

    def _follow(self, line: bytes) -> None:
        record = read_record(line.decode(), self._pieces)
        if isinstance(record, Event) and not self.report.verdict.began:
            self.report.begin(self.role.number)
        if self._keeper:
            self._keeper.add(record, line)
        if isinstance(record, Piece):
            self._pieces.add(record.id, record.base, record.value)
        elif isinstance(record, Turn) and self.gate.active:
            self.gate.passed(record.strand, None, record.what)
        elif isinstance(record, Event):
            self._on_event(record)
        elif isinstance(record, events.Release) and (divergence := self.checker.release(record)):
            self._differ(divergence, in_order=True)
        elif isinstance(record, Opened) and (divergence := self.checker.boundary(record)):
            self.depart(divergence)
        elif isinstance(record, Closed):
            self._on_close(record)
        if self._ended and self.events_left <= 0 and not self.report.verdict.complete:
            self.report.verdict.complete = True
            self.report.save()

    def _on_event(self, event: Event) -> None:
        if self._outlives_the_run():
            if isinstance(event, Request):  # the recording ended before it got this far
                self.report.stop(None)
            return
        self._go_live_if_due(event.seq)
        expected = self.schedule.next_event(event.strand) if self.schedule.active else None
        if self.schedule.active and (divergence := self.checker.event(event, expected)):
            self._differ(divergence, in_order=type(expected) is type(event))
        self.events_left -= 1
        roll.step(self.report.scratch)
        if isinstance(event, Tool) and event.call in self.served:
            self.served.add(event.seq)  # only an echo of a call that a served tool made
        elif isinstance(event, Request) and not self.is_live and event.call not in self.served:
            self._find_answer(event, expected if self.is_exact else None)
        if self.gate.active:
            self.gate.passed(event.strand, event, "")

    def _outlives_the_run(self) -> bool:
        """Say whether this is a background thread, which runs until the process ends."""
        return self.is_exact and self.report.verdict.complete and threading.current_thread().daemon

    def _differ(self, divergence: Divergence, in_order: bool) -> None:
        if self.is_exact:
            self.depart(divergence)
            return
        # After an edit, values are meant to differ. The order is kept for as long as it fits.
        self.report.diverge(divergence)
        if not in_order:
            self._drop_schedule()

    def _find_answer(self, call: Request, match: Event | None) -> None:
        match = match or self._stock.same_as(call)
        if isinstance(match, Request):
            self._answers[call.seq] = match
            self._stock.use(match)
            if match.seq not in self.script.running_tools or match.seq in self.plan.edits:
                self.served.add(call.seq)
        else:
            self.depart(explain.unexpected(call, None, self.script.recording.events))

    def _on_close(self, closed: Closed) -> None:
        self._ended = self.report.verdict.closed = True
        self.report.save()
        expected = self.schedule.next_event() if self.schedule.active else None
        recorded = self.script.recording.info.closed
        if expected and (recorded is None or expected.seq <= recorded.last):
            error = f" with {preview(closed.error)}" if closed.error else ""
            self.report.diverge(explain.missing(expected, f"The run ended early{error}."))
            self._drop_schedule()
        elif self.schedule.active:
            self.schedule.end_turns()
        else:
            self.gate.open()
        if divergence := self.checker.boundary(closed):
            self.report.diverge(divergence)

    def _stalled(self, expected: Event, waiting: list[str]) -> None:
        agents = {
            event.strand: event.agent for event in self.script.recording.events if event.agent
        }
        names = sorted({agents.get(strand) or f"strand {strand}" for strand in waiting})
        because = (
            f"The next step cannot happen: {expected.agent or 'the program'} does not take it, "
            f"and waiting for it are: {', '.join(names)}."
        )
        if self.is_exact:
            self.depart(explain.missing(expected, because))
        else:
            self._drop_schedule()

    def _rests(self) -> None:
        """Let a parent send its signal, if all that this process waits for is to be cancelled."""
        verdict, expected = self.report.verdict, self.schedule.next_event()
        if getattr(expected, "outcome", None) == "cancelled" and not verdict.awaits_signal:
            verdict.awaits_signal = True
            self.report.save()

    def _go_live_if_due(self, seq: int) -> None:
        if self.plan.live_from is not None and seq >= self.plan.live_from and not self.is_live:
            self.report.diverge(
                Divergence(f"Live from event {self.plan.live_from}, as asked.", seq)
            )
            self._go_live()

    def _go_live(self) -> None:
        self.is_live, self.is_exact = True, False
        self._drop_schedule()

    def _drop_schedule(self) -> None:
        self.hurries = False
        self.gate.open()
        self.schedule.active = False
