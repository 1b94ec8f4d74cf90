"""A replay repeats no gRPC call, although those go out from native code."""

import sys
from subprocess import PIPE, Popen

import pytest

from support.needs import need_module

PROGRAM = """
    import asyncio, os, grpc, agtrace
    def blocking():
        with grpc.insecure_channel(os.environ["SHOP"]) as channel:
            return channel.unary_unary("/shop/charge")(b"40")
    async def awaited():
        async with grpc.aio.insecure_channel(os.environ["SHOP"]) as channel:
            return await channel.unary_unary("/shop/charge")(b"40")
    @agtrace.agent
    def clerk():
        return CALL
    clerk()
"""
SHOP = """
import sys, grpc
from concurrent.futures import ThreadPoolExecutor
charge = grpc.unary_unary_rpc_method_handler(lambda amount, _: print(amount.decode()) or b"ok")
shop = grpc.method_handlers_generic_handler("shop", {"charge": charge})
server = grpc.server(ThreadPoolExecutor(1), [shop])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def charged_once(project):
    """Serve gRPC at the address in `SHOP`, and insist that one request comes."""
    need_module("grpc")
    with Popen([sys.executable, "-c", SHOP], stdin=PIPE, stdout=PIPE, text=True) as shop:
        project.env["SHOP"] = f"127.0.0.1:{int(shop.stdout.readline())}"
        yield
        assert shop.communicate()[0] == "40\n"


@pytest.mark.parametrize("call", ["blocking()", "asyncio.run(awaited())"])
def test_a_call_outside_a_tool_ends_the_replay(project, charged_once, call):
    project.run(PROGRAM.replace("CALL", call))
    assert "a gRPC service at app.py" in project.json("replay", "last")["divergence"]["message"]


def test_a_call_in_a_tool_is_served(project, charged_once):
    project.run(PROGRAM.replace("CALL", "agtrace.tool(blocking)()"))
    project.assert_replays()
