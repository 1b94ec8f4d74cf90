"""A replay reaches no database server, even through a driver that connects in C."""

import select
import socket

import pytest

from support.needs import need_module


@pytest.fixture
def untouched(project):
    """Give programs an address in `DATABASE`, and insist that none connects to it."""
    need_module("psycopg")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        project.env["DATABASE"] = f"postgresql://{address}/shop?connect_timeout=2"
        yield
        assert not select.select([server], [], [], 0)[0]


def test_a_connection_can_be_opened_but_a_statement_ends_the_replay(project, untouched):
    program = """
        import os, psycopg, agtrace
        @agtrace.agent
        def clerk():
            BODY
        clerk()
    """
    opens = 'with psycopg.connect(os.environ["DATABASE"]) as shop, shop.cursor() as cursor: '
    project.run(program.replace("BODY", "pass"))
    project.write(program.replace("BODY", opens + "shop.commit()"))
    project.assert_replays()

    project.write(program.replace("BODY", opens + 'cursor.execute("DELETE FROM orders")'))
    assert "psycopg at app.py:4" in project.json("replay", "last")["divergence"]["message"]


@pytest.mark.slow
def test_a_postgres_checkpointer_needs_no_server(project, untouched):
    need_module("langgraph.checkpoint.postgres")
    program = """
        import asyncio, os
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
        from langgraph.graph import START, MessagesState, StateGraph
        async def greet(state):
            return {"messages": ["Hello"]}
        builder = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet")
        async def main():
            background = asyncio.create_task(asyncio.Event().wait())
            async with SAVER as saver:
                await saver.setup()
                graph = builder.compile(checkpointer=saver)
                await graph.ainvoke({"messages": ["Hi"]}, {"configurable": {"thread_id": "1"}})
        asyncio.run(main())
    """
    project.write(program.replace("SAVER", 'AsyncSqliteSaver.from_conn_string("saved.db")'))
    project.record("app.py")
    postgres = 'AsyncPostgresSaver.from_conn_string(os.environ["DATABASE"])'
    project.write(program.replace("SAVER", postgres))
    project.assert_replays()
