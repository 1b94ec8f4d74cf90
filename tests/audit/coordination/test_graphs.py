"""The rules as they apply to a framework that commits writes step by step."""

import operator
from typing import Annotated, TypedDict

import pytest

from support.judged import judge, verdicts

graphs = pytest.importorskip("langgraph.graph")
messages = pytest.importorskip("langchain_core.messages")
Send = pytest.importorskip("langgraph.types").Send

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


def graph(fields, edges, given, **nodes):
    """Return a program that runs a graph. An edge is `"a b"`, and `"a+b c"` waits for both."""
    builder = graphs.StateGraph(TypedDict("State", fields))
    for name, node in nodes.items():
        builder.add_node(name, node)
    for edge in edges:
        if isinstance(edge, tuple):
            builder.add_conditional_edges(*edge)
        else:
            start, end = edge.replace("START", graphs.START).split()
            builder.add_edge(start.split("+") if "+" in start else start, end)

    def program():
        builder.compile().invoke(given)

    return program


def keep_first(old, new):
    return old or new


@pytest.mark.parametrize(
    ("form", "reducer", "first", "second", "found"),
    [
        (str, keep_first, "approve", "reject", ("error", "overwrite", "out")),
        (str, lambda old, new: new, "approve", "reject", ("error", "overwrite", "out")),
        (dict, operator.or_, {"a": "x"}, {"a": "y"}, ("error", "overwrite", "out.a")),
        (int, lambda old, new: max(old, new), 3, 5, ("warning", "overwrite", "out")),
        (str, keep_first, "approve", "approve", None),
        (dict, operator.or_, {"a": "x"}, {"b": "y"}, None),
        (list, operator.add, ["x"], ["y"], None),
        (str, operator.add, "x", "y", None),
        (int, operator.add, 0, 5, None),
        (bool, operator.or_, False, True, None),
        (list, graphs.add_messages, [("ai", "x")], [("ai", "y")], None),
    ],
)
def test_a_reducer_must_not_drop_a_siblings_value(form, reducer, first, second, found):
    program = graph(
        {"out": Annotated[form, reducer], "goal": str},
        ["START a", "START b"],
        {"goal": "g"},
        a=lambda state: {"out": first},
        b=lambda state: {"out": second},
    )
    assert verdicts(program) == [found] * bool(found)


@pytest.mark.parametrize("adds", [True, False])
def test_spreading_the_state_into_the_result_is_not_reading_it(adds):
    program = graph(
        {"risks": list, "goal": str},
        ["START legal", "legal finance"],
        {"goal": "g", "risks": []},
        legal=lambda state: {**state, "risks": ["lawsuit"]},
        finance=lambda state: {**state, "risks": (state["risks"] if adds else []) + ["runway"]},
    )
    assert verdicts(program) == [("warning", "overwrite", "risks")] * (not adds)


def test_returning_the_whole_list_to_an_appending_reducer_doubles_it():
    program = graph(
        {"chat": Annotated[list, operator.add]},
        ["START child"],
        {"chat": ["What is the rate?"]},
        child=lambda state: {"chat": [*state["chat"], "1.18"]},
    )
    assert verdicts(program) == [("warning", "duplicate", "chat")]


def test_a_misspelt_key_is_a_discarded_write_with_a_suggestion():
    program = graph(
        {"summary": str, "answer": str},
        ["START writer", "writer editor"],
        {"summary": ""},
        writer=lambda state: {"sumary": "All is well."},
        editor=lambda state: {"answer": state["summary"]},
    )
    (finding,) = judge(program)
    assert (finding.kind, finding.severity, finding.subject) == (
        "discarded-write",
        "error",
        "sumary",
    )
    assert "Did you mean summary?" in finding.fix


@pytest.mark.parametrize("returns_it", [True, False])
def test_a_change_to_the_nodes_copy_is_discarded_unless_it_is_returned(returns_it):
    def classify(state):
        state["severity"] = "critical"
        return state if returns_it else {}

    program = graph(
        {"severity": str, "action": str},
        ["START classify", "classify dispatch"],
        {"severity": "low"},
        classify=classify,
        dispatch=lambda state: {"action": state["severity"]},
    )
    found = [(each.kind, each.agents) for each in judge(program)]
    assert found == [("discarded-write", ("classify", "dispatch"))] * (not returns_it)


def part(name):
    return lambda state: {"parts": [name]}


@pytest.mark.parametrize("waits", [True, False])
def test_a_collector_must_wait_for_the_longer_branch(waits):
    into_collector = ["short+long2 collect"] if waits else ["short collect", "long2 collect"]
    program = graph(
        {"parts": Annotated[list, operator.add], "report": str},
        ["START short", "START long1", "long1 long2", *into_collector],
        {"parts": []},
        **{name: part(name) for name in ("short", "long1", "long2")},
        collect=lambda state: {"report": " ".join(state["parts"])},
    )
    found = [(each.kind, each.agents) for each in judge(program)]
    assert found == [("incomplete-join", ("collect", "long2"))] * (not waits)


def test_a_join_that_only_one_branch_reaches_is_reported():
    program = graph(
        {"parts": Annotated[list, operator.add]},
        [(graphs.START, lambda state: "a", ["a", "b"]), "a+b collect"],
        {"parts": []},
        **{name: part(name) for name in ("a", "b", "collect")},
    )
    assert verdicts(program) == [("warning", "incomplete-join", "collect")]


def test_map_reduce_and_a_supervisor_loop_have_no_findings():
    def route(state):
        if len(state["parts"]) < 3:
            return [Send("mapper", {"topic": topic}) for topic in state["topics"]]
        return "critic" if state["rounds"] < 3 else graphs.END

    program = graph(
        {"topics": list, "parts": Annotated[list, operator.add], "rounds": int, "draft": str},
        ["START boss", ("boss", route), "mapper writer", "writer boss", "critic writer"],
        {"topics": ["sun", "wind", "tide"], "rounds": 0, "draft": ""},
        boss=lambda state: {"rounds": state["rounds"] + 1},
        mapper=lambda task: {"parts": [task["topic"].upper()]},
        writer=lambda state: {"draft": state["draft"] + " ".join(state["parts"])},
        critic=lambda state: {"draft": state["draft"].lower()},
    )
    assert verdicts(program) == []


def test_siblings_may_read_a_conversation_that_one_of_them_adds_to():
    def in_place(state):
        state["notes"]["length"] = len(state["messages"])
        return {"notes": state["notes"]}

    program = graph(
        {"messages": Annotated[list, graphs.add_messages], "title": str, "notes": dict},
        ["START answer", "START name", "START note", "answer+name+note trim"],
        {"messages": [("user", "Where is my blender?")], "notes": {}},
        answer=lambda state: {"messages": [("ai", f"On its way ({len(state['messages'])})")]},
        name=lambda state: {"title": state["messages"][0].content},
        note=in_place,
        trim=lambda state: {"messages": [messages.RemoveMessage(id=state["messages"][0].id)]},
    )
    assert verdicts(program) == []


def test_a_contract_from_the_settings_binds_a_node_but_not_its_router(tmp_path, monkeypatch):
    contract = '[tool.agtrace.agents.writer]\nreads = ["goal"]\nwrites = ["draft"]'
    (tmp_path / "pyproject.toml").write_text(contract)
    monkeypatch.chdir(tmp_path)
    program = graph(
        {"goal": str, "draft": str, "budget": int, "approved": bool},
        ["START writer", ("writer", lambda state: state["budget"] and graphs.END)],
        {"goal": "g", "budget": 1},
        writer=lambda state: {**state, "draft": state["goal"], "approved": True},
    )
    assert verdicts(program) == [("error", "forbidden-access", "approved")]
