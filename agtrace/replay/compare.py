"""Says whether two events are the same, and if not where they first differ."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import orjson

from agtrace.events import Access, Agent, Call, Path, Record
from agtrace.replay.made_up import GENERATED_ID, MadeUp
from agtrace.usercode import is_users_module
from agtrace.values.tags import MASK, TAG

# When and where an event happened, and what is derived from the code's layout.
_INCIDENTAL = frozenset({
    "run", "seq", "time", "strand", "after", "location", "loads", "contract", "inherited", "via",
    "live", "external", "server", "tick", "unaware", "optional",
})  # fmt: skip
_FILLED_IN_LATER = frozenset({"result", "error", "outcome", "end"})
_WORKER = re.compile(
    rb"(PoolWorker-|(?:Fork|Spawn|Server)Process-|ThreadPoolExecutor-|\basyncio_)[\d_:]+"
    rb"|(?<![\d.])(?<!\\u)[1-9]\d{2,6}(?![\d.])"
)
_STATE_NUMBER = re.compile(r"#\d+")
_UNCONNECTED = "agtrace.replay.program.drivers:_Unconnected"
_CHANCE_OPTIONS = ("prompt_cache_key",)
_LOOPBACK_PORT = re.compile(r"^(\w+://(?:127\.0\.0\.1|localhost|\[::1\])):\d+")

ABSENT = "(absent)"
_NO_PAIR = None, object()


class Difference(NamedTuple):
    path: Path
    recorded: Any
    actual: Any


def content(record: Record) -> dict[str, Any]:
    """Return what a replay must reproduce of a record."""
    fields: dict[str, Any] = {"kind": record.kind}
    fields.update((name, getattr(record, name)) for name in _reproduced(type(record)))
    for name in ("state", "step"):
        if fields.get(name):
            fields[name] = unnumbered(fields[name])
    if isinstance(record, Agent) and record.states:
        fields["states"] = {name: unnumbered(state) for name, state in record.states.items()}
    if isinstance(record, Access) and not record.path:  # the whole state, which goes by its name
        fields["key"] = unnumbered(record.key)
    return comparable(fields)


@cache
def _reproduced(kind: type[Record]) -> list[str]:
    left_out = _INCIDENTAL | _FILLED_IN_LATER if issubclass(kind, Call) else _INCIDENTAL
    return [name for name in kind.__struct_fields__ if name not in left_out]


def comparable(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a request's fields without what its client or its machine picks by chance."""
    if fields.get("url"):  # a local server gets another port each time
        fields["url"] = _LOOPBACK_PORT.sub(r"\1", fields["url"])
    if isinstance(options := fields.get("options"), dict):
        fields["options"] = {k: v for k, v in options.items() if k not in _CHANCE_OPTIONS}
    if isinstance(fields.get("body"), dict):
        fields["body"] = _without_envelope_ids(fields["body"])
    return fields


def _without_envelope_ids(body: dict[str, Any]) -> dict[str, Any]:
    """Leave out the ids that a client makes up for a JSON-RPC call and for an A2A message."""
    if "jsonrpc" in body and GENERATED_ID.fullmatch(str(body.get("id"))):
        body = body | {"id": None}
    if "jsonrpc" in body and isinstance(body.get("params"), dict):
        return body | {"params": _without_envelope_ids(body["params"])}
    message = body.get("message")
    is_a2a = isinstance(message, dict) and "role" in message and "messageId" in message
    if is_a2a and GENERATED_ID.fullmatch(str(body["message"]["messageId"])):
        return body | {"message": body["message"] | {"messageId": None}}
    return body


class Comparer:
    """Compares stored values. With `foreign`, masks match if they pair up one to one.

    With `pid`, this process's id matches that recorded one, as in the name of a worker.
    `period` is for `MadeUp`, which has nothing to explain unless one side is `live`.
    """

    def __init__(
        self,
        foreign: bool = False,
        pid: int = 0,
        period: tuple[float, float] | None = None,
        live: bool = True,
    ) -> None:
        self._pid, self._pid_shows, self._live = pid, False, live
        self._masks: dict[str, str] | None = {} if foreign else None
        self.pids: tuple[set[int], Callable[[], set[int]]] | None = None
        """All recorded process ids, and what gives the live ones. Any may do a pool's job."""
        self._made_up = MadeUp(period)
        self._matched: dict[int, tuple[Any, Any]] = {}
        """Pairs of items that match. A conversation has the same objects again at every turn."""

    def as_live(self, tree: Any) -> Any:
        """Return a recorded value as it is to be served."""
        tree = self._made_up.as_live(tree)
        return _renumbered(tree, self._pid, os.getpid()) if self._pid_shows else tree

    def first_difference(self, recorded: Any, actual: Any) -> Difference | None:
        if orjson.dumps(recorded) == orjson.dumps(actual):
            return None
        difference = next(self.differences(recorded, actual, ()), None)
        if difference and self._pid:
            actual = _renumbered(actual, os.getpid(), self._pid)
            difference = next(self.differences(recorded, actual, ()), None)
            self._pid_shows |= difference is None
        if difference and self.pids:
            then, now = self.pids[0], self.pids[1]() | {self._pid}
            anyone = _without_workers(recorded, then), _without_workers(actual, then | now)
            return difference if next(self.differences(*anyone, ()), None) else None
        return difference

    def differences(self, recorded: Any, actual: Any, path: Path) -> Iterator[Difference]:
        if recorded is actual:
            return
        if isinstance(recorded, dict) and isinstance(actual, dict):
            yield from self._in_fields(recorded, actual, path)
        elif isinstance(recorded, list | tuple) and isinstance(actual, list | tuple):
            for at in range(max(len(recorded), len(actual))):
                pair = [side[at] if at < len(side) else ABSENT for side in (recorded, actual)]
                if self._matched.get(id(pair[0]), _NO_PAIR)[1] is not pair[1]:
                    yield from self._in_item(pair[0], pair[1], (*path, at))
        elif type(recorded) is not type(actual) or not self._equal(recorded, actual):
            yield Difference(path, recorded, actual)

    def _in_item(self, recorded: Any, actual: Any, path: Path) -> Iterator[Difference]:
        difference = None
        for difference in self.differences(recorded, actual, path):
            yield difference
        if difference is None and type(recorded) is dict:
            self._matched[id(recorded)] = recorded, actual

    def _in_fields(
        self, recorded: dict[str, Any], actual: dict[str, Any], path: Path, library: bool = False
    ) -> Iterator[Difference]:
        if actual.get("class") == _UNCONNECTED and recorded.get(TAG) == "opaque":
            return
        if TAG in recorded or TAG in actual:
            if any(recorded.get(key) != actual.get(key) for key in (TAG, "class")):
                yield Difference(path, recorded, actual)
                return
            before, after = recorded.get("value"), actual.get("value")
            if recorded[TAG] == "state":
                before, after = unnumbered(before), unnumbered(after)
            made_by_library = False
            if "class" in recorded and isinstance(before, dict) and isinstance(after, dict):
                made_by_library = not is_users_module(recorded["class"].partition(":")[0])
                yield from self._in_fields(before, after, path, made_by_library)
            else:
                yield from self.differences(before, after, path)
            recorded, actual = (_details(side, made_by_library) for side in (recorded, actual))
        if recorded.keys() != actual.keys():
            self._made_up.explains(list(recorded), list(actual))  # which pairs the ids among them
            recorded = {self._made_up.as_live(key): item for key, item in recorded.items()}
        for key in recorded | actual:
            if not (library and self._made_up.explains_field(key, recorded, actual)):
                before, after = recorded.get(key, ABSENT), actual.get(key, ABSENT)
                yield from self.differences(before, after, (*path, key))

    def _equal(self, recorded: Any, actual: Any) -> bool:
        if recorded == actual or (self._live and self._made_up.explains(recorded, actual)):
            return True
        if self._masks is None or not isinstance(recorded, str) or not MASK.search(recorded):
            return False
        if MASK.sub(r"\1/\2", recorded) != MASK.sub(r"\1/\2", actual):
            return False
        pairs = zip(MASK.finditer(recorded), MASK.finditer(actual), strict=False)
        return all(self._masks.setdefault(theirs[0], ours[0]) == ours[0] for theirs, ours in pairs)


def unnumbered(state: Any) -> str:
    """Return a state's name without its number, which threads race for. Versions tell it apart."""
    return _STATE_NUMBER.sub("", str(state))


def _renumbered(tree: Any, old: int, new: int) -> Any:
    return orjson.loads(re.sub(rb"(?<!\d)(?<!\d\.)%d(?!\d)" % old, b"%d" % new, orjson.dumps(tree)))


def _without_workers(tree: Any, pids: set[int]) -> Any:
    def blank(match: re.Match[bytes]) -> bytes:
        return match[1] or (b"0" if int(match[0]) in pids else match[0])

    return orjson.loads(_WORKER.sub(blank, orjson.dumps(tree)))


def _details(node: dict[str, Any], library: bool) -> dict[str, Any]:
    # Which defaults a library filled in depends on how it loaded an object, as from a checkpoint.
    left_out = (TAG, "class", "value", "cause", "unset" if library else None)
    return {key: item for key, item in node.items() if key not in left_out}
