"""Plays a recording to a run: the `Source` that serves its effects and checks its events."""

import math
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from agtrace import events
from agtrace.adapters.runtime import channels, handlers
from agtrace.events import PART, Call, Closed, Draw, Event, Joined, Opened, Piece, Tool, Turn, Yield
from agtrace.recording import read_record
from agtrace.replay import explain
from agtrace.replay.cast import Role
from agtrace.replay.compare import Comparer, content
from agtrace.replay.program.answers import Served
from agtrace.replay.program.gate import Gate, Release
from agtrace.replay.program.report import Report
from agtrace.replay.program.schedule import Schedule
from agtrace.replay.program.script import Script
from agtrace.replay.program.shuffle import Shuffle
from agtrace.replay.protocol import Divergence, Plan
from agtrace.summary import preview
from agtrace.tracer.effects import Effect
from agtrace.tracer.masking import Masker
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.source import Answer, Source
from agtrace.tracer.strands import Strand
from agtrace.values.decode import Unfaithful, decode
from agtrace.values.pieces import Assembler

_EFFECTS = (events.Tool, events.Model, events.Http, events.Command)
_WHO_ASKED = ("agent", "act", "call")
_PATIENCE = 3.0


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
        self._keep = keep
        self._prelude: list[bytes] | None = [] if opened.implicit else None
        self._pieces = Assembler(typed=True)
        self.comparer = Comparer(plan.foreign, role.process.pid or recording.info.opened.pid)
        self._exact = plan.shuffle is None
        self._schedule = Schedule(self.script.cues(role.number), self._stalled, self._rests)
        self.gate: Gate = (
            self._schedule if plan.shuffle is None else Shuffle(recording, plan.shuffle)
        )
        self._schedule.active = self.gate is self._schedule
        self._answers: dict[int, Call] = {}
        self.served: set[int] = set()
        """The calls that are being served, and those that their bodies made."""
        self._unused: dict[tuple[str, str], dict[int, Event]] = defaultdict(dict)
        for event in recording.events:
            if isinstance(event, (*_EFFECTS, Draw)) and not self.script.is_hidden(event):
                self._unused[event.kind, event.name][event.seq] = event
        self._withheld: dict[int, tuple[Yield, Yield]] = {}
        """The items that cannot be compared until they are released, each with its recording."""
        self._was_signalled = any(t.what.startswith(handlers.SIGNAL) for t in recording.turns)
        self._events_left = len(recording.events)
        self._ended = recording.info.closed is None or opened.is_command

    def wait(self, strand: Strand, turn: str | None = None) -> None:
        self._deliver_signals(strand)
        if turn is None and self._was_killed_here(strand):
            self.recording_ends()
        if self.gate.active:
            self.gate.wait(strand, turn)

    async def arrive(self, strand: Strand, cancelled: bool = False) -> None:
        if self._was_killed_here(strand):
            await self.arrive_last()
        await self.gate.arrive(strand, cancelled)

    def outcome(self, strand: Strand, turn: str) -> str | None:
        self._deliver_signals(strand)
        return self.gate.outcome(strand, turn)

    def defer(self, strand: Strand, turn: str, release: Release) -> bool:
        return self.gate.defer(strand, turn, release)

    def abandon(self, strand: Strand) -> None:
        self.gate.abandon(strand)

    def blocked(self) -> None:
        self.gate.blocked()

    def linger(self, strand: Strand) -> bool:
        if self._schedule.next_event(strand.name) or not threading.current_thread().daemon:
            return False
        self.blocked()
        deadline = time.monotonic() + _PATIENCE
        while not self.report.verdict.complete and time.monotonic() < deadline:
            time.sleep(0.01)
        return True

    def answer(self, call: Scope) -> Answer | None:
        recorded = self._answers.pop(call.seq, None)
        if recorded is None or not isinstance(call, Effect):
            return None
        edited = recorded.seq in self.plan.edits
        if recorded.seq in self.script.running_tools and not edited:
            return None
        self._exact &= not edited
        return Served(self, call, recorded)

    def draw(self, strand: Strand, name: str, live: Callable[[], Any], arguments: Any) -> Any:
        with lock:
            self.wait(strand)
            self._go_live_if_due(self.run.seq + 1)
            unused = () if self.is_live else self._unused["draw", name].values()
            fitting = (d for d in unused if isinstance(d, Draw) and d.strand == strand.name)
            recorded = next(fitting, None)
            if recorded and (name == "input" or self._same(recorded.arguments, arguments)):
                del self._unused["draw", name][recorded.seq]
                try:
                    return decode(self.masker.unmask(recorded.value))
                except Unfaithful as problem:
                    because = f"Cannot serve {name}: it gave {problem}."
                    self.report.stop(explain.about(recorded, because))
            if name.startswith(channels.PREFIX) and not self.is_live:  # it might wait for ever
                now = Draw(name=name, arguments=self.masker.mask(arguments), strand=strand.name)
                now.value = recorded and recorded.value
                expected = self._schedule.next_event(strand.name)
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
        self.let_others_reach(closed.last if closed else 0)

    def let_others_reach(self, seq: float = math.inf) -> None:
        """Wait while other threads play their events up to this one, as long as they get on."""
        self.blocked()
        reached, deadline = -1, 0.0
        while self._exact and threading.active_count() > 1:
            with lock:
                expected = self._schedule.next_event()
            if self.run.seq != reached:
                reached, deadline = self.run.seq, time.monotonic() + _PATIENCE
            if expected is None or expected.seq > seq or time.monotonic() > deadline:
                return
            time.sleep(0.005)

    async def arrive_last(self) -> None:
        """Let the other tasks finish the recording, for a call that never ended."""
        import asyncio

        deadline = time.monotonic() + _PATIENCE
        while self._events_left and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    def exit(self) -> None:
        if self._exact and self.report.verdict.began and not self.report.verdict.divergence:
            self.let_others_reach()
            if expected := self._schedule.next_event():
                self.report.diverge(explain.missing(expected, "The program ended early."))
        self.report.verdict.left = True
        self.report.save()

    def recording_ends(self) -> None:
        """Hold a child or a thread that was ended at this point, until that happens again."""
        if self.role.was_killed:
            self.gate.hold(lambda: self.report.verdict.complete, _PATIENCE)
            self.gate.hold(lambda: False, _PATIENCE)
            os.kill(os.getpid(), signal.SIGKILL)
        elif threading.current_thread().daemon and self.script.recording.info.status != "crashed":
            # It was still waiting, as a worker does for its next job, when the program ended.
            self.gate.hold(lambda: False, math.inf)

    def _deliver_signals(self, strand: Strand) -> None:
        while self._was_signalled and (number := self._schedule.take(strand, handlers.SIGNAL)):
            handlers.deliver(self.run, int(number))

    def _was_killed_here(self, strand: Strand) -> bool:
        return self.role.was_killed and not self._schedule.next_event(strand.name)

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
        if not isinstance(record, Joined):  # a fork is a run of its own
            self._store(line, isinstance(record, Event))
        if isinstance(record, Piece):
            self._pieces.add(record.id, record.base, record.value)
        elif isinstance(record, Turn) and self.gate.active:
            self.gate.passed(record.strand, None, record.what)
        elif isinstance(record, Event):
            self._on_event(record)
        elif isinstance(record, events.Release) and record.of in self._withheld:
            item, expected = self._withheld.pop(record.of)
            self._check(replace(item, value=record.value, withheld=False), expected)
        elif isinstance(record, Closed | Opened):
            self._on_boundary(record)
        if self._ended and self._events_left <= 0 and not self.report.verdict.complete:
            self.report.verdict.complete = True
            self.report.save()

    def _store(self, line: bytes, is_event: bool) -> None:
        # Several processes of a command get this far. Only the one that has events is the fork.
        if self._keep is None:
            return
        if self._prelude is None:
            self._keep(line)
        elif not is_event:
            self._prelude.append(line)
        else:
            prelude, self._prelude = self._prelude, None
            Scribe(self.run.id, self.masker, self._keep).write(self.run.opened)
            self._keep(b"".join([*prelude, line]))

    def _on_event(self, event: Event) -> None:
        if self._outlives_the_run():
            if isinstance(event, _EFFECTS):  # the recording ended before it got this far
                self.report.stop(None)
            return
        self._go_live_if_due(event.seq)
        expected = self._schedule.next_event(event.strand) if self._schedule.active else None
        if self._schedule.active:
            self._check(event, expected)
        self._events_left -= 1
        if isinstance(event, Tool) and event.call in self.served:
            self.served.add(event.seq)  # only an echo of a call that a served tool made
        elif isinstance(event, _EFFECTS) and not self.is_live and event.call not in self.served:
            self._find_answer(event, expected if self._exact else None)
        if self.gate.active:
            self.gate.passed(event.strand, event, "")

    def _outlives_the_run(self) -> bool:
        """Say whether this is a background thread, which runs until the process ends."""
        return self._exact and self.report.verdict.complete and threading.current_thread().daemon

    def _check(self, event: Event, expected: Event | None) -> None:
        if isinstance(event, Yield) and isinstance(expected, Yield):
            if event.withheld:
                self._withheld[event.seq] = event, expected
            if event.withheld or expected.withheld:
                event = replace(event, value=expected.value, withheld=expected.withheld)
        difference = expected and self.comparer.first_difference(content(expected), content(event))
        if expected and not difference:
            return
        if expected and difference and expected.kind == event.kind:
            divergence = explain.mismatch(expected, event, difference)
        else:
            divergence = explain.unexpected(event, expected, self.script.recording.events)
        if self._exact:
            self.depart(divergence)
            return
        # After an edit, values are meant to differ. The order is kept for as long as it fits.
        self.report.diverge(divergence)
        if expected is None or expected.kind != event.kind:
            self._drop_schedule()

    def _find_answer(
        self, call: Tool | events.Model | events.Http | events.Command, match: Event | None
    ) -> None:
        unused = self._unused[call.kind, call.name]
        if match is None:
            wanted = _request(call)
            by_nearness = sorted(unused.values(), key=lambda event: event.strand != call.strand)
            same = (
                e for e in by_nearness if not self.comparer.first_difference(_request(e), wanted)
            )
            match = next(same, None)
        if isinstance(match, Call):
            self._answers[call.seq] = match
            unused.pop(match.seq, None)
            if match.seq not in self.script.running_tools or match.seq in self.plan.edits:
                self.served.add(call.seq)
        else:
            self.depart(explain.unexpected(call, None, self.script.recording.events))

    def _on_boundary(self, record: Closed | Opened) -> None:
        info = self.script.recording.info
        recorded = info.opened if isinstance(record, Opened) else info.closed
        fields = (*record.VALUES, "status") if isinstance(record, Closed) else record.VALUES
        pair = [{name: getattr(side, name, None) for name in fields} for side in (recorded, record)]
        difference = self.comparer.first_difference(*pair)
        if isinstance(record, Closed):
            self._ended = self.report.verdict.closed = True
            self.report.save()
            self._on_close(record)
            if difference:
                self.report.diverge(explain.other_boundary("ended", difference))
        elif difference:
            self.depart(explain.other_boundary("began", difference))

    def _on_close(self, closed: Closed) -> None:
        expected = self._schedule.next_event() if self._schedule.active else None
        recorded = self.script.recording.info.closed
        if expected and (recorded is None or expected.seq <= recorded.last):
            error = f" with {preview(closed.error)}" if closed.error else ""
            self.report.diverge(explain.missing(expected, f"The run ended early{error}."))
            self._drop_schedule()
        elif self._schedule.active:
            self._schedule.end_turns()
        else:
            self.gate.open()

    def _stalled(self, expected: Event, waiting: list[str]) -> None:
        agents = {
            event.strand: event.agent for event in self.script.recording.events if event.agent
        }
        names = sorted({agents.get(strand) or f"strand {strand}" for strand in waiting})
        because = (
            f"The next step cannot happen: {expected.agent or 'the program'} does not take it, "
            f"and waiting for it are: {', '.join(names)}."
        )
        if self._exact:
            self.depart(explain.missing(expected, because))
        else:
            self._drop_schedule()

    def _rests(self) -> None:
        """Let a parent send its signal, if all that this process waits for is to be cancelled."""
        verdict, expected = self.report.verdict, self._schedule.next_event()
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
        self.is_live, self._exact = True, False
        self._drop_schedule()

    def _drop_schedule(self) -> None:
        self.hurries = False
        self.gate.open()
        self._schedule.active = False


def _request(call: Event) -> dict[str, Any]:
    return {name: value for name, value in content(call).items() if name not in _WHO_ASKED}
