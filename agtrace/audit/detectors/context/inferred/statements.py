"""Takes what an agent says apart into statements."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from agtrace.audit.detectors.context.inferred.prose import in_prose
from agtrace.audit.detectors.context.inferred.records import entity_of, in_record
from agtrace.audit.detectors.context.inferred.statement import Statement
from agtrace.audit.remembered import remembered
from agtrace.audit.text.fields import Seen, fields
from agtrace.audit.text.speech import Speech

_MOST_FIELDS = 200
"""More is a table of data, in which nothing is an opinion."""


def statements(speech: Speech, seen: Seen) -> Iterator[Statement]:
    owner, key = _names(speech.key)
    if isinstance(speech.value, list):
        key = ""  # an item of a list is not the list's value
    for field in islice(fields(speech.value, key, owner, seen), _MOST_FIELDS):
        is_history = field.record is not None and {"role", "content"} <= field.record.keys()
        if is_history or not (field.text or isinstance(field.value, bool)):
            continue
        if len(field.text.split(None, 4)) < 4 and (stated := in_record(speech, field)):
            yield stated
        elif isinstance(field.value, str):
            for each in in_prose(speech, field):
                yield replace(each, entity=each.entity | entity_of(field))


@remembered(1 << 12)
def _names(path: str) -> tuple[str, str]:
    """Return the last two names in a spelled path. A position in a list has no name."""
    names = [name for name in re.split(r"[.\[\]']+", path) if name and not name.isdigit()]
    *_, owner, key = "", "", *names
    return owner, "" if re.search(r"\[\d+\]$", path) else key
