"""A replay leaves the program's databases as they are, and lists what else it does."""

import sqlite3
from contextlib import closing

import pytest

from support.web import web_server

CLERK = """
    import os, sqlite3, agtrace
    @agtrace.agent
    def clerk():
        for _ in range(2):
            orders = OPEN
            orders.execute("PRAGMA journal_mode = WAL")
            orders.execute("CREATE TABLE IF NOT EXISTS orders (id)")
            with orders:
                orders.execute("INSERT INTO orders VALUES (1)")
            print(orders.execute("SELECT count(*) FROM orders").fetchone()[0])
    clerk()
"""


def orders(project):
    with closing(sqlite3.connect(project.path / "my orders.db")) as database:
        return database.execute("SELECT count(*) FROM orders").fetchone()[0]


@pytest.mark.parametrize(
    "arguments", ['"my orders.db"', 'database="file:my%20orders.db?mode=rwc", uri=True']
)
def test_sqlite_is_written_in_a_copy(project, arguments):
    project.run(CLERK.replace("OPEN", f"sqlite3.connect({arguments})"))

    assert project.assert_replays().split() == ["3", "4"]
    assert orders(project) == 2


def test_a_sqlite_file_that_is_gone_is_made_again_and_listed(project):
    project.run(CLERK.replace("OPEN", 'sqlite3.connect("my orders.db")'))
    for file in project.path.glob("my orders.db*"):
        file.unlink()

    assert project.json("replay", "last")["wrote"] == [str(project.path / "my orders.db")]
    assert orders(project) == 2


def test_a_connection_through_uvloop_is_refused(project):
    with web_server() as server:
        project.run(f"""
            import asyncio, uvloop, agtrace
            @agtrace.agent
            async def clerk():
                reader, writer = await asyncio.open_connection("127.0.0.1", {server.server_port})
                writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
                await reader.read()
            uvloop.run(clerk())
        """)
        assert "tried to connect" in project.json("replay", "last")["divergence"]["message"]
        assert server.requests == 1


def test_what_an_agent_has_a_thread_write_or_uvloop_start_is_listed(project):
    project.run("""
        import asyncio, pathlib, uvloop, agtrace
        @agtrace.agent
        async def clerk():
            await asyncio.to_thread(pathlib.Path("orders.txt").write_text, "1")
            await (await asyncio.create_subprocess_exec("true", "1")).wait()
        uvloop.run(clerk())
    """)
    world = project.json("replay", "last")
    assert (world["wrote"], world["started"]) == ([str(project.path / "orders.txt")], ["true 1"])


def test_a_program_that_a_librarys_own_task_starts_is_listed(project):
    project.run("""
        import asyncio, threading, agtrace
        async def main():
            await (await asyncio.create_task(asyncio.create_subprocess_exec("true"))).wait()
        loop = asyncio.new_event_loop()
        with agtrace.trace():
            agtrace.tool(lambda: 1)()
            thread = threading.Thread(target=loop.run_until_complete, args=[main()])
            thread.start()
            thread.join()
    """)
    assert project.json("replay", "last")["started"] == ["true"]
