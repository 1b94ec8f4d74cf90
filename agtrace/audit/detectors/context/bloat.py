"""`bloat`: a handoff or the state grows too large to be of use to a model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.audit.states import CurrentStates
from agtrace.audit.text.fields import fields
from agtrace.audit.text.items import content_of
from agtrace.events import Handoff, State, Write

_BYTES_A_TOKEN = 4
"""Of UTF-8, so that a Chinese character counts for nearly a token, as it does for a model."""
_REMEMBERED = 1 << 16


def bloat(history: History) -> Iterator[Finding]:
    """Find the first handoff or state that passes the limit."""
    if history.info.opened.source == "transcript":
        return
    limit = history.settings.bloat_tokens
    states = CurrentStates()
    at_most: Counter[str] = Counter()  # a cheap bound, so that a state is seldom measured
    for event in history.among(State, Write, Handoff):
        if isinstance(event, Write) and event.external:
            continue  # a server's keys are read one by one
        states.apply(event)
        if isinstance(event, Handoff) and _bound(content := content_of(event)) > limit:
            payload = content.pop("payload", None)
            parts = payload if isinstance(payload, dict) else {"payload": payload}
            sizes = _sizes(history, parts) + _sizes(history, content)
        elif isinstance(event, (State, Write)):
            at_most[event.state] += _bound(event.value)
            if at_most[event.state] <= limit or isinstance(event, State) or not event.agent:
                continue
            if is_progress_marker(history, event.key):
                continue
            value = states.value(event.state)
            sizes = _sizes(history, value if isinstance(value, dict) else {event.state: value})
            at_most[event.state] = sizes.total()
        else:
            continue
        if sizes.total() > limit:
            yield _finding(event, sizes, limit)
            return


def _bound(value: Any) -> int:
    return len(msgspec.json.encode(value)) // _BYTES_A_TOKEN + 1


def _sizes(history: History, parts: dict[str, Any]) -> Counter[str]:
    """Return the tokens under each key, estimated from the length of its text."""
    return Counter(
        {
            key: _bytes(value, history.derived(_measured)) // _BYTES_A_TOKEN
            for key, value in parts.items()
            if not is_progress_marker(history, str(key))
        }
    )


def _measured(history: History) -> dict[int, tuple[Any, int]]:
    """Return a place for the sizes of items by identity: the versions of a list share them."""
    return {}


def _bytes(value: Any, measured: dict[int, tuple[Any, int]]) -> int:
    if isinstance(value, str):
        return len(value if value.isascii() else value.encode(errors="replace"))
    if isinstance(value, list):  # an item that recurs is sent each time
        if len(measured) > _REMEMBERED:
            measured.clear()
        total = 0
        for item in value:
            if not (known := measured.get(id(item))):
                known = measured[id(item)] = item, _bytes(item, measured)
            total += known[1]
        return total
    return sum(_bytes(field.key + field.text, measured) for field in fields(value) if field.text)


def _finding(event: Handoff | Write, sizes: Counter[str], limit: int) -> Finding:
    ((key, size),) = sizes.most_common(1)
    sender, amount = event.agent or "the program", f"about {sizes.total():,} tokens"
    agents: tuple[str | None, ...]
    if isinstance(event, Handoff):
        agents, what = (event.agent, event.to), f"{sender} handed {event.to} {amount}"
    else:
        agents, what = (event.agent,), f"{sender}'s write left {event.state} at {amount}"
    return Finding(
        kind="bloat",
        severity="warning",
        agents=tuple(dict.fromkeys(filter(None, agents))),
        subject=key,
        message=f"{what}, over the limit of {limit:,}. {key!r} holds {size:,} of them.",
        witness=(Exhibit("large", event, what),),
        location=event.location,
        why="Every later model call pays for it, and what matters gets lost in it.",
        fix="Pass on a summary or a reference, or raise `bloat-tokens` in [tool.agtrace].",
    )
