"""Puts markup in every place where the viewer shows recorded text. Its links lead nowhere."""

import os

import httpx

import agtrace

MARKUP = (
    '<img src=/planted onerror="document.title=1"> ![a](/planted) [b](/planted) '
    '**c** :red[d] $e$ &lt; \\N "]; \x1b[31m \u202e'
)
FIRST, SECOND = f"<b>one</b>{MARKUP}", f"![two](/planted){MARKUP}"


@agtrace.tool(name=MARKUP)
def echo(text):
    return text


def ask(text):
    body = {"model": MARKUP, "messages": [{"role": "user", "name": MARKUP, "content": text}]}
    httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)


@agtrace.agent(name=FIRST)
def first(state, text):
    state[MARKUP] = [echo(text)]
    agtrace.claim(MARKUP, text)
    ask(text)
    return agtrace.handoff(SECOND, {MARKUP: text}, type="task", instructions=MARKUP)


@agtrace.agent(name=SECOND)
def second(state, message):
    state[MARKUP] = ["other " + MARKUP]
    state["odd"] = ["\ud800", b"\xff", float("nan"), 2**70]
    agtrace.claim(MARKUP, "other " + MARKUP)
    ask("other " + MARKUP)


for text in (MARKUP, f"<script>document.title=1</script>{MARKUP}"):
    with agtrace.trace(f"hostile {MARKUP}", goal=MARKUP):
        state = agtrace.shared({}, name=MARKUP)
        second(state, first(state, text))
