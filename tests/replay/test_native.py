"""A replay reaches no server, even from native code that agtrace knows nothing of."""

import select
import socket
import sys

import pytest

from support.needs import need_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fence")

PROGRAM = """
    import ctypes, os, socket, struct, threading, agtrace
    libc, port = ctypes.CDLL(None), int(os.environ["PORT"])
    shop = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
    def connect(family=socket.AF_INET, address=shop):
        return libc.connect(libc.socket(family, socket.SOCK_STREAM, 0), address, len(address)) == 0
    def keep_trying():
        while not connect():
            libc.usleep(100_000)
    def in_background(work):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    @agtrace.agent
    def clerk():
        if "AGTRACE_REPLAY" in os.environ:
            BODY
    clerk()
"""


@pytest.fixture
def shop(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.env["PORT"] = str(server.getsockname()[1])
        yield server


def replay(project, body):
    project.run(PROGRAM.replace("BODY", body))
    return project.json("replay", "last")


def was_reached(server):
    return bool(select.select([server], [], [], 0)[0])


def test_a_connection_ends_the_replay(project, shop):
    message = replay(project, "connect()")["divergence"]["message"]

    assert f"127.0.0.1:{project.env['PORT']} from native code" in message
    assert not was_reached(shop)


def test_so_does_one_to_a_file(project, shop):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project.path / "s"))
        server.listen()
        verdict = replay(project, "connect(socket.AF_UNIX, struct.pack('H2s', 1, b's'))")

        assert (verdict["identical"], verdict["refused"]) == (False, ["s"])
        assert not was_reached(server)


def test_a_datagram_is_refused_and_listed(project, shop):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(shop.getsockname())
        verdict = replay(project, "libc.sendto(libc.socket(2, 2, 0), b'x', 1, 0, shop, 16)")

        assert verdict["refused"] == [f"127.0.0.1:{project.env['PORT']}"]
        assert not was_reached(server)


@pytest.mark.parametrize(("work", "identical"), [("connect", True), ("keep_trying", False)])
def test_a_clients_own_thread_is_refused_and_ends_only_a_replay_that_waits_for_it(
    project, shop, work, identical
):
    verdict = replay(project, f"in_background({work})")

    assert verdict["identical"] is identical
    assert verdict["refused"] == [f"127.0.0.1:{project.env['PORT']}"]
    assert not was_reached(shop)


def test_looking_up_a_local_name_is_no_connection(project, shop):
    verdict = replay(project, "socket.getaddrinfo(None, port)")

    assert (verdict["identical"], verdict["refused"]) == (True, [])


def test_a_system_with_no_fence_says_so(project, shop):
    project.run(PROGRAM.replace("BODY", "pass"))
    assert project.json("replay", "last")["unfenced"] is False

    unknown_machine = need_program("linux32")
    done = project.execute(unknown_machine, sys.executable, "-m", "agtrace", "replay", "last")
    assert "native code" in done.stdout
