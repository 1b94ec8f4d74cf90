"""What recording adds to one model call in each wire format, as the reply grows.

Usage: python -m benchmarks.turns.formats

Figures are added CPU milliseconds, through httpx. A streamed reply has an event for each word.
"""

import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import thread_time

import httpx

import agtrace

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "models"))

import vendors

WORDS = (200, 2000, 20_000)
ROUNDS = 5
ASKED = [{"role": "user", "content": "Weather?"}]
REQUESTS = {
    "OpenAI chat": ("/v1/chat/completions", {"model": "m", "messages": ASKED}),
    "OpenAI responses": ("/v1/responses", {"model": "m", "input": ASKED}),
    "Anthropic": ("/v1/messages", {"model": "m", "messages": ASKED}),
    "Gemini": ("/v1/models/m:generateContent", {"contents": ASKED}),
}


def milliseconds(client: httpx.Client, path: str, body: dict[str, object], words: int) -> float:
    costs = []
    for turn in range(ROUNDS):
        vendors.WORDS = tuple(f"word{turn}x{n} " for n in range(words))
        vendors.TEXT = "".join(vendors.WORDS)
        start = thread_time()  # the server runs in other threads
        client.post(path, json=body).raise_for_status()
        costs.append(thread_time() - start)
    return median(costs) * 1000


def measure(client: httpx.Client) -> dict[str, list[float]]:
    return {
        f"{name}, {form}": [milliseconds(client, path, body | more, words) for words in WORDS]
        for name, (path, body) in REQUESTS.items()
        for form, more in (("whole", {}), ("streamed", {"stream": True}))
    }


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        vendors.serving() as url,
        httpx.Client(base_url=url) as web,
    ):
        os.environ["AGTRACE_DIR"] = folder
        bare = measure(web)
        with agtrace.trace():
            recorded = measure(web)
    print(f"{'Words in the reply':<28}" + "".join(f"{words:10,}" for words in WORDS))
    for name, costs in recorded.items():
        added = (cost - without for cost, without in zip(costs, bare[name], strict=True))
        print(f"{name:<28}" + "".join(f"{cost:10.2f}" for cost in added))
