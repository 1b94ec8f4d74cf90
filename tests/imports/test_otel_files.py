"""OpenTelemetry traces in files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from imports import samples
from imports.mutations import lines_of
from imports.samples import GENAI, agent, exchange, otlp, span, tool

from agtrace.audit.audit import audit
from agtrace.audit.order import Order
from agtrace.audit.usage import usage_by_agent
from agtrace.errors import AgtraceError
from agtrace.events import Agent, Call, Handoff, Model, Tool
from agtrace.recording import read_recording
from agtrace.store.importing import import_files, translated_runs

CHAT = GENAI[1]
BARE_CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}


def run_of(*spans):
    (run,) = translated_runs([otlp(*spans)], "sample")
    return read_recording(lines_of(run))


def of(kind, run):
    return [event for event in run.events if isinstance(event, kind)]


def calls(run):
    return [(call.kind, call.agent) for call in of(Call, run)]


@pytest.mark.parametrize("name", ["genai", "openinference", "openllmetry"])
def test_every_convention_and_format_gives_the_same_events(imported, name):
    (run,) = imported(samples.ALL[name])
    assert calls(run) == [("agent", "clerk"), ("model", "clerk"), ("tool", "clerk")]
    _, model, find = of(Call, run)
    assert model.messages == [
        {"role": "system", "content": samples.SYSTEM},
        {"role": "user", "content": samples.QUESTION},
    ]
    assert model.result == {
        "content": "",
        "tool_calls": [{"id": "1", "name": "find", "arguments": {"to": "Oslo"}}],
        "usage": {"input": 30, "output": 7},
    }
    assert (find.name, find.arguments, find.result) == ("find", {"to": "Oslo"}, "SK1")
    assert (run.info.opened.source, run.info.opened.goal) == ("otel", samples.QUESTION)


def test_a_trace_spread_over_lines_in_any_order_is_one_run(imported):
    spans = exchange(*GENAI)
    other = [each | {"traceId": "cd" * 16} for each in spans]
    runs = imported(*map(otlp, [*spans[::-1], *other, spans[0]]))
    assert [run.info.events for run in runs] == [6, 6]
    assert runs[0].info.id == imported(otlp(*spans))[0].info.id != runs[1].info.id


def test_content_on_span_events_is_read():
    said = json.dumps({"role": "assistant", "content": "Yes."})
    events = [
        {"name": "gen_ai.user.message", "attributes": samples.pairs({"content": "Well?"})},
        {"name": "gen_ai.choice", "attributes": samples.pairs({"message": said})},
    ]
    (model,) = of(Model, run_of(span("1", "", 0, 1, BARE_CHAT, events=events)))
    assert (model.messages[0]["content"], model.result["content"]) == ("Well?", "Yes.")


def test_nested_spans_of_one_model_call_are_one_event_and_its_tools_come_after():
    run = run_of(
        span("1", "", 0, 9, agent("clerk")),
        span("2", "1", 1, 8, CHAT),
        span("3", "2", 1, 8, BARE_CHAT),
        span("4", "3", 2, 3, BARE_CHAT | {"gen_ai.request.model": "gpt-4o-2024-08-06"}),
        span("5", "3", 4, 5, tool("find")),
    )
    _, model, find = of(Call, run)
    assert (model.name, model.messages[1]["content"]) == ("gpt-4o-2024-08-06", samples.QUESTION)
    assert usage_by_agent(run).total.input == 30
    assert Order(run).before(run.by_seq[model.end], find)


def test_an_agent_inside_a_tool_is_handed_work_by_the_caller():
    run = run_of(
        span("1", "", 0, 9, agent("lead")),
        span("2", "1", 1, 8, tool("ask_clerk")),
        span("3", "2", 2, 7, agent("clerk") | {"input.value": "Book it."}),
    )
    (lead, ask, clerk), (handoff,) = of(Call, run), of(Handoff, run)
    assert (clerk.parent, clerk.within, clerk.handoffs) == (lead.seq, ask.seq, (handoff.seq,))
    assert (handoff.agent, handoff.to, handoff.payload) == ("lead", "clerk", {"input": "Book it."})


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("handoff to clerk", {"openinference.span.kind": "TOOL"}),
        ("lead → clerk.handoff", {"gen_ai.handoff.to_agent": "clerk"}),
    ],
)
def test_a_handoff_span_is_a_transfer(name, attributes):
    run = run_of(
        span("1", "", 0, 3, agent("lead")),
        span("2", "1", 1, 2, attributes, name),
        span("3", "", 4, 5, agent("clerk")),
    )
    (handoff,) = of(Handoff, run)
    assert (handoff.agent, handoff.via, handoff.to) == ("lead", "transfer", "clerk")
    assert of(Agent, run)[1].handoffs == (handoff.seq,)


def test_a_langgraph_node_is_an_agent_but_the_steps_inside_it_are_not():
    inside = {"openinference.span.kind": "CHAIN", "metadata": '{"langgraph_node": "writer"}'}
    run = run_of(span("1", "", 0, 3, inside, "writer"), span("2", "1", 1, 2, inside, "route"))
    assert calls(run) == [("agent", "writer")]


def test_spans_that_call_no_chat_model_are_left_out():
    embedding = BARE_CHAT | {"gen_ai.operation.name": "embeddings"}
    created = agent("clerk") | BARE_CHAT | {"gen_ai.operation.name": "create_agent"}
    with pytest.raises(AgtraceError, match="no agent activity"):
        run_of(span("1", "", 0, 1, embedding), span("2", "", 0, 1, created))


def test_an_error_status_is_the_calls_outcome():
    raised = samples.pairs({"exception.type": "KeyError", "exception.message": "seat"})
    failed = {"status": {"code": 2}, "events": [{"name": "exception", "attributes": raised}]}
    run = run_of(span("1", "", 0, 1, tool("find"), **failed))
    assert (run.info.status, of(Tool, run)[0].error) == ("error", "KeyError: seat")


@pytest.mark.parametrize(
    "model",
    [span("2", "1", 1, 2, BARE_CHAT), span("2", "1", 1, 2, CHAT, droppedAttributesCount=3)],
    ids=["absent", "cut short"],
)
def test_missing_content_is_a_blind_spot_and_no_evidence(model):
    run = run_of(span("1", "", 0, 3, agent("clerk")), model)
    assert of(Model, run)[0].messages is None
    assert any("what was sent to a model" in note for note in audit(run).coverage)


def test_arguments_that_adk_withholds_are_unknown_rather_than_empty():
    withheld = {"gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}"}
    (find,) = of(Tool, run_of(span("1", "", 0, 1, tool("find") | withheld)))
    assert (find.arguments, find.result) == (None, None)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 4)), min_size=1, max_size=30))
def test_a_call_follows_exactly_the_siblings_that_had_ended(times):
    children = [span(f"c{n}", "1", s, s + d, tool(str(n))) for n, (s, d) in enumerate(times)]
    run = run_of(span("1", "", 0, 20, agent("lead")), *children)
    order, (lead,) = Order(run), of(Agent, run)
    for one in of(Tool, run):
        end = run.by_seq[one.end]
        assert order.before(lead, one)
        assert order.before(end, run.by_seq[lead.end])
        for other in of(Tool, run):
            assert order.before(end, other) == (
                sum(times[int(one.name)]) <= times[int(other.name)][0]
            )


def test_a_skewed_clock_cannot_put_a_call_outside_its_caller():
    run = run_of(span("1", "", 5, 6, agent("lead")), span("2", "1", 0, 9, tool("find")))
    assert [event.kind for event in run.events] == ["agent", "tool", "return", "return"]
    assert [event.of for event in run.events[2:]] == [2, 1]


def test_spans_in_a_cycle_or_a_long_chain_are_all_kept():
    chain = [span(str(n), str((n + 1) % 3000), 0, 1, tool(str(n))) for n in range(3000)]
    assert len(of(Tool, run_of(*chain))) == 3000


@pytest.mark.parametrize(
    ("name", "kinds", "tokens"),
    [("tempo", ["agent", "model", "tool", "model"], 4648), ("jaeger", ["agent", "model"], 1822)],
)
def test_a_real_export_has_one_event_for_each_call(data, store, name, kinds, tokens):
    (run,) = store.recordings(import_files(store, [data / "otel" / f"{name}-export.json"]))
    assert calls(run) == [(kind, "helm_agent") for kind in kinds]
    assert usage_by_agent(run).total.input == tokens
    assert audit(run).findings == []


def test_the_specifications_example_has_no_agent_activity(data, store):
    with pytest.raises(AgtraceError, match="no agent activity"):
        import_files(store, [data / "otel" / "otlp-example.json"])
