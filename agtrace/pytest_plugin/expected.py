"""The `agtrace_expect` marker."""

import pytest

from agtrace.audit.configuration import named_kinds
from agtrace.audit.settings import Settings, Suppression
from agtrace.errors import AgtraceError

_FILTERS = ("agent", "subject")


def expectations(item: pytest.Item, settings: Settings) -> list[Suppression]:
    """Return a pattern for each finding that a test must have. Its reason spells it out."""
    patterns = []
    for marker in item.iter_markers("agtrace_expect"):
        texts = all(isinstance(given, str) for given in (*marker.args, *marker.kwargs.values()))
        if not marker.args or not texts or not marker.kwargs.keys() <= set(_FILTERS):
            raise AgtraceError(
                'Write the marker like agtrace_expect("overwrite", agent="editor", '
                'subject="draft"). Only the kind is required.'
            )
        filters = "".join(f", {name} {value!r}" for name, value in marker.kwargs.items())
        for kind in named_kinds(marker.args, settings):
            patterns.append(Suppression(reason=kind + filters, kind=kind, **marker.kwargs))
    return patterns
