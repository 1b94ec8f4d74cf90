"""A replay neither reads nor changes the databases of LangGraph's checkpointers and stores."""

import pytest

from support.needs import need_module

pytestmark = pytest.mark.slow

PROGRAM = """
    import asyncio, operator, os, sys
    from typing import Annotated, TypedDict
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore
    from langgraph.types import Command, interrupt
    import agtrace

    @agtrace.tool
    def quote():
        return "fare " + str(sum(os.urandom(3)) % 97)

    def offer(state, *, store):
        visits = store.get(("users",), "ann")
        store.put(("users",), "ann", {"n": visits.value["n"] + 1 if visits else 1})
        [now] = store.search(("users",))
        return {"messages": [AIMessage(f"visit {now.value['n']}: {quote()}")]}

    def confirm(state):
        return {"messages": [AIMessage(interrupt("Book it?"))]}

    builder = StateGraph(MessagesState).add_sequence([offer, confirm]).add_edge(START, "offer")
    config = {"configurable": {"thread_id": "1"}}

    def tell(state, history):
        print([message.content for message in state["messages"]], len(history))

    def converse():
        with SqliteSaver.from_conn_string("saved.db") as saver:
            with SqliteStore.from_conn_string("store.db") as store:
                graph = builder.compile(checkpointer=saver, store=store)
                if graph.get_state(config).next:
                    graph.invoke(Command(resume="late"), config)
                [asked] = graph.invoke({"messages": ["Hi"]}, config)["__interrupt__"]
                graph.invoke(Command(resume={asked.id: "yes"}), config)
                state = graph.invoke({"messages": ["More"]}, config)
                tell(state, list(graph.get_state_history(config)))

    async def converse_async():
        async with AsyncSqliteSaver.from_conn_string("saved.db") as saver:
            async with AsyncSqliteStore.from_conn_string("store.db") as store:
                graph = builder.compile(checkpointer=saver, store=store)
                if (await graph.aget_state(config)).next:
                    await graph.ainvoke(Command(resume="late"), config)
                state = await graph.ainvoke({"messages": ["Hi"]}, config)
                tell(state, [past async for past in graph.aget_state_history(config)])
"""


def databases(project):
    return {file.name: file.read_bytes() for file in project.path.glob("*.db")}


@pytest.mark.parametrize("main", ["converse()", "asyncio.run(converse_async())"])
def test_a_thread_from_an_earlier_run_replays_and_stays_as_it_is(project, main):
    need_module("langgraph.checkpoint.sqlite")
    project.write(f"{PROGRAM}\n    {main}")
    project.execute(project.python, "app.py")
    printed = project.record("app.py").stdout
    before = databases(project)

    assert "late" in printed
    assert project.assert_replays() == printed
    assert databases(project) == before
    assert project.findings() == []
    for name in before:
        (project.path / name).unlink()
    assert project.assert_replays() == printed


def test_a_fork_reads_its_own_checkpoints_back(project):
    need_module("langgraph.checkpoint.sqlite")
    project.write(f"{PROGRAM}\n    converse()")
    project.record("app.py")
    before, edit = databases(project), f'{project.events("tool")[0]["seq"]}="free"'
    assert (
        "'visit 1: free', 'yes'"
        in project.agtrace("replay", "last", "--set", edit, status=1).stdout
    )
    assert databases(project) == before
