"""OpenTelemetry in a running program, with the real SDK."""

import json
from pathlib import Path

import pytest
from models import vendors

from agtrace.audit.usage import usage_by_agent
from agtrace.events import Call, Handoff
from agtrace.store import Store
from support.needs import need_module

HERE = Path(__file__).parent
PROVIDER = """
    import asyncio, json, random, sys
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
    import agtrace, agtrace.otel

    provider = TracerProvider()
    tracer = provider.get_tracer("app")
"""
SENDING = f"""{PROVIDER}
    import team

    exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\\n")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    provider.add_span_processor(agtrace.otel.SpanProcessor())

    def work():
        asyncio.run(team.lead(agtrace.shared({{"stops": []}}), "Plan a trip"))
"""


@pytest.fixture(autouse=True)
def sdk(project):
    need_module("opentelemetry.sdk")
    project.write((HERE / "team.py").read_text(), "team.py")


def runs(project):
    store = Store(project.path / ".agtrace")
    return list(store.recordings(store.runs()))


def calls(run):
    return [(e.kind, e.agent, getattr(e, "name", None)) for e in run.events if isinstance(e, Call)]


def spans_in(printed):
    return {span["name"]: span for span in map(json.loads, printed.splitlines())}


@pytest.mark.slow
def test_smolagents_is_traced_through_its_own_instrumentor(project, imported):
    need_module("openinference.instrumentation.smolagents")
    script = [
        ("clerk", {"task": "Find a flight to Oslo."}),
        ("find", {"to": "Oslo"}),
        ("final_answer", {"answer": "SK1"}),
        ("final_answer", {"answer": "Take SK1."}),
    ]
    with vendors.serving(calling=script) as url:
        done = project.execute(project.python, HERE / "smolagents_app.py", url)
    (run,) = runs(project)
    assert [call for call in calls(run) if call[2] != "final_answer"] == [
        ("agent", "manager", None),
        ("model", "manager", "gpt-4o"),
        ("agent", "clerk", None),
        ("model", "clerk", "gpt-4o"),
        ("tool", "clerk", "find"),
        ("model", "clerk", "gpt-4o"),
        ("model", "manager", "gpt-4o"),
    ]
    (handoff,) = (event for event in run.events if isinstance(event, Handoff))
    assert "Find a flight to Oslo." in handoff.payload["task"]
    assert (run.info.name, run.info.opened.goal) == ("manager", "Book a flight to Oslo.")
    assert usage_by_agent(run).agents["clerk"].input == 60
    assert project.findings() == []
    assert calls(imported(done.stdout.encode())[0]) == calls(run)


def test_each_trace_with_an_agent_is_a_run_and_an_open_one_is_cut_off(project):
    project.run(f"""{PROVIDER}
    provider.add_span_processor(agtrace.otel.SpanProcessor())

    def start(name):
        attributes = {{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}}
        return tracer.start_span("span", attributes=attributes | {{"input.value": ("a", "b")}})

    one, other = start("one"), start("other")
    tracer.start_span("GET /health").end()
    one.end()
    assert "duckdb" not in sys.modules
    """)
    found = [(run.info.name, run.info.status, run.events[0].outcome) for run in runs(project)]
    assert found == [("other", "crashed", None), ("one", "ok", "ok")]


def test_a_store_that_cannot_be_written_does_not_stop_the_program(project):
    project.env["AGTRACE_DIR"] = str(project.write("", "file") / "store")
    app = project.write(f"""{PROVIDER}
    provider.add_span_processor(agtrace.otel.SpanProcessor())
    tracer.start_span("span", attributes={{"openinference.span.kind": "AGENT"}}).end()
    """)
    assert "could not store a trace" in project.execute(project.python, app).stderr


def test_a_run_is_sent_under_the_current_span_with_findings_and_no_content(project):
    printed = project.run(f"""{SENDING}
    with agtrace.trace("before opting in"):
        work()
    agtrace.otel.send_spans(provider)
    with tracer.start_as_current_span("request"), agtrace.trace("trip", goal="Plan a trip"):
        work()
    assert "duckdb" not in sys.modules
    """).stdout
    spans = spans_in(printed)
    chain = ["request", "invoke_workflow trip", "invoke_agent lead", "invoke_agent south"]
    assert [spans[name]["parent_id"] for name in chain[1:]] == [
        spans[name]["context"]["span_id"] for name in chain[:-1]
    ]
    noted = [
        event["attributes"].get("agtrace.finding.kind") for event in spans[chain[-1]]["events"]
    ]
    assert "overwrite" in noted
    assert spans["execute_tool book"]["status"] == {"status_code": "ERROR"}
    for absent in ("opting in", "Arendal", "Plan a trip", "no seats"):
        assert absent not in printed
    assert [run.info.opened.source for run in runs(project)] == ["recorded"] * 2


def test_content_is_sent_masked_on_request_and_a_replay_sends_nothing(project):
    app = project.write(f"""{SENDING}
    agtrace.otel.send_spans(provider, content=True)
    work()
    """)
    printed = project.record(app).stdout
    assert "Arendal" in printed
    assert "hunter2" not in printed
    assert "invoke_agent" not in project.assert_replays()
