"""Lists and model requests that hold the same run of messages twice."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.wording import both, quote, who, writing
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Model, Write
from agtrace.summary import count

_SHORTEST_TEXT = 20
_FIRST_FEW = 6


def repeated_appends(history: History) -> Iterator[Finding]:
    """Yield the writes that added a list to itself."""
    for write in history.of(Write):
        if not write.agent or not isinstance(write.value, list):
            continue
        old = history.derived(Ledger).value_before(write)
        if isinstance(old, list) and _doubles(old, write):
            earlier = history.by_seq[write.replaces or 0]
            yield Finding(
                kind="duplicate",
                severity="warning",
                agents=both(write),
                subject=write.key,
                message=f"{who(write)} added to {write.key} the {count(len(old), 'item')} that it "
                f"already held, starting with {quote(old[0])}.",
                witness=(
                    Exhibit("read", earlier, f"{write.key} held", old),
                    writing("kept", write),
                ),
                location=write.location,
                why="The list doubles at each such step, and so does every prompt made from it.",
                fix="Add only the new items. Under a reducer that appends, return only those.",
            )


def _doubles(old: list[Any], write: Write) -> bool:
    new, length = write.value, len(old)
    if not old or len(new) < 2 * length or not new[:length] == old == new[length : 2 * length]:
        return False
    if length == 1:  # it may merely recur, unless it comes back with something after it
        return len(new) > 2 and new[2] != old[0] and len(json.dumps(old[0])) > _SHORTEST_TEXT // 2
    return any(item != old[0] for item in old) and (len(new) > 2 * length or write.via != "diff")


def repeated_inputs(history: History) -> Iterator[Finding]:
    """Yield the model requests in which a stretch of the conversation stands twice."""
    previous: dict[str | None, list[Any]] = {}
    for request in history.of(Model):
        messages = request.messages if isinstance(request.messages, list) else []
        known = previous.get(request.agent, [])
        start = len(known) if messages[: len(known)] == known else 0
        previous[request.agent] = messages
        if repeat := _repeated_run(messages, start):
            yield _explain_input(request, "holds a run of messages twice", repeat)
        elif repeat := _joined_and_listed(messages, start):
            yield _explain_input(request, "seems to hold messages both joined and listed", repeat)


def _repeated_run(messages: list[Any], start: int) -> Any:
    """Return the first of two messages in a row that come again, among those from `start` on.

    A conversation that goes round in circles repeats itself a turn at a time. That is a `loop`.
    """
    opening = [message for message in messages[:_FIRST_FEW] if _text(message)][:2]
    fresh = [message for message in messages[start:] if _text(message)]
    texts = [(message.get("role"), _text(message)) for message in (opening * bool(start)) + fresh]
    first_seen: dict[object, int] = {}
    for at, pair in enumerate(pairwise(texts)):
        long_enough = len(pair[0][1]) + len(pair[1][1]) >= _SHORTEST_TEXT
        if at - first_seen.setdefault(pair, at) > 1 and pair[0] != pair[1] and long_enough:
            return pair[0][1] if len(fresh) > 2 else None
    return None


def _joined_and_listed(messages: list[Any], start: int) -> Any:
    texts = [text for text in map(_text, messages[start : start + _FIRST_FEW]) if text]
    for at, whole in enumerate(texts):
        inside = {text for text in texts[at + 1 :] if len(text) >= _SHORTEST_TEXT and text in whole}
        if len(inside - {whole}) > 1:
            return next(text for text in texts if text in inside - {whole})
    return None


def _text(message: Any) -> str:
    spoken = isinstance(message, dict) and message.get("role") not in (
        "system",
        "developer",
        "tool",
    )
    return message["content"] if spoken and isinstance(message.get("content"), str) else ""


def _explain_input(request: Model, problem: str, repeat: str) -> Finding:
    return Finding(
        kind="duplicate",
        severity="warning",
        agents=both(request),
        subject="messages",
        message=f"The model request of {who(request)} {problem}, starting with {quote(repeat)}.",
        witness=(Exhibit("got", request, f"{who(request)} sent twice", repeat),),
        location=request.location,
        why="The repeat costs tokens on every call, and the model may act on a request twice.",
        fix="Pass on either the whole history or only what is new, not both.",
    )
