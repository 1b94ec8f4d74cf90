"""`agtrace ui` as a command."""

import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import duckdb
import pytest

from agtrace.ui import server
from support.viewer import serving

# Notes each use of an address other than the loopback one, and stops it before it happens.
WATCHDOG = """
    import sys

    ADDRESS_AT = {"socket.bind": 1, "socket.connect": 1, "socket.getaddrinfo": 0}

    def watch(event, arguments):
        if event in ADDRESS_AT and "127.0.0.1" not in repr(arguments[ADDRESS_AT[event]]):
            with open("strayed", "a") as log:
                print(event, arguments, file=log)
            raise OSError("not here")

    sys.addaudithook(watch)
"""


def handshake(url, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
    try:
        connection.request("GET", "/_stcore/stream", headers=upgrade | headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_it_serves_this_machine_only_whatever_streamlit_is_set_to(project):
    project.write(WATCHDOG, "hooks/sitecustomize.py")
    project.write('[server]\naddress = "0.0.0.0"\nenableCORS = false', ".streamlit/config.toml")
    project.env["PYTHONPATH"] = str(project.path / "hooks")
    with serving(project) as url:
        assert handshake(url, Origin=url.rstrip("/")) == 101
        assert handshake(url, Origin="http://elsewhere.invalid") == 403
        assert handshake(url, Origin="http://elsewhere.invalid", Host="elsewhere.invalid") == 403
    strayed = project.path / "strayed"
    assert not strayed.exists(), strayed.read_text()

    # The watchdog does bark: this raises the event alone, with no socket.
    project.run("import sys; sys.audit('socket.connect', None, 'elsewhere')", status=1)
    assert strayed.exists()


def test_a_port_in_use_is_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = project.agtrace("ui", "--port", port, status=2).stderr
    assert said.startswith(f"agtrace: Cannot serve on port {port}: Address already in use.")


def test_a_wrong_run_is_refused(stocked):
    assert stocked.agtrace("ui", "nope", status=2).stderr.startswith("agtrace: There is no run")


def test_a_newer_store_is_refused(project):
    (project.path / ".agtrace").mkdir()
    with duckdb.connect(project.path / ".agtrace" / "log.duckdb") as log:
        log.execute("CREATE TABLE format AS SELECT 99 AS version")
    assert project.agtrace("ui", status=2).stderr.endswith("Upgrade agtrace.\n")


@pytest.mark.parametrize("display", ["", ":0"])
def test_a_browser_opens_only_on_a_display(monkeypatch, display):
    opened = []
    monkeypatch.setattr(server.webbrowser, "open", opened.append)
    monkeypatch.setattr(server.sys, "platform", "linux")
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    server.open_browser("page")
    assert opened == (["page"] if display else [])
