"""Lists of chat messages, in the spellings that frameworks and vendors save them in."""

import json

import pytest

from agtrace.errors import AgtraceError
from agtrace.events import Agent, Handoff, Tool
from agtrace.store.importing import import_files

CHAT = [
    {"role": "user", "content": "Найди рейс в 東京 🛫"},
    {"role": "user", "name": "planner", "content": "Searching."},
    {"role": "booker", "content": "Booked."},
]
SAID = [("user", CHAT[0]["content"]), ("planner", "Searching."), ("booker", "Booked.")]
FUNCTION = {"name": "find", "arguments": '{"to": "Oslo"}'}
ARGUMENTS = {"to": "Oslo"}


def of(kind, run):
    return [event for event in run.events if isinstance(event, kind)]


def as_gemini(text):
    return {"role": "model", "parts": [{"text": text}]}


def said(run):
    return [(act.agent, act.result) for act in of(Agent, run)]


def test_each_message_is_an_act_of_its_speaker_and_the_first_request_is_the_goal(imported):
    (run,) = imported(CHAT)
    assert said(run) == SAID
    assert [act.arguments for act in of(Agent, run)] == [{"request": True}, {}, {}]
    assert (run.info.opened.source, run.info.opened.goal) == ("transcript", SAID[0][1])


def test_a_question_is_the_goal_and_labels_are_left_out(imported, store):
    (run,) = imported({"question": "Why?", "history": CHAT, "mistake_reason": "LABEL"})
    assert run.info.opened.goal == "Why?"
    assert "LABEL" not in "".join(store.lines(run.info))


@pytest.mark.parametrize(
    "documents",
    [
        CHAT,
        [{"messages": CHAT}],
        [[CHAT]],
        [b"\xef\xbb\xbf" + json.dumps(CHAT, indent=4).replace("\n", "\r\n").encode()],
        [json.dumps(CHAT, ensure_ascii=False, sort_keys=True).encode(), b"", b" "],
        [[{"source": name, "content": text, "type": "TextMessage"} for name, text in SAID]],
        [{"conversations": [{"from": name, "value": text} for name, text in SAID]}],
        [[{"name": name, "content": [{"type": "text", "text": text}]} for name, text in SAID]],
        [{"events": [{"author": name, "content": as_gemini(text)} for name, text in SAID]}],
        [{"type": "entry", "message": message} for message in CHAT],
        [[{"lc": 1, "kwargs": {"type": "ai", "name": n, "content": text}} for n, text in SAID]],
    ],
    ids=[
        *("lines", "object", "nested", "windows", "utf-8", "autogen", "sharegpt", "parts"),
        *("adk", "log", "dumpd"),
    ],
)
def test_one_conversation_is_one_run_however_it_is_saved(imported, documents):
    assert [run.info.id for run in imported(*documents)] == [imported(CHAT)[0].info.id]


def test_several_conversations_in_a_file_are_runs_in_that_order(imported):
    runs = imported(*({"messages": [{"name": name, "content": "Hi."}]} for name in "bac"))
    assert [(run.info.name, *said(run)) for run in runs] == [
        ("sample#1", ("b", "Hi.")),
        ("sample#2", ("a", "Hi.")),
        ("sample#3", ("c", "Hi.")),
    ]


def test_an_addressee_is_a_handoff_and_a_thought_is_marked(imported):
    roles = ["Lead (thought)", "Lead (-> Web Surfer)", "Critic (senior)"]
    messages = [{"role": role, "content": role[-7:]} for role in roles]
    (run,) = imported([*messages, {"sender": "a", "recipient": "b", "content": "Go."}])
    assert [(act.agent, act.arguments) for act in of(Agent, run)] == [
        ("Lead", {"thought": True}),
        ("Lead", {}),
        ("Critic (senior)", {}),
        ("a", {}),
    ]
    assert [(sent.agent, sent.to, sent.via, sent.payload) for sent in of(Handoff, run)] == [
        ("Lead", "Web Surfer", "transfer", "Surfer)"),
        ("a", "b", "transfer", "Go."),
    ]


def test_reasoning_is_a_thought_before_the_words(imported):
    parts = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Yes."}]
    (run,) = imported([{"role": "assistant", "content": parts}])
    acts = [(act.result, act.arguments) for act in of(Agent, run)]
    assert acts == [("Hmm.", {"thought": True}), ("Yes.", {})]


CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": FUNCTION}]}
TOOL_USE = {
    "openai": [CALL, {"role": "tool", "name": "find", "tool_call_id": "1", "content": "SK1"}],
    "functions": [
        {"role": "assistant", "function_call": FUNCTION},
        {"role": "function", "name": "find", "content": "SK1"},
    ],
    "ag2": [
        CALL,
        {
            "role": "tool",
            "name": "executor",
            "content": "SK1",
            "tool_responses": [{"tool_call_id": "1", "content": "SK1"}],
        },
    ],
    "responses": [
        {"type": "function_call", "call_id": "1", **FUNCTION},
        {"type": "function_call_output", "call_id": "1", "output": "SK1"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "find", "input": ARGUMENTS}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": "SK1"}],
        },
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "find", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "SK1"}}]},
    ],
    "langchain": [
        {"type": "ai", "data": {"tool_calls": [{"id": "1", "name": "find", "args": ARGUMENTS}]}},
        {"type": "tool", "data": {"tool_call_id": "1", "name": "find", "content": "SK1"}},
    ],
    "autogen": [
        {"source": "assistant", "content": [{"id": "1", **FUNCTION}]},
        {"source": "assistant", "content": [{"call_id": "1", "name": "find", "content": "SK1"}]},
    ],
}


@pytest.mark.parametrize("messages", TOOL_USE.values(), ids=TOOL_USE)
def test_a_tool_call_and_its_result_are_one_event_of_the_caller(imported, messages):
    (run,) = imported(messages)
    assert said(run) == [("assistant", "")]
    tools = [(tool.agent, tool.name, tool.arguments, tool.result) for tool in of(Tool, run)]
    assert tools == [("assistant", "find", ARGUMENTS, "SK1")]


def test_results_find_their_calls_in_any_order(imported):
    calls = [{"id": name, "function": {"name": "find", "arguments": name}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": name.upper()} for name in "ba"]
    (run,) = imported([{"role": "assistant", "tool_calls": calls}, *results])
    assert [(tool.arguments, tool.result) for tool in of(Tool, run)] == [("a", "A"), ("b", "B")]


def test_a_named_message_is_that_agents_whatever_its_role(imported):
    roles = ["user", "system", "tool", "function", "assistant"]
    (run,) = imported([{"role": role, "name": "Terminal", "content": role} for role in roles])
    assert said(run) == [("Terminal", role) for role in roles]


def test_data_that_json_barely_holds_is_kept(imported):
    odd = {"$type": "piece", "n": 2**70, "x": float("nan")}
    call = {"name": "a\ud83d", "content": "half \ud83d", "tool_calls": [{"name": "f", "args": odd}]}
    (run,) = imported([call])
    assert said(run) == [("a?", "half \\ud83d")]
    assert of(Tool, run)[0].arguments == odd | {"x": "nan"}


def test_secrets_are_masked(imported, store):
    key = "sk-proj-" + "Ab3dE6gH9k" * 4
    (run,) = imported([{"name": "a", "content": f"Use {key}."}])
    assert key not in "".join(store.lines(run.info))


def test_a_message_saved_without_its_null_content_is_empty(imported):
    (run,) = imported([*CHAT, {"role": "assistant"}])
    assert said(run) == [*SAID, ("assistant", "")]


def test_a_message_without_a_speaker_is_named_rather_than_dropped(imported):
    with pytest.raises(AgtraceError, match="message 4 needs a speaker"):
        imported([*CHAT, {"content": "Who said this?"}])


@pytest.mark.parametrize("document", [[], {}, 7, CHAT[:1], [{"name": "PATH", "value": "/bin"}]])
def test_a_file_in_which_no_agent_speaks_says_so(imported, document):
    with pytest.raises(AgtraceError, match="no agent activity"):
        imported(document)


def test_every_real_transcript_imports_with_all_its_messages(data, store):
    files = sorted((data / "transcripts").glob("*.json"))
    for file, run in zip(files, store.recordings(import_files(store, files)), strict=True):
        original = json.loads(file.read_text())
        assert (run.info.name, run.info.opened.goal) == (file.stem, original["question"])
        for message, act in zip(original["history"], of(Agent, run), strict=True):
            speaker = message.get("name") or message["role"].partition(" (")[0]
            assert act.agent == speaker.replace("human", "user")
            assert act.result[:40] == message["content"][:40]


def test_the_command_lists_runs_in_the_order_of_the_files_and_none_replays(project):
    files = [project.write(json.dumps(CHAT[:n]), f"chat{n}.json") for n in (3, 2)]
    runs = project.json("import", *files, files[0])
    assert [(run["name"], run["events"]) for run in runs] == [
        ("chat3", 6),
        ("chat2", 4),
        ("chat3", 6),
    ]
    assert [run["name"] for run in project.json("ls")] == ["chat2", "chat3"]
    assert "cannot be replayed" in project.agtrace("replay", "last", status=2).stderr
