"""Two runs in which a model-backed team quotes a price. The rate differs between them."""

import os

import httpx

import agtrace

rates = iter([12, 15])


@agtrace.tool
def rate():
    return next(rates)


def ask(*texts):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": text} for text in texts]}
    httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)


@agtrace.agent
def estimator(state):
    ask("Quote for a garden wall.", "The customer is in a hurry.")
    state["price"] = rate() * 10


@agtrace.agent
def closer(state):
    ask("Quote for a garden wall.", f"The price is {state['price']}.")


for _ in range(2):
    with agtrace.trace("quotes"):
        state = agtrace.shared({"price": 0})
        estimator(state)
        closer(state)
