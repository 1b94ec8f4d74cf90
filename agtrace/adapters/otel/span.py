"""A span, whichever file or SDK it came from."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agtrace.adapters.foreign import is_deeper
from agtrace.adapters.models.wire import Json

SCOPE = "agtrace"
"""The instrumentation scope of the spans that are made from a run."""
NANOSECONDS = 10**9
NEVER_ENDED = "never ended"
"""The error of a span that was still open when its program stopped."""

_INDEXED = re.compile(r"(\d{1,9})\.(.+)", re.S)
_DEEPEST_QUOTED = 50


class SpanEvent(NamedTuple):
    name: str
    attributes: Json
    time: int = 0


@dataclass(frozen=True, slots=True)
class Span:
    """One finished span. Times are in nanoseconds since 1970."""

    trace: str
    id: str
    parent: str | None
    name: str
    start: int
    end: int
    attributes: Json = field(default_factory=dict)
    events: list[SpanEvent] = field(default_factory=list)
    error: str | None = None
    """Set, if only to an empty text, where the span's status is an error."""
    truncated: bool = False
    """True where the SDK dropped attributes or events that were past its limits."""


def is_request(span: Span) -> bool:
    return "gen_ai.request.model" in span.attributes


def present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def first(attributes: Json, *keys: str) -> Any:
    """Return the value of the first of these attributes that has one."""
    values = map(attributes.get, keys)
    return next((value for value in values if value not in (None, "", "__REDACTED__")), None)


def first_text(attributes: Json, *keys: str) -> str | None:
    value = first(attributes, *keys)
    return value if isinstance(value, str) else None


def quoted(value: Any) -> Any:
    """Return the object or list that an attribute holds as JSON text, or else the attribute."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        data = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return value if is_deeper(data, _DEEPEST_QUOTED) else data


def indexed(attributes: Json, prefix: str) -> list[Json]:
    """Return the list that is flattened into attributes such as `prefix.0.role`."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := _INDEXED.fullmatch(key, len(prefix) + 1)):
            items.setdefault(int(found[1]), {})[found[2]] = value
    return [items[index] for index in sorted(items)]
