"""The translators, on real exchanges and on bodies that no vendor would send."""

import copy
import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imports.mutations import places, replaced
from models import vendors

from agtrace.adapters import models
from agtrace.adapters.http.calls import call_for
from agtrace.adapters.models import anthropic, gemini, openai_chat, openai_responses
from agtrace.adapters.models.wire import parts_of
from agtrace.values.encode import encode

EXCHANGES = Path(__file__).parents[3] / "shared" / "data" / "responses"
IMAGE = {"type": "image_url", "image_url": {"url": "data:,x"}}
REQUESTS = {
    "/v1/chat/completions": {
        "model": "m",
        "temperature": 0,
        "messages": [
            {"role": "user", "name": "ann", "content": [{"type": "text", "text": "a"}, IMAGE]},
            {
                "role": "assistant",
                "tool_calls": [
                    {
                        "id": "c",
                        "function": {"name": "f", "arguments": '{"n": 1}'},
                        "extra_content": {"signature": "s"},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "c", "content": "r"},
        ],
    },
    "/v1/responses": {
        "model": "m",
        "instructions": "i",
        "previous_response_id": "p",
        "input": [
            {"role": "user", "content": [{"text": "a"}, {"text": "b"}, {"file_id": "f"}]},
            {"type": "reasoning", "id": "r", "encrypted_content": "e", "summary": [{"text": "t"}]},
            {"type": "function_call", "id": "i", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": [IMAGE]},
            {"type": "computer_call", "action": {"x": 1}},
        ],
    },
    "/v1/messages": {
        "model": "m",
        "system": [{"text": "s", "cache_control": {"ttl": "1h"}}],
        "messages": [
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "t", "signature": "s"},
                    {"type": "tool_use", "id": "c", "name": "f", "input": {"n": 1}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": "r"},
                    {"text": "and"},
                ],
            },
        ],
    },
    "/v1beta/models/m:generateContent": {
        "systemInstruction": {"parts": [{"text": "s"}]},
        "generationConfig": {"seed": 1},
        "contents": [
            {"role": "user", "parts": [{"inlineData": {"data": "eA=="}}]},
            {"parts": [{"functionCall": {"name": "f", "args": {"n": 1}}, "thoughtSignature": "s"}]},
            {"parts": [{"functionResponse": {"name": "f", "response": {"r": 1}, "mode": "m"}}]},
        ],
    },
}
REPLIES = {
    openai_chat: vendors.chat(),
    openai_responses: vendors.responses(),
    anthropic: vendors.anthropic(),
    gemini: vendors.gemini(),
}
STRANGE = [None, True, -1, 1e300, "", "x", [], [None, [1], "x"], {}, {"type": []}, [{"type": {}}]]


def translate(path, body):
    api = models.api_for(path, body)
    return api and api.request(path, body)


@pytest.mark.parametrize(("path", "body"), REQUESTS.items())
def test_a_change_anywhere_in_a_request_changes_the_event(path, body):
    before = copy.deepcopy(body)
    original = translate(path, body)
    assert original.model == "m"
    for place in places(body):
        assert translate(path, replaced(body, place, "changed")) != original, place
    assert body == before


@given(st.lists(st.text("a\n", max_size=2), max_size=3), st.lists(st.text("a\n", max_size=2)))
def test_where_one_text_part_ends_is_not_lost(one, other):
    def request(texts):
        content = [{"type": "text", "text": text} for text in texts or ["none"]]
        return translate("/v1/messages", {"model": "m", "messages": [{"content": content}]})

    assert (request(one) == request(other)) == (one == other)


@pytest.mark.parametrize(("path", "body"), REQUESTS.items())
def test_a_strange_request_still_gives_messages_of_the_common_shape(path, body):
    for place in places(body):
        for value in STRANGE:
            request = translate(path, replaced(body, place, value))
            for message in request.messages if request else ():
                assert type(message["role"]) is type(message["content"]) is str


@pytest.mark.parametrize("api", REPLIES, ids=lambda api: api.__name__)
def test_a_strange_reply_still_gives_a_result_of_the_common_shape(api):
    whole, events = REPLIES[api]
    for parts in ([whole], events):
        for place in places(parts):
            for value in STRANGE:
                result = api.reply(parts_of(json.dumps(replaced(parts, place, value))))
                assert type(result["content"]) is str
                assert all(type(count) is int for count in result.get("usage", {}).values())


@pytest.mark.parametrize("api", REPLIES, ids=lambda api: api.__name__)
def test_a_stream_that_breaks_off_keeps_the_text_so_far(api):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in REPLIES[api][1])
    assert api.reply(parts_of(body[: body.index("Troms")]))["content"] == "Checking "


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", REPLIES, ids=lambda api: api.__name__)
@pytest.mark.parametrize(("text", "names"), [("", ""), ("a\nb", ""), ("", "fg"), ("a", "f")])
def test_a_forged_reply_reads_back_as_its_result(api, streamed, text, names):
    calls = [{"id": name, "name": name, "arguments": {"n": 2**60}} for name in names]
    result = {"content": text, "tool_calls": calls, "usage": {"input": 0, "output": 0}}
    assert api.reply(parts_of(api.forge(result, streamed))) == result


def test_streamed_calls_that_share_an_index_stay_apart():
    calls = [{"index": 0, "id": name, "function": {"name": name}} for name in "abc"]
    parts = [{"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls]
    assert [call["name"] for call in openai_chat.reply(parts)["tool_calls"]] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/surveys/7/responses", {"input": "yes"}),
        ("/channels/7/messages", {"messages": ["hello"]}),
        ("/v1/messages/count_tokens", REQUESTS["/v1/messages"]),
        ("/v1beta/models/m:countTokens", {"contents": []}),
    ],
)
def test_other_requests_are_not_model_calls(path, body):
    assert models.api_for(path, body) is None


@pytest.mark.skipif(not EXCHANGES.is_dir(), reason=f"{EXCHANGES} is absent")
@pytest.mark.parametrize("name", ["handoff-with-tools", "router-streamed"])
def test_each_real_reply_turns_up_in_the_next_real_request(name):
    exchanges = json.loads((EXCHANGES / f"{name}.json").read_text())
    results = [openai_responses.reply(parts_of(exchange["response"])) for exchange in exchanges]
    for result, following in zip(results, exchanges[1:], strict=False):
        *_, asked, answered = translate(following["path"], following["request"]).messages
        assert asked["tool_calls"] == result["tool_calls"]
        assert answered["tool_call_id"] == result["tool_calls"][0]["id"]
    assert results[-1]["content"]
    assert all(result["usage"]["input"] and result["usage"]["output"] for result in results)


def stored_call(path, body):
    event, _ = call_for("POST", f"http://model.test{path}", "application/json", body)
    return json.loads(msgspec.json.encode(event))


@pytest.mark.parametrize(("path", "body"), REQUESTS.items())
def test_a_request_reads_the_same_when_its_messages_have_been_sent_before(path, body):
    body = {"messages": [2**70], "input": [1]} | body
    for sent in (body, {key: body[key] for key in REQUESTS[path]}):
        whole = translate(path, sent)
        for _ in range(2):
            event = stored_call(path, json.dumps(sent, indent=1).encode())
            assert event["messages"] == json.loads(encode(whole.messages))
            assert event["options"] == json.loads(encode(whole.options))


def test_an_old_message_that_has_changed_is_read_again():
    for flag in (1, True):
        body = {"model": "m", "messages": [{"role": "user", "content": "Hi", "flag": flag}]}
        event = stored_call("/v1/chat/completions", json.dumps(body).encode())
        assert event["messages"][0]["extra"]["flag"] is flag


@pytest.mark.parametrize("body", [b'{"messages": [1]}', b'{"input": "x"}', b"[1]"])
def test_a_request_that_is_to_no_model_keeps_its_whole_body(body):
    assert stored_call("/queue", body)["body"] == json.loads(body)
