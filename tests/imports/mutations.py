"""Well-formed JSON with the wrong things inside, and everything that reads a run."""

import copy
import json

import msgspec

from agtrace.audit.audit import audit
from agtrace.audit.spans import otlp_chunks
from agtrace.audit.usage import usage_by_agent
from agtrace.cli.runs import describe_run
from agtrace.recording import describe, read_recording
from agtrace.summary import summarise

WRONG = [
    None, True, 0, 1, -1, 2**63, 2**70, 1e300, "", "x", "\ud800", [], [None], [[1]], {}, {"a": {}},
    [{"type": []}], {"$type": []}, {"$type": "dict", "value": 1}, {"$type": "piece"},
]  # fmt: skip


def places(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def replaced(tree, path, value):
    if not path:
        return value
    tree = copy.copy(tree)
    tree[path[0]] = replaced(tree[path[0]], path[1:], value)
    return tree


def lines_of(run):
    return [msgspec.json.encode(record).decode() for record in run]


def use(lines):
    """Do with a run what `show`, `check` and `export` do."""
    recording = read_recording(lines)
    for event in recording.events:
        summarise(event)
    shown = [describe_run(recording.info), *map(describe, recording.events)]
    json.dumps(shown, allow_nan=False)
    usage_by_agent(recording)
    json.dumps([finding.to_json() for finding in audit(recording).findings], default=str)
    "".join(otlp_chunks(recording, content=True))
    return recording
