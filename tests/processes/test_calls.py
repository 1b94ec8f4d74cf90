"""What passes between the processes of a run with no `Handoff` and no header is audited too."""

from textwrap import dedent

import pytest

DESK = """
    import json, subprocess, sys, agtrace
    @agtrace.tool
    def refund(order_id, amount):
        return "done"
    @agtrace.agent
    def refunder(task):
        return refund(task.get("order_id", "unknown"), task["amount"])
    @agtrace.agent
    def supervisor(ticket):
        return send(json.dumps({"amount": 49.9, KEY: "ORD-7731" if KEY == "order_id" else 1}))
    def start():
        return subprocess.Popen([sys.executable, "app.py", "child"], stdin=-1, stdout=-1, text=True)
"""
BY_PIPE = """
    def send(text):
        return start().communicate(text)[0]
    if sys.argv[1:]:
        print(refunder(json.load(sys.stdin)))
    else:
        supervisor("Please refund order ORD-7731, $49.90")
"""
BY_HTTP = """
    import http.server, urllib.request
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            refunder(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200), self.end_headers()
    def send(text):
        headers = {"Content-Type": "application/json"}
        return urllib.request.urlopen(urllib.request.Request(url, text.encode(), headers)).read()
    if sys.argv[1:]:
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()
    else:
        child = start()
        url = f"http://127.0.0.1:{int(child.stdout.readline())}"
        supervisor("Please refund order ORD-7731, $49.90")
        child.terminate(), child.wait()
"""
BY_THREAD = (
    BY_HTTP.partition("    if sys.argv")[0]
    + """
    import threading
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    supervisor("Please refund order ORD-7731, $49.90")
"""
)
LEDGER = """
    import multiprocessing, time, agtrace
    from contextlib import nullcontext
    from multiprocessing import Process
    @agtrace.agent
    def buyer(price, ledger, lock, met):
        with lock if LOCKED else nullcontext():
            left = READ
            LOCKED or met.wait()
            READ = left - price
    if __name__ == "__main__":
        with multiprocessing.Manager() as manager:
            ledger, signals = MAKE, (manager.Lock(), manager.Barrier(2))
            team = [Process(target=buyer, args=(n, ledger, *signals)) for n in (3, 40)]
            [member.start() for member in team], [member.join() for member in team]
            print(READ)
"""


def record_desk(project, way, key):
    project.write((dedent(DESK) + dedent(way)).replace("KEY", repr(key)))
    project.record("app.py")
    return [(finding["kind"], finding["agents"]) for finding in project.findings("last")]


@pytest.mark.parametrize("way", [BY_PIPE, BY_HTTP, BY_THREAD], ids=["pipe", "child", "thread"])
def test_a_task_that_reaches_a_child_as_plain_json_is_a_handoff(project, way):
    assert record_desk(project, way, "order_id") == []
    assert record_desk(project, way, "items") == [("dropped-context", ["supervisor", "refunder"])]


def test_a_child_that_fetches_its_own_work_is_not_called_by_its_starter(project):
    fetching = BY_PIPE.replace("json.load(sys.stdin)", "agtrace.tool(lambda: {'amount': 5})()")
    assert record_desk(project, fetching, "items") == []


def test_a_request_to_a_thread_of_the_same_program_is_a_cause(project):
    program = (dedent(DESK) + dedent(BY_THREAD)).replace("KEY", "'order_id'")
    program = program.replace("def start", "state = agtrace.shared({'queue': []})\ndef start")
    program = program.replace("return refund(", "state['owner'] = 'refunds'; return refund(")
    project.run(program.replace("return send(", "state['owner'] = 'desk'; return send("))
    assert [finding["severity"] for finding in project.findings()] == ["warning"]


@pytest.mark.parametrize("way", [BY_HTTP, BY_THREAD], ids=["child", "thread"])
def test_what_a_programs_own_mock_server_draws_is_not_missed_in_a_replay(project, way):
    record_desk(project, way.replace("refunder(json", "(__import__('random').random(), json"), "x")
    project.assert_replays()


def test_replay_says_that_it_sends_no_request_to_a_server_in_the_run(project):
    record_desk(project, BY_HTTP, "order_id")
    assert "works on a request" in project.agtrace("replay", "last", status=2).stderr


@pytest.mark.parametrize(
    ("make", "read"),
    [
        ("manager.dict(budget=100)", "ledger['budget']"),
        ("manager.Namespace(budget=100)", "ledger.budget"),
        ("manager.Value('i', 100)", "ledger.value"),
        ("multiprocessing.Value('i', 100)", "ledger.value"),
    ],
)
def test_an_update_lost_between_processes_is_found_and_replays(project, make, read):
    for locked, kinds in (("True", []), ("False", ["overwrite"])):
        project.write(LEDGER.replace("MAKE", make).replace("READ", read).replace("LOCKED", locked))
        printed = project.record("app.py").stdout
        assert [finding["kind"] for finding in project.findings("last")] == kinds
        assert project.assert_replays() == printed
