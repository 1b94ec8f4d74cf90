"""MCP tool calls are served, over either transport."""

import socket
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.slow

SERVER = """
import os, sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("dice", log_level="ERROR")
@server.tool()
def roll(label: str) -> str:
    open("ran", "a").write("x")
    return label + os.urandom(2).hex()
server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""

CLIENT = """
import asyncio, sys
from mcp import Client, StdioServerParameters, stdio_client
async def main():
    local = StdioServerParameters(command=sys.executable, args=["server.py"])
    async with Client(sys.argv[1] if sys.argv[1:] else stdio_client(local)) as client:
        print([tool.name for tool in (await client.list_tools()).tools])
        calls = [client.call_tool("roll", {"label": label}) for label in "aab"]
        for done in asyncio.as_completed([asyncio.create_task(call) for call in calls]):
            print((await done).content[0].text)
asyncio.run(main())
"""


def assert_served(project, printed):
    assert [call["arguments"] for call in project.events("tool") if call["name"] == "roll"] == [
        {"label": label} for label in "aab"
    ]
    assert project.assert_replays() == printed
    assert (project.path / "ran").read_text() == "xxx"


def test_over_standard_streams(project):
    project.write(SERVER, "server.py")
    assert_served(project, project.record(project.write(CLIENT)).stdout)


def test_over_http_with_the_server_gone(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, project.write(SERVER, "server.py"), str(port)]
    with subprocess.Popen(command, cwd=project.path, env=project.env) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.1)
            client = [project.python, project.write(CLIENT), f"http://127.0.0.1:{port}/mcp"]
            printed = project.agtrace("run", "--", *client).stdout
        finally:
            server.kill()
    assert_served(project, printed)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
