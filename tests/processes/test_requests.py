"""Services that call each other over HTTP are one run, where the user has named their hosts."""

import json
import subprocess
from contextlib import contextmanager
from textwrap import dedent

import pytest

from agtrace.adapters.http.peers import is_peer
from agtrace.audit.order import Order
from agtrace.store import Store
from support.needs import need_module


def store_of(project):
    return Store(project.path / ".agtrace")


HANDLER = """
    import json, socket, sys, agtrace
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    @agtrace.tool
    def refund(order_id):
        return "done"
    @agtrace.agent
    def refunder(task):
        return refund(task.get("order_id"))
    def handle(task, headers):
        seen = {name: headers.get(name) for name in ("traceparent", "tracestate")}
        return {"answer": WORK(task), **seen}
"""
SERVERS = {
    "http.server": """
        from http.server import BaseHTTPRequestHandler, HTTPServer
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                task = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                moved = self.path == "/moved"
                body = json.dumps({} if moved else handle(task, self.headers)).encode()
                self.send_response(307 if moved else 200)
                self.send_header("Location", f"http://localhost:{listener.getsockname()[1]}/")
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)
        server = HTTPServer(("", 0), Handler, bind_and_activate=False)
        server.socket = listener
        server.serve_forever()
    """,
    "starlette": """
        import uvicorn
        from starlette.applications import Starlette
        from starlette.responses import JSONResponse
        from starlette.routing import Route
        async def endpoint(request):
            return JSONResponse(handle(await request.json(), request.headers))
        app = Starlette(routes=[Route("/", endpoint, methods=["POST"])])
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
    """,
    "flask": """
        import flask, werkzeug.serving
        app = flask.Flask("refunds")
        app.post("/")(lambda: handle(flask.request.json, flask.request.headers))
        werkzeug.serving.make_server("127.0.0.1", 0, app, fd=listener.fileno()).serve_forever()
    """,
    "aiohttp": """
        from aiohttp import web
        async def endpoint(request):
            return web.json_response(handle(await request.json(), request.headers))
        app = web.Application()
        app.router.add_post("/", endpoint)
        web.run_app(app, sock=listener, print=None)
    """,
}
CLIENTS = {
    "httpx": "httpx.post(url, json=task, headers=headers, follow_redirects=True).json()",
    "requests": "requests.post(url, json=task, headers=headers).json()",
    "urllib.request": "json.load(urllib.request.urlopen(urllib.request.Request("
    "url, json.dumps(task).encode(), {'Content-Type': 'application/json', **headers})))",
    "aiohttp": "asyncio.run(post(url, task, headers))",
}


@contextmanager
def serving(project, source):
    project.write(source, "server.py")
    command = [project.python, "server.py"]
    with subprocess.Popen(command, cwd=project.path, env=project.env, stdout=-1) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def refund_service(server="http.server", work="refunder"):
    return dedent(HANDLER).replace("WORK", work) + dedent(SERVERS[server])


def call(project, url, client="httpx", task="{'order_id': order}", headers=None):
    done = project.run(f"""
        import asyncio, json, agtrace, {client}
        async def post(url, task, headers):
            async with aiohttp.ClientSession() as session:
                return await (await session.post(url, json=task, headers=headers)).json()
        @agtrace.agent
        def planner(order):
            url, task, headers = "http://{url}", {task}, {headers or {}}
            return {CLIENTS[client]}
        with agtrace.trace("desk", goal="Refund order A-1042"):
            print(json.dumps(planner("A-1042")))
    """)
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(("server", "client"), list(zip(SERVERS, CLIENTS, strict=True)))
def test_a_request_to_a_named_host_joins_the_two(project, server, client):
    need_module(server)
    with serving(project, refund_service(server)) as host:
        project.write(f'[tool.agtrace]\npropagate_to = ["{host}"]', "pyproject.toml")
        call(project, host, client)
        assert project.findings() == []
        call(project, host, client, task="{'reason': 'damaged'}")
    assert [run["name"] for run in project.json("ls")] == ["desk", "desk"]
    [finding] = project.findings()
    assert (finding["kind"], finding["agents"]) == ("dropped-context", ["planner", "refunder"])
    recording = store_of(project).recording("last")
    request, tool = (e for e in recording.events if e.kind in ("http", "tool"))
    assert Order(recording).before(request, tool)
    assert Order(recording).before(tool, recording.by_seq[request.end])
    project.agtrace("verify")


@pytest.mark.parametrize("client", ["httpx", "requests", "aiohttp"])
def test_no_other_host_gets_trace_context_even_by_a_redirect(project, client):
    with serving(project, refund_service()) as host:
        assert call(project, host, client)["traceparent"] is None
        project.env["AGTRACE_PROPAGATE_TO"] = "127.0.0.1"
        assert call(project, host, client)["traceparent"]
        assert call(project, f"{host}/moved", client)["traceparent"] is None


def test_a_model_gets_no_trace_context_even_on_a_named_host(project):
    project.env["AGTRACE_PROPAGATE_TO"] = "127.0.0.1"
    with serving(project, refund_service()) as host:
        task = "{'model': 'm', 'messages': [{'role': 'user', 'content': 'Hello'}]}"
        assert call(project, f"{host}/v1/chat/completions", task=task)["traceparent"] is None


@pytest.mark.parametrize(
    ("named", "url", "expected"),
    [
        ("coder", "http://coder:8000/a", True),
        ("Coder:8000", "http://coder:8001/", False),
        ("https://coder.internal:443", "https://coder.internal/", True),
        ("*.internal", "http://a.b.internal/", True),
        ("*.internal", "http://notinternal/", False),
        ("coder", "http://coder@elsewhere/", False),
        ("*", "http://coder/", False),
        ("*.com", "https://api.openai.com/v1/files", False),
    ],
)
def test_which_hosts_are_named(monkeypatch, named, url, expected):
    monkeypatch.setenv("AGTRACE_PROPAGATE_TO", named)
    assert is_peer(url) is expected


def test_the_programs_own_traceparent_is_kept(project):
    own = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "vendor=1"}
    project.env["AGTRACE_PROPAGATE_TO"] = "127.0.0.1"
    with serving(project, refund_service()) as host:
        seen = call(project, host, headers=own)
    assert seen["traceparent"] == own["traceparent"]
    assert seen["tracestate"].endswith(",vendor=1")
    assert len(project.json("ls")) == 1


def test_a_replay_takes_each_service_in_turn_or_names_the_one_that_it_cannot(project):
    project.env["AGTRACE_PROPAGATE_TO"] = "127.0.0.1"
    with serving(project, refund_service()) as host:
        call(project, host)
    root, served = store_of(project).find("last").parts
    refusal = project.agtrace("replay", "last", status=2).stderr
    assert f"Part {served.opened.run} of run {root.id} is" in refusal
    assert project.json("replay", root.id, "--alone")["identical"]

    source = refund_service(work="entry").replace(
        "def handle(", "@agtrace.trace\ndef entry(task): return refunder(task)\ndef handle("
    )
    source = source.replace("server.serve_", "if __name__ == '__main__': server.serve_")
    with serving(project, source) as host:
        call(project, host)
    project.assert_replays()
    project.write(source.replace('task.get("order_id")', "None"), "server.py")
    assert project.json("replay", "last", status=1)["divergence"]["agent"] == "refunder"


A2A_SERVER = """
    import socket, uvicorn, agtrace
    from a2a.helpers import new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface
    from starlette.applications import Starlette
    @agtrace.agent
    def refunder(text):
        return "Refunded." if "A-" in text else "Which order id should I refund?"
    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            await queue.enqueue_event(new_text_message(refunder(context.get_user_input())))
        async def cancel(self, context, queue): ...
    listener = socket.create_server(("127.0.0.1", 0))
    print(port := listener.getsockname()[1], flush=True)
    interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC")
    card = AgentCard(name="refunds", supported_interfaces=[interface])
    card.capabilities.CopyFrom(AgentCapabilities(streaming=STREAMING))
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""
A2A_CLIENT = """
    import asyncio, sys, agtrace
    from a2a.client import create_client
    from a2a.helpers import new_text_message
    from a2a.types import Role, SendMessageRequest
    @agtrace.agent
    async def planner(goal):
        client = await create_client(f"http://{sys.argv[1]}")
        message = new_text_message(sys.argv[2], role=Role.ROLE_USER)
        replies = client.send_message(SendMessageRequest(message=message))
        return [reply.message.parts[0].text async for reply in replies]
    with agtrace.trace("desk", goal=(goal := "Refund order id A-1042")):
        print(asyncio.run(planner(goal)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("streaming", [False, True])
def test_an_a2a_call_is_a_handoff(project, streaming):
    need_module("a2a")
    project.env["AGTRACE_PROPAGATE_TO"] = "127.0.0.1"
    project.write(A2A_CLIENT)
    with serving(project, A2A_SERVER.replace("STREAMING", str(streaming))) as host:
        project.execute(project.python, "app.py", host, "Refund order id A-1042")
        assert project.findings() == []
        project.execute(project.python, "app.py", host, "Refund the order")
    assert len(project.json("ls")) == 2
    [finding] = project.findings()
    assert (finding["kind"], finding["agents"]) == ("dropped-context", ["planner", "refunder"])
    assert project.json("replay", "last", "--alone")["divergence"] is None


@pytest.mark.slow
def test_a_request_reaches_each_agent_that_its_handler_calls(project):
    screen = "agtrace.agent(name='screen')(lambda task: True)"
    service = refund_service(work=f"(lambda task: {screen}(task) and refunder(task))")
    with serving(project, service) as host:
        project.env["AGTRACE_PROPAGATE_TO"] = host
        call(project, host)
        assert project.findings() == []
        call(project, host, task="{'reason': 'damaged'}")
    [found] = project.findings()
    assert (found["severity"], found["agents"]) == ("error", ["planner", "refunder"])
