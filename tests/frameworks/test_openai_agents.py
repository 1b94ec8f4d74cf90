"""The OpenAI Agents SDK, on programs/openai_agents_teams.py."""

import json

import pytest

from agtrace.events import Handoff, Model, Read, Tool, Write
from support.needs import need_module
from support.paraphrasing_model import Call
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow


def nurse(p):
    return p.call_then_report("admit", patient=p.find(r"Admit (\w+)"))


def rebooker(p):
    if reference := p.find(r"FX-\d+"):
        return p.call_then_report("move_booking", reference=reference)
    return "I can do that. Please tell me your booking reference."


ROLES = {
    "ferry desk": lambda p: p.hand_off(),
    "greeter": "Welcome aboard, how can I help you today?",
    "rebooker": rebooker,
    "nurse": nurse,
    "weigher": lambda p: p.call_then_report("weigh", parcel=p.find(r"PK-\d+", "unknown")),
    "postal clerk": lambda p: p.call_then_report("ask", input=f"Weigh {p.find(r'PK-[0-9]+')}."),
    "hasty clerk": lambda p: p.results.get("ask") or Call("ask", {"input": "Weigh the parcel."}),
    "reporter": "A fire closed the harbour on 2031-03-04.",
    "checker": "Confirmed: the harbour did burn on 2031-03-04.",
    "subeditor": json.dumps({"text": "Harbour burns on 2031-03-04"}),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("agents")
    return Scenarios(tmp_path_factory.mktemp("openai_agents"), "openai_agents_teams.py", ROLES)


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()
