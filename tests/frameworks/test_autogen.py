"""AutoGen AgentChat, on programs/autogen_teams.py."""

import json

import pytest

from agtrace.events import Decide, Handoff, Model, Tool
from support.needs import need_module
from support.paraphrasing_model import Call, Exact
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow


def tower(p):
    plate = p.find(r"KT-\d+", "UNKNOWN")
    return Call("tow", {"plate": plate})


def orchestrator(p):
    """Magentic-One sends no system prompt."""
    if "stranger" in p.system:
        raise LookupError("no such role")
    if "is_request_satisfied" not in p.text:
        return "We send a truck to KT-55902."
    answers = {
        "is_request_satisfied": "on its way" in p.text,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "tower",
        "instruction_or_question": "Tow KT-55902.",
    }
    return json.dumps({key: {"reason": "", "answer": answer} for key, answer in answers.items()})


ROLES = {
    "pick speakers": lambda p: Exact("tower" if "Stay calm" in p.text else "soother"),
    "soother": "Stay calm, we will look after you and your van.",
    "tower": tower,
    "router": lambda p: [Call("locate", {"plate": p.find(r"KT-\d+")}), p.hand_off()],
    "assessor": "The repair will cost $900.",
    "foreman": "Having seen both estimates, the repair will cost $900.",
    "operator": lambda p: Call("tower", {"task": f"Tow {p.find(r'KT-[0-9]+')}."}),
    "summariser": "The office has logged it.",
    "": orchestrator,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("autogen_agentchat")
    return Scenarios(tmp_path_factory.mktemp("autogen"), "autogen_teams.py", ROLES)
