"""One run in the making: numbers its events and hands them to the scribe."""

import threading
from collections.abc import Callable
from time import time as wall_clock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agtrace.events import PART, Agent, Event, Join, Joined, Opened, Process, Record, Turn
from agtrace.tracer import faults, launch
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker
from agtrace.tracer.source import LIVE, Source
from agtrace.tracer.strands import Strand, current_unit

if TYPE_CHECKING:
    from agtrace.tracer.scope import Scope
    from agtrace.tracer.state.due import Assignment, Target
    from agtrace.tracer.state.place import Place
    from agtrace.tracer.state.tracked import Tracked

lock = threading.RLock()
"""Makes an access to state and its event one step, and keeps the journal in order."""

on_line: "list[Callable[[Run, bytes], None]]" = []
"""Each sees every masked line as it is written, under the lock, and must not raise."""


class Run:
    """What one process knows of a run that it takes part in."""

    def __init__(
        self,
        opened: Opened,
        masker: Masker,
        write: Callable[[bytes], object],
        source: Source = LIVE,
    ) -> None:
        self.opened = opened
        self.id = opened.run
        self.source, self.masker = source, masker
        self.replaying = source is not LIVE
        self.seq = 0
        self.awake = True
        """False while the run of a whole process has seen no traced call, and may never."""
        self.closed = self.has_messages = self._unopened = False
        self.lost = 0
        self.presence: Process | None = None
        """Set where another process opened the run."""
        self.has_children = False
        self.tick: Callable[[Event], int] | None = None
        """Set once it has met other processes on a server, where no signal shows who was first."""
        self.joined: Joined | None = None
        self.addressed: set[str] = set()
        """The agents that it has sent messages to."""
        self.strands: WeakKeyDictionary[Any, Strand] = WeakKeyDictionary()
        self.strands[current_unit()] = self.first_strand = Strand("0")
        self.strand_by_reference: Callable[[object], Strand | None] = vars(self.strands)["data"].get
        """Like `strands.get` for a weak reference, at a third of the cost."""
        self.first_strand.gather = self.join
        self.states: dict[str, Tracked] = {}
        self.arguments: dict[int, Place] = {}
        """The plain arguments that are being watched, by identity."""
        self.exposed: dict[Place, None] = {}
        """Parts of watched state that the program also holds under another name."""
        self.due: dict[Target, dict[Scope, Assignment]] = {}
        """What the acts that are waiting will assign next."""
        self.just_back: Scope | None = None
        """The call that control last came back to, until it is next looked at."""
        self.results: dict[int, tuple[str, int, int]] = {}
        """For the digest of each recent result, its agent, its act and its `Return`."""
        self.unfinished: dict[object, Callable[[], None]] = {}
        """What ends each call that the program may leave open, such as an unread reply."""
        self._scribe = Scribe(self.id, masker, self._sink)
        self._write = write
        self._turns = self._joins = 0
        self._names: dict[str, int] = {}

    @property
    def public_id(self) -> str:
        """The id that the program sees, which a fork keeps from its parent."""
        return self.opened.origin or self.id

    def emit(self, event: Event, strand: Strand) -> int:
        with lock:
            if self.replaying:
                self.source.wait(strand)
            self.seq = strand.last = event.seq = seq = self.seq + 1
            event.run, event.strand, event.time = self.id, strand.name, wall_clock()
            if type(event) is Agent:
                event.act = seq
            if strand.pending:
                causes, strand.pending = strand.pending, {}
                event.after = tuple(causes.values())
            if self.tick:
                event.tick = self.tick(event)
            self.write(event)
        return seq

    def next_seq(self) -> int:
        return self.seq + 1

    def serve_from(self, source: Source, write: Callable[[bytes], object]) -> None:
        self.source, self._write = source, write

    def enter(self, presence: Process) -> None:
        """Count events from here on as another process than the one that opened the run."""
        presence.run, self.presence, self.seq = self.id, presence, presence.number * PART
        self.write(presence)

    def turn(self, strand: Strand, what: str) -> None:
        """Record a step of the schedule. `what` may end in `=` and how the step ended."""
        if self.closed:
            return
        with lock:
            self.source.wait(strand, what)
            self._turns += 1
            self.write(
                Turn(
                    run=self.id, strand=strand.name, what=what, follows=self.seq, number=self._turns
                )
            )

    def join(self, causes: tuple[int, ...]) -> int:
        """Store many causes, and return one number for them all."""
        with lock:
            self._joins += 1
            number = -(self.seq // PART * PART + self._joins)
            self.write(Join(run=self.id, id=number, after=causes))
        return number

    def write(self, record: Record) -> None:
        try:
            if self._unopened:
                self._scribe.write(self.opened)
                self._unopened = False
            self._scribe.write(record)
        except Exception as error:
            self._unopened |= record is self.opened
            self.lost += 1
            launch.mark(launch.LOST)
            faults.warn(faults.describe(error))

    def _sink(self, line: bytes) -> None:
        self._write(line)
        for hook in on_line:
            hook(self, line)

    def finish_calls(self) -> None:
        for finish in list(self.unfinished.values()):
            finish()

    def name_state(self, wanted: str) -> str:
        """Return a name that no other state of this run has."""
        if wanted not in self.states and wanted not in self._names:
            return wanted
        self._names[wanted] = number = self._names.get(wanted, 1) + 1
        return f"{wanted}#{number}"

    def claim_state_name(self, wanted: str) -> str:
        """Like `name_state`, for a state that a framework keeps."""
        name = self.name_state(wanted)
        self._names.setdefault(wanted, 1)
        return name

    def retire_state(self, name: str) -> None:
        """Forget a state that has events, without letting another take its name."""
        del self.states[name]
        self._names.setdefault(name.partition("#")[0], 1)
