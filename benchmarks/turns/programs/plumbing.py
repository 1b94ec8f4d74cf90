"""An agent that uses one client or primitive many times. Prints the CPU seconds that it took.

Usage: python plumbing.py CASE TIMES    (WEB_URL and REDIS_URL name the servers)
"""

import asyncio
import multiprocessing
import os
import queue
import random
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from words import cpu_seconds, look_up, model_url

import agtrace

CASES = {}


def case(function):
    """Each case gets ready, yields, and then does the work that is timed."""
    CASES[function.__name__.removeprefix("with_")] = function
    return function


@case
def with_httpx(orders):
    import httpx

    with httpx.Client() as web:
        yield
        for order in orders:
            web.post(os.environ["WEB_URL"], json={"note": look_up(order)}).json()


@case
def with_requests(orders):
    import requests

    with requests.Session() as web:
        yield
        for order in orders:
            web.post(os.environ["WEB_URL"], json={"note": look_up(order)}).json()


@case
def with_urllib(orders):
    from urllib.request import urlopen

    yield
    for order in orders:
        with urlopen(os.environ["WEB_URL"], look_up(order).encode()) as reply:
            reply.read()


@case
def with_aiohttp(orders):
    import aiohttp

    async def post(web, order):
        async with web.post(os.environ["WEB_URL"], json={"note": look_up(order)}) as reply:
            await reply.json()

    async def post_all():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=4)) as web:
            await asyncio.gather(*(post(web, order) for order in orders))

    yield
    asyncio.run(post_all())


@case
def with_stream(orders):
    from openai import OpenAI

    completions = OpenAI(base_url=model_url()).chat.completions
    asked = [{"role": "user", "content": f"{len(orders)} words"}]
    yield
    list(completions.create(model="mock", messages=asked, stream=True))


@case
def with_mcp(orders):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("depot", log_level="ERROR")
    server.tool()(look_up)

    async def call_all():
        async with Client(server) as client:
            for order in orders:
                await client.call_tool("look_up", {"order": order})

    yield
    asyncio.run(call_all())


@case
def with_redis(orders):
    import redis

    with redis.Redis.from_url(os.environ["REDIS_URL"]) as server:
        yield
        for order in orders[::4]:
            server.set(f"order:{order}", look_up(order))
            server.get(f"order:{order}")
            server.rpush("jobs", look_up(order))
            server.lpop("jobs")


@case
def with_chance(orders):
    yield
    for _ in orders[::3]:
        time.time(), random.random(), uuid.uuid4()


@case
def with_threads(orders):
    yield
    for order in orders:
        thread = threading.Thread(target=look_up, args=(order,))
        thread.start()
        thread.join()


@case
def with_thread_pool(orders):
    yield
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(look_up, orders))


@case
def with_lock(orders):
    lock, notes = threading.Lock(), []

    def note(share):
        for order in share:
            with lock:
                notes.append(look_up(order))

    yield
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(note, (orders[start::4] for start in range(4))))


@case
def with_queue(orders):
    jobs = queue.Queue(16)
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(list, map(look_up, iter(lambda: jobs.get(), None)))
        for order in [*orders, None]:
            jobs.put(order)


@case
def with_tasks(orders):
    async def handle(order, permits):
        async with permits:
            await asyncio.wait_for(asyncio.sleep(0, look_up(order)), 60)

    async def handle_all():
        permits = asyncio.Semaphore(20)
        await asyncio.gather(*(handle(order, permits) for order in orders))

    yield
    asyncio.run(handle_all())


@case
def with_task_queue(orders):
    async def work(jobs):
        while True:
            look_up(await jobs.get())
            jobs.task_done()

    async def feed():
        jobs = asyncio.Queue(16)
        workers = [asyncio.create_task(work(jobs)) for _ in range(4)]
        for order in orders:
            await jobs.put(order)
        await jobs.join()
        for worker in workers:
            worker.cancel()

    yield
    asyncio.run(feed())


@case
def with_subprocess(orders):
    yield
    for order in orders:
        subprocess.run(["echo", str(order)], capture_output=True, check=True)


@case
def with_python_child(orders):
    yield
    for order in orders:
        subprocess.run([sys.executable, "-c", str(order)], check=True)


@case
def with_process_pool(orders):
    yield
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(look_up, orders))


@case
def with_process_queue(orders):
    jobs = multiprocessing.Queue()
    child = multiprocessing.Process(target=_fill, args=(jobs, orders))
    yield
    child.start()
    for _ in orders:
        jobs.get()
    child.join()


def _fill(jobs, orders):
    for order in orders:
        jobs.put(look_up(order))


@agtrace.agent
def clerk(name, times):
    work = CASES[name](range(times))
    next(work)
    start = cpu_seconds()
    next(work, None)
    print(cpu_seconds() - start)


if __name__ == "__main__":
    clerk(sys.argv[1], int(sys.argv[2]))
