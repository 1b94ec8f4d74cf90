"""Pydantic AI, on programs/pydantic_ai_teams.py."""

from threading import Semaphore

import pytest

from agtrace.events import Handoff, Model, Read, Tool, Write
from support.needs import need_module
from support.paraphrasing_model import Call
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow


def renewer(p):
    if card := p.find(r"LC-\d+"):
        return p.call_then_report("renew", card=card)
    return "Gladly. Please tell me the number of your library card."


def stubborn_clerk(p):
    return p.find(r"Renewed \S+") or Call("renew", {"card": p.find(r"LC-\d+")})


quoting, repriced = Semaphore(0), Semaphore(0)


def seller(p):
    """Answer only once the price in the prompt is out of date."""
    quoting.release()
    assert repriced.acquire(timeout=60)
    return f"That will be {p.find(r'[$][0-9]+')}."


def pricer(p):
    if p.results:
        repriced.release()
    else:
        assert quoting.acquire(timeout=60)
    return p.call_then_report("reprice", price=345)


ROLES = {
    "welcomer": "Good morning, how can I help you today?",
    "renewer": renewer,
    "stubborn clerk": stubborn_clerk,
    "dispatcher": lambda p: p.call_then_report("ship", crates=int(p.find(r"(\d+) crates"))),
    "seller": seller,
    "pricer": pricer,
    "librarian": lambda p: p.call_then_report("ask_the_renewer", request=p.find(r"LC-\d+")),
    "temp": lambda p: p.call_then_report("ask_the_renewer", request="Renew the loans."),
    "scanner": lambda p: Call("final_result", {"number": p.find(r"LC-\d+")}),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("pydantic_ai")
    return Scenarios(tmp_path_factory.mktemp("pydantic_ai"), "pydantic_ai_teams.py", ROLES)
