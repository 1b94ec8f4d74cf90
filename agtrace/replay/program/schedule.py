"""Enforces the recorded order of events and turns.

Events are binding: one that cannot happen ends the replay. Turns only steer, so a program whose
idle steps differ a little still replays, as long as its events come out the same.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from agtrace.events import Event
from agtrace.replay.program.gate import Gate, Release
from agtrace.replay.program.script import Cue
from agtrace.tracer.strands import SLEEP, Strand

_NUDGE_AFTER = 0.025
_RESTING_AFTER = 0.3
_GIVE_UP_AFTER = 2.0
_LONGEST_BATON = 0.5
_LONGEST_NUDGING = 5.0
_MISSES_OF_THE_ABSENT = 2
_LOOP_TURNS = ("call ", "timer ")


class Schedule(Gate):
    """Lets each strand go only when its cue is the next of the whole run."""

    def __init__(
        self,
        cues: Iterable[Cue],
        stalled: Callable[[Event, list[str]], None],
        rests: Callable[[], None],
    ) -> None:
        super().__init__()
        self._cues = deque(cues)
        self._own: dict[str, deque[Cue]] = defaultdict(deque)
        for cue in self._cues:
            self._own[cue.strand].append(cue)
        self._turns_left = Counter((cue.strand, cue.turn) for cue in self._cues if cue.turn)
        self._released: Cue | None = None
        self._out_of_turn: Counter[tuple[str, str]] = Counter()
        self._nudging_since: float | None = None
        self._stalled, self._rests = stalled, rests
        self._eventful = {cue.strand for cue in self._cues if cue.event}
        self._misses: Counter[str] = Counter()
        """How many times in a row each strand was waited for in vain."""

    def next_event(self, strand: str | None = None) -> Event | None:
        """Return the next event that is expected, of one strand or of any."""
        cues = self._cues if strand is None else self._own[strand]
        return next((cue.event for cue in cues if cue.event and not cue.done), None)

    def wait(self, strand: Strand, turn: str | None) -> None:
        with self._changed:
            name = turn.partition("=")[0] if turn else ""
            if not self._out_of_turn[strand.name, name] and (cue := self._claim(strand.name, name)):
                self._block_until(strand.name, lambda: cue.done or self._head() is cue)

    def passed(self, strand: str, event: Event | None, turn: str) -> None:
        name = turn.partition("=")[0]
        self._misses.pop(strand, None)
        if self._out_of_turn[strand, name]:
            self._out_of_turn[strand, name] -= 1
        elif cue := self._claim(strand, name):
            self._finish(cue)
            self._nudging_since = None if event else self._nudging_since
        self._take_baton()
        self._dispatch()

    def outcome(self, strand: Strand, turn: str) -> str | None:
        with self._changed:
            found = (cue.outcome for cue in self._leading_turns(strand.name) if cue.turn == turn)
            return next(found, None) if self.active else None

    def take(self, strand: Strand, turn: str) -> str | None:
        """Return the outcome of a turn that is a strand's very next cue, once that is due."""
        with self._changed:
            cue = next(self._leading_turns(strand.name), None) if self.active else None
            if cue is None or cue.turn != turn:
                return None
            self.wait(strand, turn)
            self.passed(strand.name, None, turn)
            return cue.outcome

    def defer(self, strand: Strand, turn: str, release: Release) -> bool:
        with self._changed:
            recorded = self._turns_left[strand.name, turn] > 0
            if not self.active or not (recorded or self._holds_unrecorded(strand.name, turn)):
                return False
            self._deferred[strand.name, turn].append(release)
            self._watch()
            self._dispatch()
            return True

    def abandon(self, strand: Strand) -> None:
        with self._changed:
            self._released = None
            self._dispatch()

    def spare(self, strand: Strand) -> bool:
        """Say whether a callback is ready that ran during a wait which a task is now spared.

        The task must then let that go first.
        """
        with self._changed:
            untaken: list[Cue] = []
            for cue in (cue for cue in self._cues if self.active and not cue.done):
                if cue.turn and self._is_ready(cue):
                    for earlier in untaken:
                        self._finish(earlier)
                    self._dispatch()
                    return True
                if cue.event or not f"{cue.strand}.".startswith(f"{strand.name}."):
                    break
                untaken.append(cue)
            return False

    def end_turns(self) -> None:
        """Stop steering, as the run is closed and takes no more turns."""
        for cue in self._cues:
            if cue.turn and not cue.done:
                self._finish(cue)
        self._release_all()
        self._dispatch()

    def _holds_unrecorded(self, strand: str, turn: str) -> bool:
        # A timer that never fired must not fire now. An extra step waits for its strand's event.
        return turn.startswith("timer ") or (turn == "step" and bool(self.next_event(strand)))

    def _head(self) -> Cue | None:
        while self._cues and self._cues[0].done:
            self._cues.popleft()
        return self._cues[0] if self._cues else None

    def _leading_turns(self, strand: str) -> Iterator[Cue]:
        for cue in self._own[strand]:
            if cue.event and not cue.done:
                return
            if not cue.done:
                yield cue

    def _claim(self, strand: str, turn: str) -> Cue | None:
        """Return a strand's cue for a turn, or for an event. Turns before it were not taken."""
        own = self._own[strand]
        while own and own[0].done:
            own.popleft()
        missed: list[Cue] = []
        for cue in own:
            if not cue.done and cue.turn == turn:
                for earlier in missed:
                    self._finish(earlier)
                if missed:
                    self._dispatch()
                return cue
            if cue.event and not cue.done:
                break
            missed += [] if cue.done else [cue]
        return None

    def _finish(self, cue: Cue) -> None:
        cue.done = True
        if cue.turn:
            self._turns_left[cue.strand, cue.turn] -= 1

    def _dispatch(self, is_idle: bool = False) -> None:
        """Set going whoever is next."""
        while (head := self._head()) and self._will_not_come(head, is_idle):
            self._finish(head)
        if head is None:
            self._release_all()
        elif head is not self._released:
            if head.strand in self._arriving and self._is_due(head.strand):
                self._wake(head.strand)
            elif self._release(head.strand, head.turn or "step"):
                self._released = head
            # A sleep of no length is a step with no timer, and its length need not be as recorded.
            elif head.turn == "step":
                self._release_out_of_turn(head.strand, SLEEP)
            elif head.turn == SLEEP and (head.strand, "step") in self._deferred:
                self._finish(head)
                self._dispatch()
        if self._waiting:
            self._changed.notify_all()

    def _is_due(self, strand: str) -> bool:
        head = self._head()
        if head is None or not any(not cue.done for cue in self._own[strand]):
            return True
        return head.strand == strand and not head.turn.startswith(_LOOP_TURNS)

    def _swallows(self, strand: str) -> bool:
        return self.active

    def _supervise(self, idle: float) -> None:
        now = time.monotonic()
        if self._baton is not None and (idle > self.tick or now - self._moved > _LONGEST_BATON):
            self._baton = None
            self._changed.notify_all()
            return
        if idle > _RESTING_AFTER:
            self._rests()
        head = self._head()
        if head is None or idle < _NUDGE_AFTER or not (self._waiting or self._held()):
            return
        if head is self._released and head.turn and idle < _GIVE_UP_AFTER:
            return  # it is on its loop already
        self._nudging_since = self._nudging_since or now
        if head.turn:
            self._finish(head)
            self._misses[head.strand] += 1
            self._dispatch(is_idle=True)
        elif now - self._nudging_since > _LONGEST_NUDGING or not self._release_any(head.strand):
            if head.event and (idle > _GIVE_UP_AFTER or self._deferred):
                self._stalled(head.event, [*self._waiting.values(), *self._held()])
            return
        self._moved = now

    def _will_not_come(self, cue: Cue, is_idle: bool) -> bool:
        """Say whether to pass over a turn that nobody is waiting to take.

        In an idle program none can come. Nor is there any use in waiting each time for a helper
        that this replay does not use, such as a database's.
        """
        has_stayed_away = self._misses.get(cue.strand, 0) >= _MISSES_OF_THE_ABSENT
        if cue.event or not (is_idle or (has_stayed_away and cue.strand not in self._eventful)):
            return False
        waiting = (*self._arriving, *self._waiting.values())
        return not self._is_ready(cue) and cue.strand not in waiting

    def _is_ready(self, cue: Cue) -> bool:
        return cue is self._released or (cue.strand, cue.turn) in self._deferred

    def _held(self) -> list[str]:
        return [*self._arriving, *(strand for strand, _ in self._deferred)]

    def _release_any(self, expected: str) -> bool:
        """Let a callback run out of turn: first the expected strand's, and timers last."""
        keys = sorted(self._deferred, key=lambda key: (key[0] != expected, "timer " in key[1]))
        return any(self._release_out_of_turn(*key) for key in keys)

    def _release_out_of_turn(self, strand: str, turn: str) -> bool:
        released = self._release(strand, turn)
        self._out_of_turn[strand, turn] += released
        return released
