"""One exchange in each convention and file format, spelled as their specifications do."""

import json

EPOCH = 1_800_000_000 * 10**9
SYSTEM, QUESTION, ARGUMENTS = "Be brief.", "Fly to Oslo?", '{"to": "Oslo"}'


def span(id, parent, start, end, attributes, name="span", **fields):
    """Return an OTLP/JSON span. Times are in seconds."""
    return {
        "traceId": "ab" * 16,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": str(EPOCH + start * 10**9),
        "endTimeUnixNano": str(EPOCH + end * 10**9),
        "attributes": pairs(attributes),
        **fields,
    }


def pairs(attributes):
    return [
        {"key": key, "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
        for key, value in attributes.items()
    ]


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def agent(name):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def tool(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


GENAI = (
    agent("clerk"),
    {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
        "gen_ai.input.messages": json.dumps(
            [{"role": "user", "parts": [{"type": "text", "content": QUESTION}]}]
        ),
        "gen_ai.output.messages": json.dumps(
            [
                {
                    "role": "assistant",
                    "parts": [
                        {"type": "tool_call", "id": "1", "name": "find", "arguments": ARGUMENTS}
                    ],
                    "finish_reason": "tool_call",
                }
            ]
        ),
        "gen_ai.usage.input_tokens": 30,
        "gen_ai.usage.output_tokens": 7,
    },
    tool("find") | {"gen_ai.tool.call.arguments": ARGUMENTS, "gen_ai.tool.call.result": "SK1"},
)
OPENINFERENCE = (
    {"openinference.span.kind": "AGENT", "agent.name": "clerk"},
    {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o",
        "llm.input_messages.10.message.role": "user",
        "llm.input_messages.10.message.contents.0.message_content.text": QUESTION,
        "llm.input_messages.9.message.role": "system",
        "llm.input_messages.9.message.content": SYSTEM,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.tool_calls.0.tool_call.id": "1",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
        "llm.token_count.prompt": 30,
        "llm.token_count.completion": 7,
    },
    {
        "openinference.span.kind": "TOOL",
        "tool.name": "find",
        "input.value": ARGUMENTS,
        "output.value": "SK1",
    },
)
OPENLLMETRY = (
    {"traceloop.span.kind": "agent", "traceloop.entity.name": "clerk"},
    {
        "llm.request.type": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.prompt.0.role": "system",
        "gen_ai.prompt.0.content": SYSTEM,
        "gen_ai.prompt.1.role": "user",
        "gen_ai.prompt.1.content": json.dumps([{"type": "text", "text": QUESTION}]),
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.tool_calls.0.id": "1",
        "gen_ai.completion.0.tool_calls.0.name": "find",
        "gen_ai.completion.0.tool_calls.0.arguments": ARGUMENTS,
        "gen_ai.usage.prompt_tokens": 30,
        "gen_ai.usage.completion_tokens": 7,
    },
    {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "find",
        "traceloop.entity.input": f'{{"args": [], "kwargs": {ARGUMENTS}}}',
        "traceloop.entity.output": "SK1",
    },
)


def exchange(of_agent, of_model, of_tool):
    """Return the spans of an agent that asks a model and calls a tool, in a web request."""
    return [
        span("04", "03", 2, 3, of_model),
        span("05", "02", 4, 5, of_tool),
        span("06", "05", 4, 5, {"db.system": "postgresql"}),
        span("03", "02", 1, 3, {"openinference.span.kind": "CHAIN"}),
        span("02", "01", 1, 6, of_agent),
        span("01", "", 0, 7, {"http.request.method": "POST"}),
    ]


def plain_attributes(span):
    values = {pair["key"]: pair["value"] for pair in span["attributes"]}
    return {
        key: value.get("stringValue") or int(value["intValue"]) for key, value in values.items()
    }


def tempo(spans):
    return {"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]}


def jaeger(spans):
    def convert(span):
        start, end = (int(span[f"{edge}TimeUnixNano"]) // 1000 for edge in ("start", "end"))
        parents = [{"refType": "CHILD_OF", "spanID": span["parentSpanId"]}]
        return {
            "traceID": span["traceId"],
            "spanID": span["spanId"],
            "operationName": span["name"],
            "references": parents if span["parentSpanId"] else [],
            "startTime": start,
            "duration": end - start,
            "tags": [{"key": key, "value": value} for key, value in plain_attributes(span).items()],
        }

    return {"data": [{"spans": list(map(convert, spans))}]}


CHAT = {
    "question": QUESTION,
    "history": [
        {"role": "Lead (-> clerk)", "content": [{"type": "text", "text": QUESTION}]},
        {
            "role": "assistant",
            "name": "clerk",
            "tool_calls": [{"id": "1", "function": {"name": "find", "arguments": ARGUMENTS}}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "SK1"},
    ],
}
ALL = {
    "chat": CHAT,
    "genai": otlp(*exchange(*GENAI)),
    "openinference": tempo(exchange(*OPENINFERENCE)),
    "openllmetry": jaeger(exchange(*OPENLLMETRY)),
}
