"""A loopback server that answers as the vendors' API references show, whole and streamed."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = ("Checking ", "Tromsø.")
ARGUMENTS = ('{"city": ', '"Tromsø"}')
TEXT, JSON = "".join(WORDS), "".join(ARGUMENTS)


def chat(name="weather", arguments=JSON):
    head = {"id": "c1", "created": 1, "model": "gpt-4o"}
    usage = {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37}
    usage["prompt_tokens_details"] = {"cached_tokens": 10}
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    message = {"role": "assistant", "content": TEXT, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "tool_calls"}
    whole = head | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    deltas = [{"role": "assistant", "content": word} for word in WORDS]
    deltas += [{"tool_calls": [call | {"index": 0, "function": {"name": "weather"}}]}]
    deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": a}}]} for a in ARGUMENTS]
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append(head | {"choices": [choice | {"delta": {}}]})
    return whole | {"usage": usage}, [*chunks, head | {"choices": [], "usage": usage}]


def responses():
    part = {"type": "output_text", "text": TEXT, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "weather"}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-4o"}
    usage = {"input_tokens": 30, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 10}}
    whole = head | {"output": [message, call | {"arguments": JSON}], "usage": usage}
    first = {"output_index": 0, "content_index": 0, "item_id": "msg_1"}
    second = {"output_index": 1, "item_id": "fc_1"}
    events = [
        ("created", {"response": head | {"output": []}}),
        ("output_item.added", {"output_index": 0, "item": message | {"content": []}}),
        ("content_part.added", first | {"part": part | {"text": ""}}),
        *(("output_text.delta", first | {"delta": word, "logprobs": []}) for word in WORDS),
        ("output_item.added", {"output_index": 1, "item": call | {"arguments": ""}}),
        *(("function_call_arguments.delta", second | {"delta": piece}) for piece in ARGUMENTS),
        ("completed", {"response": whole}),
    ]
    return whole, [
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(events)
    ]


def anthropic():
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    usage = {"input_tokens": 20, "cache_read_input_tokens": 10, "output_tokens": 1}
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"}
    call = {"type": "tool_use", "id": "call_1", "name": "weather", "input": {}}
    content = [thought, {"type": "text", "text": TEXT}, call | {"input": json.loads(JSON)}]
    whole = head | {"content": content, "usage": usage | {"output_tokens": 7}}
    blocks = [
        (thought | {"thinking": ""}, [{"type": "thinking_delta", "thinking": "Hmm."}]),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in WORDS]),
        (call, [{"type": "input_json_delta", "partial_json": piece} for piece in ARGUMENTS]),
    ]
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events += [{"type": "content_block_stop", "index": index}, {"type": "ping"}]
    ending = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}
    return whole, [*events, {"type": "message_delta", **ending}, {"type": "message_stop"}]


def gemini():
    usage = {"promptTokenCount": 30, "cachedContentTokenCount": 10, "candidatesTokenCount": 5}
    usage["thoughtsTokenCount"] = 2
    call = {"functionCall": {"id": "call_1", "name": "weather", "args": json.loads(JSON)}}
    parts = [{"text": "Hmm.", "thought": True}, *({"text": word} for word in WORDS), call]

    def reply(parts):
        content = {"role": "model", "parts": parts}
        return {"candidates": [{"content": content}], "usageMetadata": usage}

    return reply(parts), [reply([part]) for part in parts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        apis = {"completions": chat, "responses": responses, "messages": anthropic}
        whole, events = apis.get(self.path.rpartition("/")[2], gemini)()
        if self.server.script:
            name, arguments = self.server.script.pop(0)
            whole, _ = chat(name, json.dumps(arguments))
        body, content_type = json.dumps(whole), "application/json"
        if request.get("stream") or "alt=sse" in self.path:
            names = [f"event: {event['type']}\r\n" if "type" in event else "" for event in events]
            lines = [f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events]
            body, content_type = "".join(map(str.__add__, names, lines)), "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(calling=()):
    """Yield the server's address. Its first replies are chat completions `calling` these tools."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script = list(calling)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
