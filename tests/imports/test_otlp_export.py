"""`export --format otlp`."""

import json

import pytest
from imports import samples

from agtrace.audit.order import Order
from agtrace.audit.spans import otlp_chunks
from agtrace.events import Agent, Call
from agtrace.store import Store
from support.needs import need_module


@pytest.fixture(scope="module")
def exported(team):
    team.agtrace("export", "last", "--format", "otlp", "-o", "spans.json")
    return (team.path / "spans.json").read_bytes()


@pytest.fixture(scope="module")
def original(team):
    return Store(team.path / ".agtrace").recording("last")


def otlp_text(run, content):
    return "".join(otlp_chunks(run, content))


def calls(run):
    return [
        (call.kind, call.agent, *(getattr(call, name, None) for name in ("name", *call.VALUES[:1])),
         call.result, call.error, call.outcome)
        for call in run.events
        if isinstance(call, Call)
    ]  # fmt: skip


def test_calls_their_values_and_their_order_come_back(imported, exported, original):
    (copy,) = imported(exported)
    assert calls(copy) == calls(original)
    assert (copy.info.name, copy.info.opened.goal) == ("trip", "Plan a trip")
    _, north, south = (event for event in copy.events if isinstance(event, Agent))
    assert Order(copy).concurrent(copy.by_seq[north.end], south)


def test_a_model_call_comes_back(imported):
    (run,) = imported(samples.ALL["openinference"])
    assert calls(imported(otlp_text(run, content=True).encode())[0]) == calls(run)


def test_a_finding_is_an_event_on_the_span_at_fault(exported):
    spans = json.loads(exported)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    overwrite = {"key": "agtrace.finding.kind", "value": {"stringValue": "overwrite"}}
    at_fault = [s["name"] for s in spans for e in s["events"] if overwrite in e["attributes"]]
    assert at_fault == ["invoke_agent south"]


def test_without_content_no_value_of_the_program_is_left(original, exported):
    bare = otlp_text(original, content=False)
    assert "overwrite" in bare
    for value in ("Tromsø", "Plan a trip", "no seats", "NOK", "Sold out", "note 1"):
        assert value in exported.decode()
        assert value not in bare


def test_the_file_fits_the_protocols_own_schema(exported):
    need_module("opentelemetry.proto")
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    spans = Parse(exported, TracesData()).resource_spans[0].scope_spans[0].spans
    assert [span.name for span in spans[:2]] == ["invoke_workflow trip", "invoke_agent lead"]
