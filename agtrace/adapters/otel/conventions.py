"""What a span means in the GenAI, OpenInference and OpenLLMetry conventions."""

from typing import Any

from agtrace.adapters.models.messages import read_messages, result_of
from agtrace.adapters.models.wire import as_text, dig
from agtrace.adapters.otel.model_spans import KnownMessages, model_call
from agtrace.adapters.otel.span import NEVER_ENDED, Span, first, first_text, quoted
from agtrace.events import Agent, Call, Handoff, Tool

_OPERATIONS = {
    "invoke_agent": "agent", "execute_tool": "tool", "retrieval": "tool",
    "chat": "model", "text_completion": "model", "generate_content": "model",
}  # fmt: skip
_KINDS = {
    "gen_ai.operation.name": _OPERATIONS,
    "openinference.span.kind": {
        "agent": "agent", "tool": "tool", "retriever": "tool", "llm": "model",
    },
    "traceloop.span.kind": {"agent": "agent", "tool": "tool"},
    "llm.request.type": {"chat": "model", "completion": "model"},
}  # fmt: skip
_INPUTS = ("input.value", "traceloop.entity.input")
_OUTPUTS = ("output.value", "traceloop.entity.output")
_ADK_SUMMARY = "(merged tools)"
"""Google ADK adds a span of this name after parallel tool calls, which repeats them."""
_HANDOFF = "handoff to "


def event_of(span: Span, known: KnownMessages) -> Call | Handoff | None:
    """Return what a span describes, with its result, or None if it is not about agents."""
    if to := _handed_to(span):
        return Handoff(to=to, via="transfer")
    call: Call
    match _kind(span):
        case "agent":
            call = _agent(span)
        case "tool" if span.attributes.get("gen_ai.tool.name") != _ADK_SUMMARY:
            call = _tool(span)
        case "model":
            call = model_call(span, known)
            call.agent = first_text(span.attributes, "gen_ai.agent.name")
        case _:
            return None
    if span.error != NEVER_ENDED:
        call.error = _error(span)
        call.outcome = "ok" if call.error is None else "error"
    return call


def _kind(span: Span) -> str | None:
    stated = {key: first_text(span.attributes, key) or "" for key in _KINDS}
    for key, kinds in _KINDS.items():
        if kind := kinds.get(stated[key].lower()):
            return kind
    if _graph_node(span):
        return "agent"
    # Before the conventions named operations, naming a model was the mark of calling one.
    unmarked = not any(stated.values()) or stated["gen_ai.operation.name"] == "llm_request"
    return "model" if unmarked and "gen_ai.request.model" in span.attributes else None


def _graph_node(span: Span) -> str | None:
    """Return the LangGraph node that a span is. All spans inside a node carry its name too."""
    attributes = span.attributes
    node = first(attributes, "traceloop.association.properties.langgraph_node")
    node = node or dig(quoted(attributes.get("metadata")), "langgraph_node")
    own = first_text(attributes, "traceloop.entity.name") or span.name
    return own if own == node and not own.startswith("__") else None


def _handed_to(span: Span) -> str | None:
    if span.name.startswith(_HANDOFF) and _kind(span) == "tool":  # OpenInference
        return span.name.removeprefix(_HANDOFF)
    return first_text(span.attributes, "gen_ai.handoff.to_agent")


def _agent(span: Span) -> Agent:
    attributes = span.attributes
    names = ("gen_ai.agent.name", "agent.name", "graph.node.id", "traceloop.entity.name")
    name = _graph_node(span) or first_text(attributes, *names)
    name = name or span.name.removeprefix("invoke_agent ").removesuffix(".run") or "agent"
    given, result = quoted(first(attributes, *_INPUTS)), quoted(first(attributes, *_OUTPUTS))
    if asked := read_messages(quoted(first(attributes, "gen_ai.input.messages"))):
        given = given or {"messages": asked}
    if said := read_messages(quoted(first(attributes, "gen_ai.output.messages"))):
        result = result or result_of(said[-1:])["content"]
    if result is None:
        result = quoted(first(attributes, "final_result"))  # Pydantic AI
    return Agent(agent=name, arguments=_by_name(given), result=result)


def _tool(span: Span) -> Tool:
    attributes = span.attributes
    if attributes.get("gcp.vertex.agent.tool_response") == "{}":  # how ADK withholds content
        attributes = {key: value for key, value in attributes.items() if value != "{}"}
    name = first_text(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    given = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", *_INPUTS)
    results = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", *_OUTPUTS)
    return Tool(
        name=name or span.name.removeprefix("execute_tool ") or "tool",
        arguments=_by_name(quoted(first(attributes, *given))),
        result=quoted(first(attributes, *results)),
    )


def _by_name(given: Any) -> Any:
    """Return arguments by name, without the wrapping that instrumentors put around a call's."""
    match given:
        case {"args": list(positional), "kwargs": dict(named)}:
            return ({"args": positional} if positional else {}) | named
        case {"inputs": inputs, "tags": _, "metadata": _} if inputs is not None:
            return _by_name(inputs)
        case None | dict():
            return given
    return {"input": given}


def _error(span: Span) -> str | None:
    if span.error is None:
        return None
    raised = next((e.attributes for e in reversed(span.events) if e.name == "exception"), {})
    details = (as_text(raised.get(f"exception.{part}")) for part in ("type", "message"))
    described = span.error or ": ".join(filter(None, details))
    return described or first_text(span.attributes, "error.type") or "error"
