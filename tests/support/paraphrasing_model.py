"""A chat-completions mock that a test scripts, and that never repeats its input word for word.

    def clerk(prompt):
        if "refund" not in prompt.results:
            return Call("refund", {"order": prompt.find(r"ORD-\\d+", "unknown")})
        return prompt.results["refund"]

    with paraphrasing_model({"billing clerk": clerk, "greeter": "Hello."}) as url:
        project.use_model(url)

A phrase of the system prompt picks the role, and a role sees only its request. It answers with
text, a `Call` or a list of them. Text is reworded unless it is `Exact` or JSON. Ids are random.
"""

import json
import re
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from apps.mock_llm import Call, Handler, Prompt

__all__ = ["Call", "Exact", "paraphrase", "paraphrasing_model"]

SYNONYMS = {
    "book": "reserve",
    "booked": "reserved",
    "buy": "purchase",
    "cancel": "call off",
    "customer": "client",
    "done": "completed",
    "find": "locate",
    "found": "located",
    "help": "assist",
    "need": "require",
    "needs": "requires",
    "please": "kindly",
    "send": "dispatch",
    "sent": "dispatched",
    "tell": "give",
    "wants": "would like",
}


class Exact(str):
    """An answer that the program parses, and that is therefore sent as it is."""


def paraphrase(text):
    """Return the same facts in other words: `$1,200` becomes `1200 dollars`."""

    def synonym(match):
        word = SYNONYMS.get(match[0].lower(), match[0])
        return word[0].upper() + word[1:] if match[0][0].isupper() else word

    text = re.sub(
        r"\$(\d+(?:,\d{3})*(?:\.\d+)?)", lambda m: f"{m[1].replace(',', '')} dollars", text
    )
    return re.sub(r"\b[A-Za-z]+\b(?![-_@\d])", synonym, text)


@contextmanager
def paraphrasing_model(roles):
    """Yield the address of a mock with these roles. It stops afterwards, before any replay."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.roles = roles
    thread = threading.Thread(target=server.serve_forever, args=(0.02,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


class _Handler(Handler):
    disable_nagle_algorithm = True  # or each reply waits 40 ms for an acknowledgement

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            message = _message(_answer(self.server.roles, Prompt(body)))
        except Exception as error:
            self.send_json(400, {"error": {"message": f"the script failed: {error!r}"}})
            return
        finish = "tool_calls" if "tool_calls" in message else "stop"
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time())}
        head["model"] = body["model"]
        usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
        if not body.get("stream"):
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            self.send_json(
                200, {**head, "object": "chat.completion", "choices": choices, "usage": usage}
            )
            return
        head["object"] = "chat.completion.chunk"
        steps = [*((delta, None) for delta in _deltas(message)), ({}, finish)]
        chunks = [
            {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
            for delta, reason in steps
        ]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({**head, "choices": [], "usage": usage})
        self.send_events(chunks)


def _answer(roles, prompt):
    for phrase, role in roles.items():
        if phrase.lower() in prompt.system.lower():
            return role(prompt) if callable(role) else role
    raise LookupError(f"no role for {prompt.system!r}")


def _message(answer):
    if isinstance(answer, str):
        verbatim = isinstance(answer, Exact) or answer.startswith(("{", "["))
        return {"role": "assistant", "content": answer if verbatim else paraphrase(answer)}
    calls = [
        {
            "id": f"call_{uuid.uuid4().hex[:24]}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for call in ([answer] if isinstance(answer, Call) else answer)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _deltas(message):
    yield {"role": "assistant"}
    for word in re.findall(r"\s*\S+", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [{**call, "index": index}]}
