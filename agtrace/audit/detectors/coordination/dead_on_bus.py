"""Dead letters among the program's own data on lists, channels and streams."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.servers import Servers, words_of
from agtrace.audit.detectors.coordination.values import fingerprint, is_telling
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.events import PART, Command, Handoff, Receive, Write

_QUEUES = frozenset({"q", "queue", "inbox", "mailbox", "task", "tasks", "job", "jobs", "todo"})
_RECORDS = frozenset({
    "audit", "completed", "dead", "done", "events", "failed", "finished", "history", "log", "logs",
    "processed", "result", "results",
})  # fmt: skip
_SCRIPTS = frozenset({"EVAL", "EVALSHA", "FCALL"})
_FEW = 32


class _Bus:
    """Who asked each place for messages, and what else became of them."""

    def __init__(self, history: History) -> None:
        self.asked: dict[str, Command] = {}
        self.takers: dict[str, set[str]] = defaultdict(set)
        self.found_empty: dict[str, Command] = {}
        self.taken: set[tuple[str, str]] = set()
        self.broadcast: set[str] = set()
        self.last_taken: dict[tuple[str, str], int] = {}
        self.last_scripts = {c.seq // PART: c for c in history.of(Command) if _runs_a_script(c)}
        answered = set()
        for delivery in history.of(Receive):
            if external := delivery.external:
                answered.add(external.command)
                self.takers[external.place].update(filter(None, [delivery.agent]))
                self.taken.add((external.place, fingerprint(delivery.payload)))
                if external.entry and not external.group:
                    self.broadcast.add(external.place)
                if sent := history.derived(Mail).by_id.get(delivery.id):
                    route = external.place, sent.strand
                    self.last_taken[route] = max(self.last_taken.get(route, 0), sent.seq)
        for command in history.of(Command):
            for place in command.awaits:
                self.asked[place] = command
                self.takers[place].update(filter(None, [command.agent]))
                if command.outcome == "ok" and command.seq not in answered and not command.result:
                    self.found_empty[place] = command
        servers = history.derived(Servers)
        self.browsed = {read.path[0] for read in servers.reads if isinstance(read.value, list)}
        self.altered: dict[object, Write] = {write.path[0]: write for write in servers.writes}
        self.patterns = [place for place in self.asked if not {*"*?["}.isdisjoint(place)][:_FEW]


def left_on_a_bus(history: History) -> Iterator[tuple[Handoff, str, list[str]]]:
    """Yield each message that nobody took, its fate, and the agents who surely should have."""
    mail = history.derived(Mail)
    for sent in history.of(Handoff):
        if sent.via == "bus" and sent.external and not mail.deliveries(sent):
            bus = history.derived(_Bus)
            if (sent.to, fingerprint(sent.payload)) in bus.taken:
                continue  # a spare stop signal, or a token that is back in its pool
            judge = _unheard if sent.to.startswith("topic:") else _untaken
            if fate := judge(history, bus, sent):
                yield sent, fate, sorted(bus.takers[sent.to]) * _is_sure(history, bus, sent)


def _unheard(history: History, bus: _Bus, sent: Handoff) -> str | None:
    is_ours = sent.to in bus.asked or any(fnmatchcase(sent.to, each) for each in bus.patterns)
    for_others = not is_ours and sent.external and sent.external.listeners
    return (
        None if for_others or is_progress_marker(history, sent.to) else "no subscriber received it"
    )


def _untaken(history: History, bus: _Bus, sent: Handoff) -> str | None:
    servers, key = history.derived(Servers), sent.to.partition(":")[2]
    altered, empty = bus.altered.get(key), bus.found_empty.get(sent.to)
    if key in bus.browsed or (altered and not servers.precedes(altered, sent)):
        return None  # it may have been read where it lay, or trimmed away on purpose
    if command := bus.asked.get(sent.to):
        is_gone = empty and sent.to.startswith("queue:") and servers.precedes(sent, empty)
        return None if command.library or is_gone else "it was still waiting when the run ended"
    # A list that nobody takes from is a log, unless its name says otherwise.
    if alike := history.derived(_starved).get(sent.to):
        return f"nobody took from there, while {alike} was waited on in vain"
    words = set(words_of(key))
    is_a_queue = words & _QUEUES and not words & _RECORDS
    return "nobody in the run took from there" if is_a_queue else None


def _starved(history: History) -> dict[str, str]:
    """Return the places whose name is nearly that of one which never gave its takers anything."""
    bus = history.derived(_Bus)
    filled = dict.fromkeys(sent.to for sent in history.of(Handoff) if sent.via == "bus")
    idle = [place for place in bus.found_empty if place not in filled][:_FEW]
    unasked = [place for place in filled if place not in bus.asked][:_FEW]
    return {
        near: place for place in idle for near in get_close_matches(place, unasked, 1, cutoff=0.9)
    }


def _is_sure(history: History, bus: _Bus, sent: Handoff) -> bool:
    """Say whether the message was work for this run's agents, and for no worker outside it."""
    precedes = history.derived(Servers).precedes
    if not all(precedes(script, sent) for script in bus.last_scripts.values()):
        return False  # a script can take from a key that it does not declare
    overtaken = bus.last_taken.get((sent.to, sent.strand), 0) > sent.seq
    for_everyone = sent.to.startswith("topic:") or sent.to in bus.broadcast
    own_backlog = sent.agent in bus.takers[sent.to]
    return is_telling(sent.payload) and not (overtaken or for_everyone or own_backlog)


def _runs_a_script(command: Command) -> bool:
    if command.name in ("MULTI", "PIPELINE") and isinstance(batch := command.arguments, list):
        return any(isinstance(each, dict) and _SCRIPTS & each.keys() for each in batch)
    return command.name in _SCRIPTS
