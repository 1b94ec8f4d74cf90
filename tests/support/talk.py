"""Small real teams for the rules on what agents know and say, run in the test's own process."""

from contextlib import contextmanager

import httpx

import agtrace
from support.judged import CONTEXT_KINDS
from support.paraphrasing_model import Exact, paraphrasing_model


def found(program, *arguments, goal=None):
    """Return the findings about context in one traced call of a function."""
    with agtrace.trace("team", goal=goal) as run:
        program(*arguments)
    return [finding for finding in agtrace.load(run).findings if finding.kind in CONTEXT_KINDS]


def brief(findings):
    return [(finding.severity, finding.agents, finding.subject) for finding in findings]


def agent(name, does=None, **contract):
    """Return an agent of one argument, which runs a function or else gives a fixed answer."""

    def act(work=None):
        return does(work) if callable(does) else does

    return agtrace.agent(name=name, **contract)(act)


def tool(name, result="ok"):
    return agtrace.tool(name=name)(lambda **arguments: result)


def relay(request, **stages):
    """Return the findings where each agent is given the answer of the one before."""

    def program():
        work = request
        for name, does in stages.items():
            work = agent(name, does)(work)

    return found(program, goal=request)


@contextmanager
def scripted_model():
    """Yield `ask(prompt, reply)`, which makes a real request to a mock that gives that reply."""
    replies = []
    with paraphrasing_model({"": lambda _: replies.pop()}) as url, httpx.Client() as client:

        def ask(prompt, reply, **options):
            replies.append(Exact(reply) if isinstance(reply, str) else reply)
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            body = {"model": "mock", "messages": messages, **options}
            answer = client.post(f"{url}/v1/chat/completions", json=body).json()
            return answer["choices"][0]["message"]["content"]

        yield ask
