"""SARIF 2.1.0, for GitHub code scanning and the like."""

import json
from importlib.metadata import version
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from agtrace.audit.ci.report import Item, Place, Report
from agtrace.audit.kinds import KINDS
from agtrace.printable import printable
from agtrace.summary import preview

Json = dict[str, Any]

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_PROJECT_FILE = Place(PurePath("pyproject.toml"), 1)


def render(report: Report) -> str:
    items = report.items()
    kinds = list(dict.fromkeys([*KINDS, *(item.finding.kind for item in items)]))
    driver = {"name": "agtrace", "version": version("agtrace"), "rules": list(map(_rule, kinds))}
    notes = [{"level": "note", "message": _message(note)} for note in report.blind_spots()]
    notes += [{"level": "error", "message": _message(text)} for text in report.checked.problems()]
    whole = not report.checked.unreadable
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": whole, "toolExecutionNotifications": notes}],
        "results": [_result(item, kinds.index(item.finding.kind), report) for item in items],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(kind: str) -> Json:
    text = {"text": KINDS.get(kind, "Found by a detector of this project.")}
    return {"id": kind, "shortDescription": text, "fullDescription": text, "help": text}


def _result(item: Item, rule: int, report: Report) -> Json:
    finding = item.finding
    # GitHub refuses a whole file in which one result has no place, as one in a transcript has not.
    place = report.place(finding.location, item.run) or _PROJECT_FILE
    witness = []
    for number, exhibit in enumerate(finding.witness, 1):
        if shown := report.place(exhibit.event.location, item.run):
            value = "" if exhibit.value is None else f" {preview(exhibit.value)}"
            message = _message(f"#{exhibit.event.seq} {exhibit.label}{value}")
            witness.append({"id": number, **_location(shown), "message": message})
    return {
        "ruleId": finding.kind,
        "ruleIndex": rule,
        "level": item.level,
        "message": _message(" ".join(filter(None, (finding.message, finding.why, finding.fix)))),
        "locations": [_location(place)],
        "relatedLocations": witness,
        "partialFingerprints": {"agtraceFinding/v1": finding.id},
        "occurrenceCount": item.runs,
        "properties": {
            "run": printable(finding.run),
            "agents": list(map(printable, finding.agents)),
            "subject": printable(finding.subject),
        },
    }


def _location(place: Place) -> Json:
    uri = quote(str(place.path), errors="backslashreplace")
    if place.path.is_absolute():
        artifact = {"uri": f"file://{uri}"}
    else:
        artifact = {"uri": uri, "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": place.line}}}


def _message(text: str) -> Json:
    """Keep recorded text from being read as a placeholder, `{0}`, or as a link, `[a](b)`."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}
