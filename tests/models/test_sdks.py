"""The vendors' own SDKs, recorded against a loopback server that is gone before any replay."""

import json
from pathlib import Path

import pytest
from models import vendors

from support.needs import need_module
from support.project import Project

pytestmark = pytest.mark.slow
APIS = ["openai_chat", "openai_responses", "anthropic", "gemini"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    for module in ("openai", "anthropic", "google.genai"):
        need_module(module)
    project = Project(tmp_path_factory.mktemp("sdks"))
    app = project.write(Path(__file__).with_name("sdk_app.py").read_text())
    with vendors.serving() as url:
        printed = project.agtrace("run", "--", project.python, app, url)
    assert "agtrace:" not in printed.stderr
    shown = project.json("show", "last")
    calls = [event for event in shown["events"] if event["kind"] == "model"]
    return project, shown["id"], calls, printed.stdout


def test_each_request_is_one_model_event(recorded):
    _, _, calls, printed = recorded
    assert [(call["agent"], call["api"]) for call in calls] == [(a, a) for a in APIS for _ in "ws"]
    assert [call["name"] for call in calls[2::2]] == [
        "gpt-4o", "claude-haiku-4-5", "gemini-2.5-flash",
    ]  # fmt: skip
    assert printed.splitlines() == [json.dumps([vendors.TEXT, [{"city": "Tromsø"}]])] * 8


@pytest.mark.parametrize("index", range(8))
def test_every_api_gives_the_same_messages_and_result(recorded, index):
    call = recorded[2][index]
    assert [(message["role"], message["content"]) for message in call["messages"]] == [
        ("system", "Be brief."),
        ("user", "Weather?"),
        ("assistant", ""),
        ("tool", '{"error": "which city?"}'),
    ]
    asked, answered = call["messages"][2:]
    assert asked["tool_calls"] == [{"id": "call_0", "name": "weather", "arguments": {}}]
    assert answered["tool_call_id"] == "call_0"
    assert call["result"] == {
        "content": vendors.TEXT,
        "tool_calls": [{"id": "call_1", "name": "weather", "arguments": {"city": "Tromsø"}}],
        "usage": {"input": 30, "output": 7, "cache_read": 10},
    }


def test_the_run_replays_without_the_server(recorded):
    project, run, _, printed = recorded
    assert printed in project.assert_replays(run)


def test_the_run_survives_an_export(recorded):
    project, run, calls, _ = recorded
    project.agtrace("export", run, "-o", "run.jsonl")
    assert project.events("model", "run.jsonl") == calls


def test_each_sdk_accepts_a_replaced_reply(recorded):
    project, run, calls, _ = recorded
    edit = {"content": "Edited.", "tool_calls": [{"name": "weather", "arguments": {"city": "Bø"}}]}
    edits = [f"--set={call['seq']}={json.dumps(edit)}" for call in calls]
    forked = project.agtrace("replay", run, "--json", *edits, status=None)
    assert forked.stderr.count(json.dumps(["Edited.", [{"city": "Bø"}]])) == 8, forked.stderr
