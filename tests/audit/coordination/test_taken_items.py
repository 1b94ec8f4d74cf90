"""Reads of an item that was taken out of a list are not seen, but the code can prove a race."""

import asyncio
import dataclasses
import functools
import textwrap
import time
import weakref

import pytest

import agtrace
from support.judged import in_threads, judge, together

pytestmark = pytest.mark.usefixtures("in_process")

HELPERS = """
async def debit(task, me, amount):
    count = task["count"]
    await wait(me)
    task["count"] = count + amount

async def bumped(task, me):
    await wait(me)
    return task["count"] + 1

clerk = agtrace.agent(debit, name="clerk")

@agtrace.agent
async def helper(task, me):
    task["owner"] = "helper"
    await wait(me)
"""
FIRST = "task = s['tasks'][0]\n"
CLAIM = "for task in s['tasks']:\n if task['owner'] is None:\n  "

RACY = [
    (CLAIM + "await wait(me)\n  task['owner'] = me\n  return", "tasks[0].owner"),
    (CLAIM + "await wait(me, task)\n  task['owner'] = me\n  break", "tasks[0].owner"),
    (FIRST + "if not task['count']:\n await wait(me)\n task['owner'] = me", "tasks[0].owner"),
    (
        "free = [t for t in s['tasks'] if not t['owner']]\nawait wait(me)\nfree[0]['owner'] = me",
        "tasks[0].owner",
    ),
    (FIRST + "n = task['count']\nawait wait(me)\ntask['count'] = n + len(me)", "tasks[0].count"),
    (FIRST + "n = task['count']\nawait wait(me)\ntask['count'] = n + 1", "tasks[0].count"),
    (FIRST + "task['count'] += await wait(me)", "tasks[0].count"),
    ("row = s['rows'][0]\nrow.count += await wait(me)", "rows[0].count"),
    ("await debit(s['tasks'][0], me, 1)", "tasks[0].count"),
    ("await clerk(s['tasks'][0], me, 1)", "tasks[0].count"),
    ("for account in s['accounts'].values():\n await debit(account, me, 1)", "accounts.main.count"),
]
SAFE = [
    CLAIM + "task['owner'] = me\n  await wait(me)\n  return",
    CLAIM + "await wait(me)\n  if task['owner'] is None:\n   task['owner'] = me\n   return",
    FIRST + "await wait(me)\ntask['count'] += 1",
    FIRST + "n = await wait(me)\ntask['count'] = task.get('count') + n",
    FIRST + "task['count'] = await bumped(task, me)",
    "ts = s['tasks']\nawait wait(me)\nts[0]['count'] = max(t['count'] for t in ts) + 1",
    "row = s['rows'][0]\nawait wait(me)\nrow.count = row.following",
    "await debit(s['tasks'][len(me) - 1], me, 1)",
    "t = s['tasks'][len(me) - 1]\nif not t['owner']:\n await helper(t, me)\n t['owner'] = None",
]


@dataclasses.dataclass
class Row:
    count: int = 0

    @property
    def following(self):
        return self.count + 1


def verdicts(body, other=None, threads=False, tool=False):
    """Run agents `a` and `bb` at once. Each wait of `a` ends while `bb` is still in its own."""
    if threads:

        def wait(me, *given):
            time.sleep(0.02 if me == "a" else 0.15)
            return len(me)
    else:

        async def wait(me, *given):
            for _ in range(3 * len(me)):
                await asyncio.sleep(0)
            return len(me)

    source = HELPERS + "".join(
        f"\n@agtrace.agent\nasync def {name}(s, me):\n{textwrap.indent(code, ' ')}"
        for name, code in [("a", body), ("bb", other or body)]
    )
    source = source.replace("async ", "").replace("await ", "") if threads else source
    names = {"agtrace": agtrace, "wait": agtrace.tool(wait) if tool else wait}
    exec(compile(source, __file__, "exec"), names)
    tasks = [{"owner": None, "count": 0, "text": "new"} for _ in range(2)]
    start = {"tasks": [*tasks], "rows": [Row()], "accounts": {"main": {"count": 0}}}
    start["q"] = [{"name": name} for name in ("invoice", "refund", "reminder")]
    del tasks
    with agtrace.trace() as run:
        state = agtrace.shared(start)
        jobs = [functools.partial(names[name], state, name) for name in ("a", "bb")]
        in_threads(*jobs) if threads else asyncio.run(together(*(job() for job in jobs)))
    return [(f.kind, f.severity, f.subject) for f in agtrace.load(run.id).findings]


@pytest.mark.parametrize(("body", "key"), RACY)
def test_an_assignment_straight_after_a_wait_is_a_lost_update(body, key):
    assert verdicts(body) == verdicts(body, tool=True) == [("overwrite", "error", key)]


@pytest.mark.parametrize("tool", [False, True])
@pytest.mark.parametrize(("body", "key"), [RACY[0], RACY[5], RACY[9]])
def test_so_it_is_between_threads(body, key, tool):
    assert verdicts(body, threads=True, tool=tool) == [("overwrite", "error", key)]


@pytest.mark.parametrize("body", SAFE)
def test_code_that_may_look_again_is_clean(body):
    assert verdicts(body) == verdicts(body, tool=True) == []


def test_a_write_during_the_wait_for_another_item_is_no_error():
    edit = "for t in s['tasks']:\n old = t['text']\n await wait(me)\n t['text'] = old.lower()"
    found = verdicts("await wait(me)\ns['tasks'][1]['text'] = 'DRAFT'", edit)
    assert "error" not in [severity for _, severity, _ in found]


def test_an_assignment_after_a_signal_is_no_error():
    @agtrace.agent
    async def reviewer(state, drafted):
        task = state["tasks"][0]
        await drafted.wait()
        task["holder"] = "reviewer"

    @agtrace.agent
    async def writer(state, drafted):
        state["tasks"][0]["holder"] = "writer"
        drafted.set()

    async def main():
        state, drafted = agtrace.shared({"tasks": [{"holder": None}]}), asyncio.Event()
        await together(reviewer(state, drafted), writer(state, drafted))

    assert "error" not in [finding.severity for finding in judge(main)]


@pytest.mark.parametrize("handled", [False, True])
def test_an_assignment_that_never_ran_is_not_recorded(handled):
    async def fail():
        await asyncio.sleep(0)
        raise ConnectionError

    async def debit(task):
        count = task["count"]
        await fail()
        task["count"] = count + 1

    @agtrace.agent
    async def careful(state):
        try:
            await debit(state["tasks"][0])
        except ConnectionError:
            return

    @agtrace.agent
    async def careless(state):
        await debit(state["tasks"][0])

    @agtrace.agent
    async def other(state):
        state["tasks"][0]["count"] = 7

    async def main():
        state = agtrace.shared({"tasks": [{"count": 0}]})
        first = careful if handled else careless
        await asyncio.gather(first(state), other(state), return_exceptions=True)

    with agtrace.trace() as run:
        asyncio.run(main())
    assert [e.agent for e in agtrace.load(run.id).events if e.kind == "write"] == ["other"]


def test_looking_at_an_acts_variables_keeps_none_alive():
    alive = []

    @agtrace.agent
    def worker(state):
        task, early, late = state["tasks"][0], Row(), Row()
        alive.extend(map(weakref.ref, (early, late)))
        time.sleep(0)
        task["owner"] = "worker"
        del early
        return alive[0]()

    with agtrace.trace():
        assert worker(agtrace.shared({"tasks": [{}]})) is None
        assert alive[1]() is None


@pytest.mark.parametrize(
    ("other", "found"),
    [
        ("s['tasks'] = s['tasks'] + [me]", [("discarded-write", "error", "tasks")]),
        ("batch, s['tasks'] = s['tasks'], []\nawait wait(me)\nreturn batch", []),
        ("s['tasks'].append(me)", []),
    ],
)
def test_an_item_for_a_list_that_was_replaced_meanwhile_is_lost(other, found):
    assert verdicts("s['tasks'].append(await wait(me))", other) == found


COPIED = "s['tasks'] = s['tasks'] + [me]"
WIDENED = "s['accounts'] = {**s['accounts'], me: 1}"
KEPT_LIST = "mine = s['tasks']\nawait wait(me)\nmine.append(me)\n"
KEPT_DICT = "mine = s['accounts']\nawait wait(me)\nmine[me] = 2\n"


@pytest.mark.parametrize(
    ("body", "other", "found"),
    [
        (KEPT_LIST, COPIED, [("discarded-write", "error", "tasks")]),
        (KEPT_DICT, WIDENED, [("discarded-write", "error", "accounts")]),
        (KEPT_LIST, "s['tasks'] = s['tasks'][1:]", [("discarded-write", "error", "tasks")]),
        (KEPT_LIST + "s['tasks'] = mine", COPIED, [("overwrite", "error", "tasks")]),
        (KEPT_LIST + "s['tasks'].append(me)", COPIED, []),
        (KEPT_DICT + "s['accounts'][me] = 2", WIDENED, []),
        (KEPT_DICT + "return mine", "s['accounts'] = {'main': {}, 'next': {}}", []),
        (KEPT_LIST.replace("s['tasks']", "list(s['tasks'])"), COPIED, []),
        (KEPT_LIST, "s['tasks'].append(me)", []),
        ("mine = s['tasks']\n" + COPIED + "\nmine.append(0)", "pass", []),
        ("mine = s['accounts']\n" + WIDENED + "\nawait helper(mine, me)", "pass", []),
    ],
)
def test_an_addition_through_a_name_for_a_collection_since_copied_is_lost(body, other, found):
    assert verdicts(body, other) == found


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("job = s['q'][0]\nawait wait(me, job)\ns['q'].pop(0)", "error"),
        ("job = s['q'][-1]\nawait wait(me, job)\ndel s['q'][-1]", "error"),
        ("name = s['q'][0]['name']\nawait wait(me, name)\ns['q'].pop(0)", "error"),
        ("job = s['q'][0]\nawait wait(me, job)\ns['q'] = s['q'][1:]", "error"),
        ("job = s['q'][0]\nawait wait(me, job)\nif s['q']:\n s['q'].pop(0)", "error"),
        ("job = s['q'][0]\nawait wait(me)\ns['q'].pop(0)", "warning"),
        ("job = s['q'][0]\nawait wait(me, job)\ns['q'].append(me)\ns['q'].pop(0)", None),
        ("job = s['q'].pop(0)\nawait wait(me, job)", None),
        ("job = s['q'][0]\nawait wait(me, job)\nreturn s['q'].pop(0)", None),
        ("job = s['q'][0]\nawait wait(me, job)\nif s['q'][0] is job:\n s['q'].pop(0)", None),
        ("job = s['q'][len(me) % 2]\nawait wait(me, job)\ns['q'].remove(job)", None),
    ],
)
def test_two_that_look_at_one_item_and_then_each_remove_one_lose_the_next(body, severity):
    found = [each for each in verdicts(body, tool=True) if each[0] != "duplicate"]
    assert found == [("overwrite", severity, "q")] * bool(severity)
