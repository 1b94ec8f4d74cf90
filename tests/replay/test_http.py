"""Every client's replies are served: whole, streamed, compressed, failed and abandoned."""

import pytest

from support.web import web_server

HTTPX = """
import asyncio, sys, {name} as httpx
URL = sys.argv[1]
with httpx.Client(base_url=URL, follow_redirects=True) as client:
    for path in ("/", "/", "/gzip", "/binary", "/moved", "/broken"):
        reply = client.get(path)
        print(reply.status_code, reply.reason_phrase, reply.content, reply.headers["date"])
    print(client.post("/", json={{"a": 2**70}}).json(), client.post("/", files={{"f": b"x"}}).text)
    with client.stream("GET", "/stream") as reply:
        print(list(reply.iter_bytes()))
    with client.stream("GET", "/stream") as reply:
        print(next(reply.iter_lines()))
    try:
        client.get("/hang-up")
    except httpx.TransportError as error:
        print(repr(error), error.request.url.path)

async def main():
    async with httpx.AsyncClient(base_url=URL) as client:
        async def get(path):
            print((await client.get(path)).content)
        await asyncio.gather(get("/stream"), get("/"), get("/"), get("/gzip"))
        async with client.stream("GET", "/stream") as reply:
            async for line in reply.aiter_lines():
                print(line)
                break
        dropped = await client.send(client.build_request("GET", "/stream"), stream=True)
        dropped.cycle = lines = dropped.aiter_lines()
        print(await anext(lines))
        del dropped, lines
        try:
            await asyncio.wait_for(client.get("/stream"), 0.015)
        except TimeoutError:
            print("late")
asyncio.run(main())
"""

REQUESTS = """
import sys, requests
URL = sys.argv[1]
for path in ("/", "/", "/gzip", "/binary", "/moved", "/broken"):
    reply = requests.get(URL + path)
    print(reply.status_code, reply.reason, reply.content, reply.headers["date"], reply.ok)
print(requests.post(URL, json={"a": 1}).json(), requests.post(URL, files={"f": b"x"}).text)
print(list(requests.get(URL + "/stream", stream=True).iter_lines()))
print(requests.get(URL + "/gzip", stream=True).raw.read())
with requests.get(URL + "/stream", stream=True) as reply:
    print(next(reply.iter_lines()))
print(requests.get(URL, stream=True).status_code)
try:
    requests.get(URL + "/hang-up")
except requests.ConnectionError as error:
    print(error)
"""

URLLIB = """
import json, sys, urllib.error
from urllib.request import urlopen
URL = sys.argv[1]
for path in ("/", "/", "/gzip", "/binary", "/moved"):
    with urlopen(URL + path) as reply:
        print(reply.status, reply.read(), reply.headers["date"], reply.url[len(URL):])
print(json.load(urlopen(URL, data=b"a=1")), list(urlopen(URL + "/stream")))
with urlopen(URL + "/stream") as reply:
    print(reply.read(14))
try:
    urlopen(URL + "/broken")
except urllib.error.HTTPError as error:
    print(error, error.read())
try:
    urlopen(URL + "/hang-up")
except OSError as error:
    print(repr(error))
"""

AIOHTTP = """
import asyncio, sys, aiohttp
async def main():
    async with aiohttp.ClientSession(sys.argv[1]) as session:
        async def get(path):
            async with session.get(path) as reply:
                print(reply.status, await reply.read(), reply.headers["date"], reply.ok)
        paths = ("/stream", "/", "/", "/gzip", "/binary", "/moved", "/broken")
        await asyncio.gather(*map(get, paths))
        reply = await session.post("/", json={"a": 1}, params={"q": 1})
        print(await reply.json(), await reply.text())
        async with session.get("/stream") as reply:
            print([line async for line in reply.content])
        async with session.get("/stream") as reply:
            print(await reply.content.readline())
        for path in ("/broken", "/hang-up"):
            try:
                await session.get(path, raise_for_status=True)
            except aiohttp.ClientError as error:
                print(type(error), getattr(error, "status", None))
asyncio.run(main())
"""

PROGRAMS = {
    "httpx": HTTPX.format(name="httpx"),
    "httpx2": HTTPX.format(name="httpx2"),
    "requests": REQUESTS,
    "urllib": URLLIB,
    "aiohttp": AIOHTTP,
}


@pytest.mark.parametrize("client", PROGRAMS)
def test_a_client_gets_the_same_replies_and_sends_nothing(project, client):
    project.write(f"import agtrace\nagtrace.claim('client', {client!r})\n{PROGRAMS[client]}")
    with web_server() as server:
        recorded = project.agtrace("run", "--", project.python, "app.py", server.url)
        sent = server.requests
        assert recorded.stderr == ""
        assert project.assert_replays() == recorded.stdout
        assert server.requests == sent


def test_any_other_connection_is_refused_and_reported(project):
    with web_server() as server:
        project.run(f"""
            import http.client, agtrace
            @agtrace.agent
            def caller():
                connection = http.client.HTTPConnection("127.0.0.1", {server.server_port})
                connection.request("GET", "/")
                connection.getresponse()
            caller()
        """)
        replayed = project.json("replay", "last", status=1)
        assert server.requests == 1
    assert f"127.0.0.1:{server.server_port} at app.py:5" in replayed["divergence"]["message"]


def test_a_changed_request_is_shown_beside_the_recorded_one(project):
    source = """
        import httpx, agtrace
        with agtrace.trace():
            httpx.post("{url}", json={{"question": "{question}"}})
    """
    with web_server() as server:
        project.run(source.format(url=server.url, question="why"))
        project.write(source.format(url=server.url, question="how"))
        shown = project.agtrace("replay", "last", status=1).stdout
        assert server.requests == 1
    assert 'body.question:\n  recorded: "why"\n  now:      "how"' in shown


@pytest.mark.parametrize("client", ["httpx", "requests"])
def test_a_tool_can_return_a_response_or_raise_for_its_status(project, client):
    with web_server() as server:
        printed = project.run(f"""
            import agtrace, {client}
            @agtrace.tool
            def get(path):
                response = {client}.get({server.url!r} + path)
                response.raise_for_status()
                return response
            print(get("/gzip").json())
            try:
                get("/broken")
            except Exception as error:
                print(type(error), error, error.response.status_code, error.response.text)
        """).stdout
    assert project.assert_replays() == printed


def test_a_timeout_strikes_at_whichever_step_of_a_request_it_struck(project):
    with web_server() as server:
        printed = project.run(f"""
            import asyncio, agtrace, httpx
            async def main():
                async with httpx.AsyncClient() as client:
                    for steps in range(80):
                        request = asyncio.create_task(client.get({server.url!r}))
                        for _ in range(steps):
                            await asyncio.sleep(0)
                        request.cancel()
                        await asyncio.wait([request])
                        print(request.cancelled() or request.result().text)
            with agtrace.trace():
                asyncio.run(main())
        """).stdout
    assert project.assert_replays() == printed
