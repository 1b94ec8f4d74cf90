"""Seeded programs whose order and result depend on timing.

Each prints the order in which things happened, from a plain list that agtrace does not watch.
"""

import random
from textwrap import indent

STYLES = ("asyncio", "threads", "mixed")

_PRELUDE = """\
import asyncio, os, queue, threading, time
from concurrent.futures import ThreadPoolExecutor, as_completed
import agtrace

order = []

def latency(scale=0.012):
    return os.urandom(1)[0] / 255 * scale

@agtrace.tool
def fetch(name):
    time.sleep(latency())
    return os.urandom(2).hex()

@agtrace.tool
async def afetch(name):
    await asyncio.sleep(latency())
    return os.urandom(2).hex()

lock, inbox, ready = threading.Lock(), queue.Queue(), threading.Event()
"""

_THREAD_STEPS = (
    'state["log"].append(fetch(me))',
    'n = state["n"]\nfetch(me)\nstate["n"] = n + 1',
    'fetch(me)\nwith lock:\n    order.append(me)\n    state["n"] += 1',
    'state["last"] = fetch(me)',
    'time.sleep(latency())\nwith lock:\n    order.append(me + state["last"])',
    "fetch(me)\ninbox.put(me)",
    "try:\n    got = inbox.get(timeout=0.006)\nexcept queue.Empty:\n    got = None\n"
    'state["seen"][me] = got',
    "fetch(me)\nready.set()",
    'state["seen"][me + " ready"] = ready.wait(0.006)',
)

_TASK_STEPS = (
    'state["log"].append(await afetch(me))\norder.append(me)',
    'n = state["n"]\nawait afetch(me)\nstate["n"] = n + 1',
    'async with alock:\n    await afetch(me)\n    order.append(me)\n    state["n"] += 1',
    "await asyncio.sleep(latency())\norder.append(me)",
    "await afetch(me)\nainbox.put_nowait(me)",
    "try:\n    got = await asyncio.wait_for(ainbox.get(), 0.006)\nexcept TimeoutError:\n"
    "    got = None\norder.append((me, got))",
    "try:\n    order.append(await asyncio.wait_for(afetch(me), 0.006))\nexcept TimeoutError:\n"
    '    order.append(me + " late")',
    'try:\n    async with asyncio.timeout(0.006):\n        state["last"] = await afetch(me)\n'
    'except TimeoutError:\n    order.append(me + " late")',
    'for first in asyncio.as_completed([asyncio.create_task(afetch(c)) for c in "xy"]):\n'
    "    order.append(await first)",
    "rival = asyncio.create_task(afetch(me))\nawait afetch(me)\norder.append(rival.cancel())",
    'order.extend(await asyncio.gather(afetch("same"), afetch("same")))',
)

_THREAD_JOINS = (
    "threads = [threading.Thread(target=a, args=(state,)) for a in agents]\n"
    "for thread in threads:\n    thread.start()\nfor thread in threads:\n    thread.join()",
    "with ThreadPoolExecutor(3) as pool:\n"
    "    for done in as_completed([pool.submit(a, state) for a in agents]):\n"
    "        with lock:\n            order.append(done.result())",
)

_TASK_JOINS = (
    "await asyncio.gather(*calls)",
    "async with asyncio.TaskGroup() as group:\n    for call in calls:\n"
    "        group.create_task(call)",
    "for done in asyncio.as_completed([asyncio.create_task(c) for c in calls]):\n"
    "    order.append(await done)",
)


def racy_program(seed):
    """Return the source of a program with three to five racing agents."""
    chance = random.Random(seed)
    style = STYLES[seed % len(STYLES)]
    names = [f"agent{n}" for n in range(chance.randint(3, 5))]
    threaded = {
        name for n, name in enumerate(names) if style == "threads" or (style == "mixed" and n % 2)
    }
    source = _PRELUDE
    for name in names:
        steps = _THREAD_STEPS if name in threaded else _TASK_STEPS
        # The first step of every agent races, so that no program is tame by chance.
        body = [f"me = {name!r}", steps[0], *chance.choices(steps, k=chance.randint(2, 4))]
        source += _agent(name, [*body, "return me"], name in threaded)
    state = '{"n": 0, "log": [], "last": "", "seen": {}}'
    return source + _main(names, threaded, state, chance) + "print(order, state)\n"


def hidden_race(seed, locked):
    """Return a program with a lost update that its own timing hides, or its locked twin."""
    chance = random.Random(seed)
    names = [f"agent{n}" for n in range(chance.randint(3, 5))]
    racers = chance.sample(names, 2)
    threaded = set(names) if seed % 2 else set()
    call, sleep = ("fetch", "time.sleep") if threaded else ("await afetch", "await asyncio.sleep")
    source = _PRELUDE
    for name in names:
        body = [f'state["notes"][{name!r}] = {call}({name!r})'] * chance.randint(1, 3)
        if name in racers:
            update = f'total = state["total"]\nprice = {call}("price {name}")\n'
            update += 'state["total"] = total + len(price)'
            guard = "with lock:" if threaded else "async with alock:"
            body.append(f"{guard}\n{indent(update, '    ')}" if locked else update)
        if name == racers[1]:
            body.insert(0, f"{sleep}(0.4)")
        source += _agent(name, body, bool(threaded))
    return source + _main(names, threaded, '{"total": 0, "notes": {}}', chance)


def _agent(name, body, threaded):
    code = indent("\n".join(body), "    ")
    return f"\n@agtrace.agent\n{'' if threaded else 'async '}def {name}(state):\n{code}\n"


def _main(names, threaded, state, chance):
    if len(threaded) == len(names):
        work = f"agents = [{', '.join(names)}]\n{chance.choice(_THREAD_JOINS)}"
    else:
        calls = [
            f"asyncio.to_thread({n}, state)" if n in threaded else f"{n}(state)" for n in names
        ]
        main = "global alock, ainbox\nalock, ainbox = asyncio.Lock(), asyncio.Queue()\n"
        main += f"calls = [{', '.join(calls)}]\n{chance.choice(_TASK_JOINS)}"
        work = f"async def main():\n{indent(main, '    ')}\nasyncio.run(main())"
    return f"\nwith agtrace.trace():\n    state = agtrace.shared({state})\n{indent(work, '    ')}\n"
