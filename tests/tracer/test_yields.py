"""A secret that a generator yields in fragments is masked, and nothing else is lost or hidden."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agtrace
from agtrace.tracer.secrets.fragments import masked_together
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.tags import MASK
from support.model import mock_model

KEY = "sk-" + "proj-A1b2C3d4E5f6G7h8I9j0"
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\nMIIEow\nIBAAKC\n-----END PRIVATE KEY-----"
TEXT = (
    f"Use {KEY}, or 4111 1111 1111 1111. The password is hunter2 at db://me:p4ssw@host/x "
    f"with secret='two words' and {PRIVATE_KEY} or from-the-environment. Step 2 of 30 - done"
)
HARMLESS = (
    "Use sk-, or . The password is  at db://me:@host/x with secret='' and  or . Step 2 of 30 - done"
)
SHAPES = {
    "text": (lambda text: text, lambda item: item),
    "bytes": (str.encode, lambda item: item),
    "dict": (lambda text: {"type": "delta", "piece": text}, lambda item: item["piece"]),
    "tuple": (lambda text: ("assistant", text), lambda item: item[1]),
}


def yielded(items):
    @agtrace.agent
    def speaker():
        yield from items

    with agtrace.trace() as run:
        assert list(speaker()) == items
    return [event.value for event in agtrace.load(run.id).events if event.kind == "yield"]


@pytest.mark.parametrize(("shape", "size"), [*zip(SHAPES, (1, 3, 5, 7), strict=True), ("text", 24)])
def test_each_fragment_of_a_secret_is_masked(in_process, monkeypatch, shape, size):
    monkeypatch.setenv("SERVICE_TOKEN", "from-the-environment")
    wrap, unwrap = SHAPES[shape]
    items = [wrap(TEXT[at : at + size]) for at in range(0, len(TEXT), size)]
    stored = yielded(items)
    assert len(stored) == len(items)
    assert MASK.sub("", "".join(map(unwrap, stored))) == HARMLESS


def test_harmless_fragments_are_stored_as_they_were(in_process):
    items = [
        "sk-",
        "learn",
        " 4111",
        " 2",
        "",
        "-",
        "--",
        " https://x",
        ":80",
        "/a",
        {"n": "42"},
        7,
    ]
    assert yielded(items) == items


def test_an_item_after_a_whole_secret_is_not_taken_for_its_end(in_process):
    first, second, word = yielded([KEY, KEY + "x", "done"])
    assert [MASK.fullmatch(mask)[4] for mask in (first, second)] == [None, None]
    assert word == "done"


def test_an_item_named_as_a_secret_is_masked_whole(in_process):
    [item] = yielded([{"password": f"also {KEY} and more"}])
    assert MASK.fullmatch(item["password"])


@given(st.lists(st.integers(0, len(TEXT)), min_size=8, max_size=60))
def test_no_way_of_cutting_a_text_shows_its_secrets(cuts):
    cuts = sorted(cuts)
    fragments = [TEXT[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    masker = Masker(lambda: b"key")
    masker.mask_of("from-the-environment")
    masked = masked_together(fragments, masker)
    assert MASK.sub("", "".join(masked)).replace("sk-", "") == HARMLESS.replace("sk-", "")
    assert masker.unmask(masked) == fragments


STREAMING = """
    import asyncio, os, agtrace
    def fragments():
        text = "Your key is sk-" + os.urandom(16).hex() + " and card 5555 5555 5555 4444. Bye 42"
        return [text[at : at + 2] for at in range(0, len(text), 2)]
    @agtrace.tool
    def source():
        yield from fragments()
    @agtrace.tool
    async def slow_source():
        for fragment in fragments():
            await asyncio.sleep(0)
            yield fragment
    @agtrace.agent
    def relay():
        yield from source()
        yield from [" or sk", "-A1b2C3", "d4E5f6G7", "h8I9j0"]
    @agtrace.agent
    async def slow_relay():
        async for fragment in slow_source():
            yield {"token": fragment}
    @agtrace.agent
    async def main():
        said = [list(relay()), [item["token"] async for item in slow_relay()]]
        print([list(map(len, fragments)) for fragments in said])
        return list(map("".join, said))
    asyncio.run(main())
"""


def test_such_a_run_replays_in_the_same_fragments(project):
    printed = project.run(STREAMING).stdout
    assert printed in project.assert_replays()
    said = {}
    for event in project.events("yield"):
        text = event["value"] if isinstance(event["value"], str) else event["value"]["token"]
        said[event["of"]] = said.get(event["of"], "") + MASK.sub("", text)
    kept = "Your key is sk- and card . Bye 42"
    assert sorted(said.values()) == [kept, kept, kept, kept + " or sk-"]


def test_a_replay_notices_a_change_in_a_withheld_item(project):
    program = "import agtrace\n@agtrace.agent\ndef count():\n    yield 'step 2'\nlist(count())"
    project.run(program)
    project.assert_replays()
    project.write(program.replace("2", "3"))
    assert project.json("replay", "last")["identical"] is False


def test_a_kill_takes_only_what_may_be_a_secret(project):
    project.run(
        """
        import os, agtrace
        @agtrace.agent
        def speaker():
            yield from ["room 42", " has", " the key s", "k-A1b2", "C3d4"]
            os.kill(os.getpid(), 9)
        list(speaker())
        """,
        status=-9,
    )
    assert not any(b"A1b2" in file.read_bytes() for file in project.path.rglob("*.jsonl"))
    assert [(event["value"], event["withheld"]) for event in project.events("yield")] == [
        ("room 42", False),
        (" has", False),
        (" the key s", False),
        ("", True),
        ("", True),
    ]


MODEL = """
    import json, os
    from http.server import BaseHTTPRequestHandler, HTTPServer
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            text = "Use sk-" + os.urandom(12).hex() + " now"
            for at in range(0, len(text), 3):
                event = {"choices": [{"index": 0, "delta": {"content": text[at : at + 3]}}]}
                self.wfile.write(f"data: {json.dumps(event)}\\n\\n".encode())
    server = HTTPServer(("127.0.0.1", 0), Model)
    print(server.server_port, flush=True)
    server.serve_forever()
"""


def test_an_agent_that_relays_a_models_secret_replays(project):
    with mock_model(project.write(MODEL, "model.py")) as url:
        project.run(f"""
            import json, agtrace, httpx
            @agtrace.agent
            def relay():
                request = {{"model": "m", "stream": True, "messages": []}}
                with httpx.stream("POST", "{url}/v1/chat/completions", json=request) as reply:
                    for line in filter(None, reply.iter_lines()):
                        if text := json.loads(line[5:])["choices"][0]["delta"]["content"]:
                            yield text
            agtrace.claim("said", "".join(relay()))
        """)
    assert MASK.sub("", "".join(e["value"] for e in project.events("yield"))) == "Use sk- now"
    project.assert_replays()
