"""The request and the reply in a span that describes a model call."""

from typing import Any

from agtrace.adapters.models import wire
from agtrace.adapters.models.messages import (
    is_parts,
    read_message,
    read_messages,
    result_of,
    system_messages,
)
from agtrace.adapters.models.wire import Json, dig, listed, objects
from agtrace.adapters.otel.span import Span, first, first_text, indexed, quoted
from agtrace.events import Model

_COUNTS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
)
_NAMES = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
_ROLE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}

KnownMessages = dict[str, list[Json]]
"""What has been read in one trace. Each request repeats the conversation so far."""


def model_call(span: Span, known: KnownMessages) -> Model:
    """Return the call. Its messages are None where the span does not hold all of them."""
    attributes = span.attributes
    for event in span.events:  # content may be on an event, under the same names
        attributes = event.attributes | attributes
    asked = [] if span.truncated else _read_once(_input(span, attributes), known)
    call = Model(name=first_text(attributes, *_NAMES) or span.name)
    if any(message["content"] or "tool_calls" in message for message in asked):
        system = dig(quoted(attributes.get("gcp.vertex.agent.llm_request")), "config")
        instructions = quoted(first(attributes, "gen_ai.system_instructions"))
        instructions = instructions or dig(system, "system_instruction")
        call.messages = (
            asked if asked[0]["role"] == "system" else system_messages(instructions) + asked
        )
    said, usage = read_messages(_output(span, attributes)), _usage(attributes)
    call.result = result_of(said, usage) if said or usage else None
    return call


def _read_once(sent: Any, known: KnownMessages) -> list[Json]:
    messages: list[Json] = []
    for item in listed(sent):
        messages += known.get(key := repr(item)) or known.setdefault(key, read_message(item))
    return messages


def _input(span: Span, attributes: Json) -> Any:
    from_events = [
        _event_message(event.attributes) | {"role": _ROLE_EVENTS[event.name]}
        for event in span.events
        if event.name in _ROLE_EVENTS
    ]
    return (
        quoted(first(attributes, "gen_ai.input.messages", "gen_ai.prompt"))
        or list(map(_openllmetry, indexed(attributes, "gen_ai.prompt")))
        or list(map(_openinference, indexed(attributes, "llm.input_messages")))
        or [first(prompt, "prompt.text") for prompt in indexed(attributes, "llm.prompts")]
        or from_events
        or dig(quoted(attributes.get("gcp.vertex.agent.llm_request")), "contents")
        or first(attributes, "llm.prompts")
    )


def _output(span: Span, attributes: Json) -> Any:
    choices = [
        quoted(e.attributes.get("message")) for e in span.events if e.name == "gen_ai.choice"
    ]
    return (
        quoted(first(attributes, "gen_ai.output.messages", "gen_ai.completion"))
        or list(map(_openllmetry, indexed(attributes, "gen_ai.completion")))
        or list(map(_openinference, indexed(attributes, "llm.output_messages")))
        or [first(choice, "completion.text") for choice in indexed(attributes, "llm.choices")]
        or [said if isinstance(said, dict) else {"content": said} for said in choices]
        or dig(quoted(attributes.get("gcp.vertex.agent.llm_response")), "content")
    )


def _openllmetry(flat: Json) -> Json:
    message = {key: flat[key] for key in ("role", "name", "tool_call_id") if key in flat}
    calls = indexed(flat, "tool_calls")
    return message | {"content": _content(first(flat, "content")), "tool_calls": calls}


def _openinference(flat: Json) -> Json:
    fields = {key.removeprefix("message."): value for key, value in flat.items()}
    texts = [first_text(part, "message_content.text") for part in indexed(fields, "contents")]
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in indexed(fields, "tool_calls")
    ]
    message = {key: fields[key] for key in ("role", "name", "tool_call_id") if key in fields}
    content = first(fields, "content") or "\n".join(filter(None, texts))
    return message | {"content": content, "tool_calls": calls}


def _event_message(fields: Json) -> Json:
    return {
        "content": _content(fields.get("content")),
        "tool_calls": objects(quoted(fields.get("tool_calls"))),
    } | ({"tool_call_id": fields["id"]} if "id" in fields else {})


def _content(value: Any) -> Any:
    """Return the parts that a flat attribute holds as JSON. Any other JSON is the text itself."""
    parts = quoted(value)
    return parts if objects(parts) and is_parts(parts) else value


def _usage(attributes: Json) -> Json | None:
    counts = {str(at): first(attributes, *keys) for at, keys in enumerate(_COUNTS)}
    if counts["0"] is None and counts["1"] is None:
        return None
    return wire.usage(*(wire.tokens(counts, key) for key in counts))
