"""The state of a session, and the copy of it that each invocation works on.

A write is seen by every agent at once. It lasts only if an event then carries it to the session.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec import Raw

from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.stores import Store
from agtrace.events import Discard, Path, Propose
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.place import Place
from agtrace.values.encode import encode
from agtrace.values.stretch import Text

visiting: "ContextVar[Visit | None]" = ContextVar("agtrace_adk_visit", default=None)
served_delta: ContextVar[dict[str, Any] | None] = ContextVar("agtrace_adk_delta", default=None)
"""Where the writes of the running tool must also go, if a replay makes them in its place."""

visits: "WeakValueDictionary[int, Visit]" = WeakValueDictionary()
"""By the identity of their copy of the state."""

_TEMPORARY = "temp:"
_sessions: "WeakKeyDictionary[Any, WeakValueDictionary[tuple[str, ...], SessionState]]"
_sessions = WeakKeyDictionary()


class SessionState(Store):
    """One session's state, through all its invocations."""

    _root: Place
    _latest: "Visit | None" = None

    @classmethod
    def of(cls, context: Any) -> "SessionState":
        session = context.session
        known = _sessions.setdefault(context.session_service, WeakValueDictionary())
        return known.setdefault((session.app_name, session.user_id, session.id), cls())

    @property
    def root(self) -> Place:
        visit = visiting.get()
        return visit.place if visit and visit.state is self else self._root

    @root.setter
    def root(self, place: Place) -> None:
        self._root = place

    def begin_visit(self, scope: Scope, values: dict[str, Any], nested: bool) -> "Visit":
        previous, known = self._latest, scope.run in self._versions
        with setting(visiting, None):
            visit = Visit(self, self.adopt(values))
            self.enter(scope)
            if previous and known and not nested:
                self._catch_up(scope, self.content(previous.place.obj), self.content(values))
        self._latest = previous if nested else visit
        return visit

    def is_bookkeeping(self, key: Any) -> bool:
        return str(key).removeprefix(_TEMPORARY).startswith(("_adk", "__"))

    def read(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, **flags: Any
    ) -> int:
        if visit := visiting.get():
            visit.note_read(path)
        return super().read(scope, path, value, location or scope.location, **flags)

    def write(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, *args: Any,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().write(scope, path, value, location, *args, **kwargs)
        visit, delta = visiting.get(), served_delta.get()
        if visit is None or visit.state is not self or not path or value is None:
            return
        key = str(path[0])
        visit.note_write(scope, key, location)
        if scope.answer and delta is not None:
            delta[key] = visit.place.obj[key]

    def _catch_up(self, scope: Scope, before: dict[str, Any], now: dict[str, Any]) -> None:
        """Record what changed between two invocations, which was no agent's doing."""
        nobody = Scope(scope.run, scope.strand())
        for key in before | now:
            value = encode(now[key]) if key in now else None
            if key not in before or value != encode(before[key]):
                self.write(nobody, (key,), value, None, "diff", key in before)


class Visit:
    """One invocation's use of a session."""

    def __init__(self, state: SessionState, place: Place) -> None:
        self.state, self.place = state, place
        visits[id(place.obj)] = self
        self.authors: dict[str, Scope] = {}
        """The act behind each event, by the event's id or by the path of its node."""
        self.open_turns: dict[Scope, Callable[[], None]] = {}
        """What ends each act that has its answer."""
        self._uncommitted: dict[str, list[int | None]] = {}
        """For each key, the acts whose writes no event has carried yet, the latest last."""
        self._reverted: set[str] = set()
        self._unread: dict[str, tuple[Scope, str | None]] = {}

    def note_read(self, path: Path) -> None:
        self._unread.pop(str(path[0]), None) if path else self._unread.clear()

    def note_write(self, scope: Scope, key: str, location: str | None) -> None:
        self._uncommitted[key] = [*self._others(key, scope), scope.act]
        if scope.agent and not key.startswith(_TEMPORARY) and not self.state.is_bookkeeping(key):
            self._unread[key] = scope, location

    def commit(self, scope: Scope, event: Any, keys: list[str], before: dict[str, Any]) -> None:
        """Record what an event wrote, apart from what had been seen to be written already."""
        author = self.authors.get(event.id) or self.authors.get(event.node_info.path) or scope
        strand = scope.strand() if author is scope else author.home
        for key in keys:
            text = encode(self.place.obj[key])
            repeats = key in before and text == encode(before[key])
            if not self._is_old(key, author, repeats, bool(event.get_function_responses())):
                location, existed = author.location, key in before
                self.state.write(author, (key,), text, location, "commit", existed, strand)
            self._uncommitted[key] = self._others(key, author)
            self._unread.pop(key, None)
        self.place.refresh()
        scope.strand().follow(strand.frontier())

    def _is_old(self, key: str, author: Scope, repeats: bool, from_tools: bool) -> bool:
        writers = self._uncommitted.get(key, [])
        if author.act in writers[:-1]:
            # It undoes a later write only until that one's own event arrives.
            self._reverted.add(key)
            return True
        restores = key in self._reverted and author.act in writers
        self._reverted.discard(key)
        return restores or (repeats and (from_tools or author.act in writers))

    def _others(self, key: str, writer: Scope) -> list[int | None]:
        return [act for act in self._uncommitted.get(key, ()) if act != writer.act]

    def conclude(self) -> None:
        """Record as lost what was written past the session's service and used by nobody."""
        for key, (author, location) in self._unread.items():
            if key in self.place.obj:
                about = self.state.enter(author).about((key,))
                fields = {**about, "value": Raw(encode(self.place.obj[key])), "location": location}
                writer = Scope(author.run, author.home, author)
                writer.call = None
                proposal = writer.emit(Propose(**fields))
                writer.emit(Discard(**fields, proposal=proposal, reason="not-committed"))
