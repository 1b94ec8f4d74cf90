"""LangGraph's ways of sharing state and passing control, in one recorded and replayed program."""

import operator
from typing import Annotated, TypedDict

import pytest

import agtrace
from agtrace.audit.audit import audit
from agtrace.store import Store
from support.model import mock_model
from support.project import Project

pytestmark = pytest.mark.slow

PROGRAM = """
import asyncio, dataclasses, operator, os, sys, time
from typing import Annotated, TypedDict
import yaml
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableParallel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, RetryPolicy, Send, interrupt

llm = ChatOpenAI(model="gpt-4o-mini")

class State(TypedDict, total=False):
    topics: list
    notes: Annotated[list, operator.add]
    draft: str
    verdict: str

def chain(name, *nodes, schema=State, **options):
    builder = StateGraph(schema).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile(name=name, **options)

@tool
def look_up(topic: str) -> str:
    "Look a topic up."
    time.sleep(os.urandom(1)[0] / 20000)
    open("ran", "a").write("x")
    return topic.upper()

def fan_out():
    def plan(state): return {"topics": ["a", "b", "c"]}
    def research(job): return {"notes": [look_up.invoke({"topic": job["topic"]})]}
    def merge(state): return {"draft": yaml.safe_dump(state)}
    builder = StateGraph(State).add_node(plan).add_node(research).add_node(merge)
    def send(state): return [Send("research", {"topic": topic}) for topic in state["topics"]]
    builder.add_conditional_edges("plan", send)
    builder.add_edge(START, "plan").add_edge("research", "merge")
    return builder.compile(name="fan_out", checkpointer=InMemorySaver())

def parallel_models():
    async def left(state): return {"notes": [(await llm.ainvoke("left")).content]}
    async def right(state):
        return {"notes": ["".join([chunk.content async for chunk in llm.astream("right")])]}
    def plain(state): return {"notes": [llm.invoke("plain").content]}
    builder = StateGraph(State).add_node(left).add_node(right).add_node(plain)
    for node in ("left", "right", "plain"):
        builder.add_edge(START, node)
    async def stream():
        graph = builder.compile(name="parallel_models")
        return [part async for part in graph.astream({}, stream_mode="values")][-1]
    return asyncio.run(stream())

def whole_state():
    def first(state):
        state["draft"] = "one"
        return state
    def second(state): return {**state, "verdict": state["draft"]}
    def third(state):
        state["topics"].append("shared list")
        return {}
    return chain("whole_state", first, second, third).invoke({"topics": [], "draft": ""})

def lost_writes():
    @dataclasses.dataclass
    class Ticket:
        owner: str = ""
        done: bool = False
    def misspell(state): return {"ownr": "me"}
    def assign(state):
        state.done = True
    return chain("lost_writes", misspell, assign, schema=Ticket).invoke(Ticket())

def routed():
    def judge(state): return {"verdict": "revise " + state.get("draft", "")}
    def fix(state): return Command(update={"verdict": "fixed"}, goto="ship")
    def ship(state): return {"draft": state["verdict"]}
    builder = StateGraph(State).add_node(judge).add_node(fix).add_node(ship)
    builder.add_conditional_edges("judge", lambda s: "fix" if "revise" in s["verdict"] else END)
    return builder.add_edge(START, "judge").compile(name="routed").invoke({"draft": "x"})

def interrupted():
    def write(state): return {"draft": "text"}
    def approve(state): return {"verdict": interrupt(state["draft"])}
    graph = chain("interrupted", write, approve, checkpointer=InMemorySaver())
    graph.invoke({"topics": []}, THREAD)
    return graph.invoke(Command(resume="yes"), THREAD)

def retried():
    attempts = []
    def flaky(state):
        attempts.append(1)
        if len(attempts) < 2:
            raise ConnectionError
        return {"draft": "second try"}
    policy = RetryPolicy(initial_interval=0.01, jitter=False)
    builder = StateGraph(State).add_node(flaky, retry_policy=policy).add_edge(START, "flaky")
    return builder.compile(name="retried").invoke({"topics": []})

def handed_to_parent():
    def inner(state): return Command(graph=Command.PARENT, goto="outer", update={"draft": "up"})
    def outer(state): return {"verdict": state["draft"]}
    builder = StateGraph(State).add_node("team", chain("team", inner)).add_node(outer)
    return builder.add_edge(START, "team").compile(name="handed_to_parent").invoke({"topics": []})

def swarm():
    @tool
    def transfer(state: Annotated[dict, InjectedState]) -> Command:
        "Hand over."
        note = {"role": "tool", "content": "sent", "tool_call_id": "1"}
        update = {"messages": [*state["messages"], note]}
        return Command(goto="second", graph=Command.PARENT, update=update)
    def ask(state):
        call = {"name": "transfer", "args": {}, "id": "1"}
        return {"messages": [AIMessage("", tool_calls=[call])]}
    def second(state): return {"messages": [("ai", str(len(state["messages"])))]}
    first = StateGraph(MessagesState).add_sequence([ask, ("tools", ToolNode([transfer]))])
    builder = StateGraph(MessagesState).add_node(second)
    builder.add_node("first", first.add_edge(START, "ask").compile()).add_edge(START, "first")
    return builder.compile(name="swarm").invoke({"messages": ["hi"]})["messages"][-1].content

def composed():
    class Chat(MessagesState):
        topic: str
    def both(state):
        asks = {side: ChatPromptTemplate.from_template(side + " {topic}") | llm for side in "ab"}
        RunnableParallel(asks).invoke(state)
        return {"topic": llm.invoke(f"Summarise {state['messages']}").content[:12]}
    return chain("composed", both, schema=Chat).invoke({"messages": ["hi"], "topic": "t"})["topic"]

def functional():
    @task
    def shout(word): return look_up.invoke({"topic": word})
    @entrypoint()
    def flow(words): return {"said": [future.result() for future in list(map(shout, words))]}
    return flow.invoke(["x", "y"])

def plain_dict():
    def copies(state): return {**state, "total": state["price"] * 2, "note": "unread"}
    def changes(state):
        state["tax"] = state["total"] / 10
        return state
    def replaces(state): return {"due": state["total"] + state["tax"]}
    return chain("plain_dict", copies, changes, replaces, schema=dict).invoke({"price": 5})

def remembering():
    from langgraph.config import get_store, get_stream_writer
    from langgraph.store.memory import InMemoryStore

    @tool
    def remember(fact: str):
        "Keep a fact."
        get_store().put(("facts",), "1", {"fact": fact})
        get_stream_writer()({"kept": fact})
    def keeps(state): remember.invoke("likes tea")
    def recalls(state): return {"draft": get_store().get(("facts",), "1").value["fact"]}
    graph = chain("remembering", keeps, recalls, store=InMemoryStore())
    return list(graph.stream({}, stream_mode=["custom", "updates"]))

THREAD = {"configurable": {"thread_id": "1"}}
print(fan_out().invoke({"topics": []}, THREAD))
print(asyncio.run(fan_out().ainvoke({"topics": []}, THREAD)))
for scenario in (parallel_models, whole_state, lost_writes, routed, interrupted, retried,
                 handed_to_parent, swarm, composed, functional, plain_dict, remembering):
    print(scenario())
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The program's folder, its whole run's id and output, and each graph's own run by name."""
    project = Project(tmp_path_factory.mktemp("langgraph"))
    project.write(PROGRAM)
    store = Store(project.path / ".agtrace")
    with mock_model() as url:
        project.use_model(url)
        untraced = project.execute(project.python, "app.py").stdout
        assert project.record("app.py").stdout == untraced
        whole = store.find("last").id
        assert project.agtrace("run", "--split", "--", project.python, "app.py").stdout == untraced
    runs = {recording.info.name: recording for recording in store.recordings(store.runs())}
    return project, whole, untraced, runs


def listed(recording, kind, *fields):
    events = [event for event in recording.events if event.kind == kind]
    return [(event.agent, *(getattr(event, field) for field in fields)) for event in events]


def test_it_replays_with_no_model_and_no_tool(recorded):
    project, whole, printed, _ = recorded
    (project.path / "ran").unlink()
    assert project.assert_replays(whole) == printed
    assert not (project.path / "ran").exists()


def test_the_keys_of_a_plain_dict_are_the_keys_of_the_state(recorded):
    writes = listed(recorded[3]["plain_dict"], "write", "key", "deleted")
    made = [("copies", "total"), ("copies", "note"), ("changes", "tax"), ("replaces", "due")]
    assert [(agent, key) for agent, key, deleted in writes if not deleted] == made
    assert [key for _, key, deleted in writes if deleted] == ["note", "price", "tax", "total"]


def test_only_the_lost_writes_are_findings(recorded):
    _, _, _, runs = recorded
    found = {name: audit(run).findings for name, run in runs.items()}
    summary = {name: sorted((f.kind, f.subject) for f in own) for name, own in found.items() if own}
    expected = [("discarded-write", "done"), ("discarded-write", "ownr")]
    assert summary == {"lost_writes": expected, "app": expected}


def test_each_send_is_a_handoff_with_its_payload(recorded):
    run = recorded[3]["fan_out"]
    sends = [entry for entry in listed(run, "handoff", "via", "payload") if entry[1] == "send"]
    assert sends == [("plan", "send", {"topic": topic}) for topic in "abc"]
    assert sorted(listed(run, "tool", "result")) == [("research", topic) for topic in "ABC"]
    assert listed(run, "write", "key", "via").count(("research", "notes", "reducer")) == 3


def test_model_requests_belong_to_their_nodes_whole_or_streamed(recorded):
    replies = listed(recorded[3]["parallel_models"], "model", "result")
    assert sorted((agent, reply["content"]) for agent, reply in replies) == [
        (node, f"You said: {node}") for node in ("left", "plain", "right")
    ]


def test_returning_the_whole_state_writes_only_what_changed(recorded):
    assert listed(recorded[3]["whole_state"], "write", "key", "via") == [
        ("first", "draft", "commit"),
        ("second", "verdict", "commit"),
        ("third", "topics", "diff"),
    ]


def test_a_router_reads_the_committed_version_and_a_command_hands_off(recorded):
    run = recorded[3]["routed"]
    verdict = next(event for event in run.events if event.kind == "write")
    assert ("judge", "verdict", verdict.seq) in listed(run, "read", "key", "version")
    assert listed(run, "decide", "choice") == [("judge", "fix")]
    assert listed(run, "handoff", "to") == [("judge", "fix"), ("fix", "ship")]


def test_an_interrupted_node_runs_again_on_resume(recorded):
    acts = listed(recorded[3]["app"], "agent", "outcome")
    assert [outcome for agent, outcome in acts if agent == "approve"] == ["partial", "ok"]


def test_a_subgraph_hands_up_to_its_parent(recorded):
    run = recorded[3]["handed_to_parent"]
    assert listed(run, "write", "key") == [("team", "draft"), ("outer", "verdict")]


def test_tasks_of_the_functional_api_are_agents(recorded):
    acts = listed(recorded[3]["app"], "agent", "outcome")
    assert acts.count(("shout", "ok")) == 2


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda state: state["log"][-1].update(n="changed"), "log[299].n"),
        (lambda state: state["log"][-200].update(n="changed"), "log[100].n"),
        (lambda state: state["log"][0].update(n="changed"), "log[0].n"),
        (
            lambda state: (log := state["log"], len(state["log"]), log[0].update(n="changed")),
            "log[0].n",
        ),
        (lambda state: len(state["log"]) and state["log"][0].update(n="changed"), "log[0].n"),
    ],
)
def test_a_change_to_an_old_message_of_a_long_conversation_is_recorded(change, key):
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        log: Annotated[list, operator.add]

    def editor(state):
        change(state)
        return {}

    builder = StateGraph(State).add_sequence([editor, ("closer", lambda state: {"log": ["end"]})])
    with agtrace.trace() as run:
        graph = builder.add_edge(START, "editor").compile()
        final = graph.invoke({"log": [{"n": n} for n in range(300)]})
    events = agtrace.load(run.id).events
    assert [(e.agent, e.key) for e in events if e.kind == "propose" and e.in_place] == [
        ("editor", key)
    ]
    writes = [(e.agent, e.value) for e in events if e.kind == "write"]
    assert writes == [("editor", final["log"][:-1]), ("closer", final["log"])]


@pytest.mark.usefixtures("in_process")
def test_a_reducer_that_changes_an_old_item_is_recorded_though_nodes_read_only_the_last():
    from langgraph.graph import END, START, StateGraph

    def count_in_first(log, new):
        if log:
            log[0]["n"] += 1
        return log + new

    class State(TypedDict):
        log: Annotated[list, count_in_first]

    def step(state):
        return {"log": [{"n": state["log"][-1]["n"] + 1}]}

    builder = StateGraph(State).add_node(step).add_edge(START, "step")
    builder.add_conditional_edges("step", lambda state: "step" if len(state["log"]) < 303 else END)
    with agtrace.trace() as run:
        final = builder.compile().invoke({"log": [{"n": n} for n in range(300)]})
    events = agtrace.load(run.id).events
    assert [e.value for e in events if e.kind == "write"][-1] == final["log"]
    assert not [e for e in events if e.kind == "discard" or getattr(e, "in_place", False)]


@pytest.mark.usefixtures("in_process")
@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize(("name", "receiver"), [("adjuster", "adjuster"), (None, "ask")])
def test_the_nodes_of_a_prebuilt_agent_are_one_agent(name, receiver):
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent

    def check_cover(policy_number: str):
        """Look a policy up."""
        return f"Policy {policy_number} has no cover."

    def ask():
        """Ask the adjuster."""
        return adjuster.invoke({"messages": "Is this policy covered?"})["messages"][-1].content

    @RunnableLambda
    def router(messages):
        calls = [] if messages[1:] else [{"name": "ask", "args": {}, "id": "1"}]
        return AIMessage("", tool_calls=calls)

    with mock_model() as url, agtrace.trace() as run:
        model = ChatOpenAI(base_url=f"{url}/v1", api_key="mock")
        adjuster = create_react_agent(model, [check_cover], prompt="claims adjuster", name=name)
        desk = create_react_agent(lambda state, runtime: router, [ask], name="desk")
        desk.invoke({"messages": "Is my policy HM-60418 covered?"})
    recording = agtrace.load(run.id)
    assert {event.agent for event in recording.events} == {None, "desk", receiver}
    assert [(f.kind, f.agents) for f in recording.findings] == [
        ("dropped-context", ("desk", receiver))
    ]


@pytest.mark.usefixtures("in_process")
def test_nodes_of_two_subgraphs_that_share_a_name_are_two_agents():
    from langgraph.graph import START, MessagesState, StateGraph

    def chain(*nodes):
        return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, nodes[0][0]).compile()

    teams = [(team, chain(("lead", lambda state: {}))) for team in ("sales", "billing")]
    with agtrace.trace() as run:
        for _ in range(2):
            chain(*teams).invoke({"messages": []})
    acts = [event.agent for event in agtrace.load(run.id).events if event.kind == "agent"]
    assert acts == ["sales", "lead", "billing", "billing.lead"] * 2


def test_a_nodes_contract_does_not_bind_the_prebuilt_agent_that_it_runs(project):
    project.write('[tool.agtrace.agents.scout]\nreads = ["topic"]\nwrites = []', "pyproject.toml")
    project.write("""
        from typing import TypedDict
        from langchain_core.language_models import FakeListChatModel
        from langgraph.graph import START, StateGraph
        from langgraph.prebuilt import create_react_agent
        State = TypedDict("State", {"topic": str, "notes": str})
        helper = create_react_agent(FakeListChatModel(responses=["Found."]), [])
        def scout(state):
            return {"notes": helper.invoke({"messages": state["topic"]})["messages"][-1].content}
        StateGraph(State).add_node(scout).add_edge(START, "scout").compile().invoke({"topic": "x"})
    """)
    project.record("app.py")
    assert [(f["kind"], f["subject"]) for f in project.findings()] == [
        ("forbidden-access", "notes")
    ]


def test_what_a_tool_writes_to_a_channel_is_written_again_in_a_replay(project):
    project.write("""
        import os
        from typing import Annotated, TypedDict
        from langchain_core.tools import tool
        from langgraph.graph import START, StateGraph
        from langgraph.graph.ui import push_ui_message, ui_message_reducer
        @tool
        def draw():
            "Show a card."
            push_ui_message("card", {"colour": os.urandom(3).hex()})
        builder = StateGraph(TypedDict("State", {"ui": Annotated[list, ui_message_reducer]}))
        builder.add_node("artist", lambda state: draw.invoke({})).add_edge(START, "artist")
        print([card["props"] for card in builder.compile().invoke({"ui": []})["ui"]])
    """)
    printed = project.record("app.py").stdout
    assert "colour" in printed
    assert project.assert_replays() == printed
