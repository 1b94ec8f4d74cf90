"""The mock model. It calls its tool and then answers in a hundred words, or as many as asked."""

import re
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "tests" / "apps"))

import mock_llm
from words import look_up


def answer(body):
    number = len(body["messages"])
    if wanted := re.fullmatch(r"(\d+) words", str(body["messages"][-1].get("content"))):
        return " ".join(f"word{n}" for n in range(int(wanted[1])))
    if body["messages"][-1]["role"] == "tool" or not body.get("tools"):
        return f"{look_up(-number)} {look_up(-number - 1)}"
    return mock_llm.Call(body["tools"][0]["function"]["name"], {"order": number})


mock_llm.answer = answer
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), mock_llm.Handler)
print(server.server_port, flush=True)
server.serve_forever()
