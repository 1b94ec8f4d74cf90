"""A long list is not encoded again when it grows, and yet no change to an old item is missed."""

import copy
import dataclasses
import heapq
import weakref
from functools import reduce
from operator import getitem
from random import Random

import orjson
import pytest
from pydantic import BaseModel

import agtrace
from agtrace.events import Read, State, Write
from agtrace.recording import read_recording
from agtrace.tracer import lifecycle
from agtrace.tracer.state.blocks import Block
from agtrace.tracer.state.long_lists import LongList
from agtrace.values.encode import encode


@dataclasses.dataclass
class Note:
    id: int
    text: str = dataclasses.field(default="", compare=False)


class Message(BaseModel):
    text: str = ""
    tags: list[str] = []


def item(n):
    return {"n": n, "tags": ["a"]}


@pytest.fixture
def recorded(in_process, monkeypatch):
    """Return what gives the events so far, without a fold."""
    lines = []
    monkeypatch.setattr(lifecycle.Process, "append", lambda self, line: lines.append(line.decode()))
    return lambda: read_recording(lines).events


@pytest.mark.parametrize(
    ("old", "change"),
    [
        (lambda: {"done": 1}, "old['done'] = True"),
        (lambda: {"a": 1}, "old['b'] = old.pop('a')"),
        (lambda: {"a": 1, "b": 1}, "old['a'] = old.pop('a')"),
        (lambda: [[1], []], "old[1].append(old[0].pop())"),
        (lambda: {"at": [1]}, "old['at'] = (1,)"),
        (lambda: ({"a"}, 1), "old[0].add('b')"),
        (lambda: [Note(1, "draft")], "old[0] = Note(1, 'final')"),
        (lambda: Note(1), "old.text = 'final'"),
        (lambda: Message(), "old.text = ''"),
        (lambda: Message(), "old.tags.append('late')"),
        (lambda: {"raw": bytearray(b"a")}, "old['raw'][0] = 98"),
    ],
)
@pytest.mark.parametrize("at", [0, 150, 300])
def test_any_change_to_an_old_item_shows(old, change, at):
    items, long = [item(n) for n in range(300)], LongList()
    items.insert(at, old())
    before = bytes(long.look(items))
    exec(change, {"old": items[at], "Note": Note})
    items.append(item(300))
    assert bytes(long.look(items)) == encode(items) != before


def test_the_tail_stays_in_view_when_a_list_shrinks():
    items, long = [item(n) for n in range(640)], LongList()
    long.look(items)
    long.lend_tail(1)
    del items[320:]
    long.look(items, closing=True)
    items[-1]["n"] = "changed"
    assert bytes(long.look(items)) == encode(items)


def test_a_list_that_holds_itself_is_cut_and_can_still_grow():
    items, long = [item(n) for n in range(300)], LongList()
    items.append({"all": items})
    assert long.look(items) == long.look(items)
    items.append("last")
    assert orjson.loads(bytes(long.look(items)))[-1] == "last"


ACTS = [
    "s['log'].append(item(n))",
    "s['log'] += [item(n), item(n)]",
    "s['log'] = s['log'] + [item(n)]",
    "s['log'] = s['log'][1:]",
    "s['log'].insert(n, item(n))",
    "s['log'].pop()",
    "s['log'][n] = item(-n)",
    "s['log'][n]['n'] += 1",
    "s['log'][n]['tags'] += ['longer'] * n",
    "s['log'][n] |= {'n': 0}",
    "s['log'][n : n + 2] = [item(n)]",
    "s['log'][n : n + 1] = iter([item(n)] * 70)",
    "s['log'][n], s['log'][n + 1] = s['log'][n + 1], s['log'][n]",
    "s['log'][n], s['log'][n // 3] = item(1), item(2)",
    "kept.append(item(n)); s['log'][n] = kept[-1]",
    "row = s['log'][n]; pause(); row['n'] = -1; s['log'].append(item(n))",
    "s['log'][-1]['tags'].append(n)",
    "s['log'][n : n + 2][1]['n'] = 0",
    "s.get('log')[n]['n'] += 1",
    "len(s['log']) and s['log'] and pause()",
    "kept.append(s['log'][n])",
    "kept.append(s['log'][n]['tags'])",
    "kept.extend(s['log'][-3:])",
    "kept.append(s['log'])",
    "kept.append(item(n)); s['log'] += kept[-1:]",
    "kept.clear()",
    "kept and mark(kept[n % len(kept)], n); len(s['log'])",
    "kept and mark(kept.pop(), n); len(s['log'])",
    "log = s['log']; pause(); log.append(item(n)); pause(); log[-70]['n'] += 1",
    "log = s['log']; pause(); log[n]['n'] += 1",
    "log = s['log']; pause(); (lambda: mark(log, n))()",
    "log = s['log']; pause(); mark(locals()['log'], n)",
    "len = lambda log: mark(log, n); len(s['log'])",
    "mark(s['log'] or [], n)",
    "mark(next(iter(s.values())), n)",
    "mark({**s}['log'], n)",
]


def mark(part, n):
    if isinstance(part, list) and len(part) > 100:
        part = part[n]
    (part["tags"] if isinstance(part, dict) else part).append(n)


def compiled(source):
    names = {"heapq": heapq, "item": item, "mark": mark, "pause": agtrace.tool(lambda: None)}
    exec(compile(f"def act(s, n):\n {source}", __file__, "exec"), names)
    return names


def states_along(events):
    """Yield each event, with the list as the log alone has it by then."""
    state = None
    for event in events:
        if isinstance(event, State) and event.state == "state":
            state = copy.deepcopy(event.value)
        elif isinstance(event, Write) and event.state == "state":
            parent = state
            for part in event.path[:-1]:
                parent = parent[part]
            if isinstance(parent, list) and event.path[-1] == len(parent):
                parent.append(None)
            parent[event.path[-1]] = orjson.loads(orjson.dumps(event.value))
        yield event, state and state["log"]


@pytest.mark.parametrize("seed", range(12))
def test_after_every_act_the_log_has_the_list_as_it_is(recorded, monkeypatch, seed):
    monkeypatch.setattr("agtrace.tracer.state.long_lists._CHECKED_EACH_TIME", 0)
    chance, kept, truths = Random(seed), [], []
    with agtrace.trace():
        state = agtrace.shared({"log": [item(n) for n in range(300)]})
        for source in chance.choices(ACTS, k=60):
            names = compiled(source)
            names["kept"] = kept
            agtrace.agent(names["act"], name=source)(state, chance.randrange(200))
            truths.append((source, orjson.dumps(dict.get(state, "log"))))
    returns = 0
    for event, log in states_along(recorded()):
        assert event.kind != "gap"
        if isinstance(event, Read) and event.path[:1] == ("log",):
            assert event.value == reduce(getitem, event.path[1:], log)
        elif event.kind == "return" and event.call is None:
            assert (event.agent, orjson.dumps(log)) == truths[returns]
            returns += 1
    assert returns == len(truths)


@pytest.mark.parametrize(
    "source",
    [
        "s['log'] += [item(n)]",
        "s['log'].append(item(len(s['log'])))",
        "s['log'].append(item(s['log'][n]['n']))",
        "s['log'][n * 700] = item(-1)",
        "s['log'][n * 700]['n'] += 1",
        "s['log'].extend([item(n)] if s['log'] else [])",
        "s['log'].append(item(len(s.get('log', []))))",
        "log = s['log']; log.append(item(len(log))); pause(); log[-1]['n'], log[-5:]",
    ],
)
def test_the_old_items_are_not_looked_at_while_nobody_can_reach_them(recorded, monkeypatch, source):
    act, checked, matches = agtrace.agent(compiled(source)["act"]), [], Block.matches
    with agtrace.trace():
        state = agtrace.shared({"log": [item(n) for n in range(5000)]})
        act(state, 0)
        act(state, 1)
        monkeypatch.setattr(Block, "matches", lambda *a: checked.extend(a[1]) or matches(*a))
        for n in range(5):
            act(state, n)
    assert len(checked) < 5000


def test_agents_that_work_on_different_rows_touch_only_those(recorded):
    with agtrace.trace():
        state = agtrace.shared({"log": [item(n) for n in range(1000)]})
        agtrace.agent(compiled("row = s['log'][n]; row['n'] = 'done'")["act"])(state, 700)
        agtrace.agent(compiled("s['log'][n] = None")["act"])(state, 3)
    assert [(e.kind, e.key, e.value) for e in recorded() if isinstance(e, Read | Write)] == [
        ("read", "log[700]", item(700)),
        ("write", "log[700].n", "done"),
        ("write", "log[3]", None),
    ]


@pytest.mark.parametrize("rows", [120, 500])
@pytest.mark.parametrize(("second", "kinds"), [(7, ["overwrite"]), (8, [])])
def test_a_race_on_a_table_is_a_fault_only_on_one_row(project, rows, second, kinds):
    project.run(f"""
        import asyncio, agtrace

        @agtrace.tool
        def stamp(state, n):
            state["rows"][n + 100]["stamped"] = {{"by": n}}

        @agtrace.agent
        async def count(state, n):
            seen = state["rows"][n]["count"]
            await asyncio.sleep(0.01)
            state["rows"][n]["count"] = seen + n
            stamp(state, n)

        async def main():
            state = agtrace.shared({{"rows": [{{"count": 0}} for _ in range({rows})]}})
            await asyncio.gather(count(state, 7), count(state, {second}))
            assert state["rows"][107]["stamped"]

        asyncio.run(main())
    """)
    assert [finding["kind"] for finding in project.findings()] == kinds
    project.assert_replays()


WHOLE_ACTS = [
    "s.append([n, []])",
    "s.append([n, []]); pause(); s.extend([[n, []]])",
    "kept.append([n, []]); s.append(kept[-1])",
    "kept.append([n, []]); s.insert(n, kept[-1])",
    "kept.append(s[n])",
    "kept.append(s[n][1])",
    "kept and kept.pop().append(n)",
    "s[n][1].append(n)",
    "([] + s)[n][1].append(n)",
    "sorted(s)[n][1].append(n)",
    "heapq.heapify(s)",
    "heapq.heappush(s, [n, []])",
    "heapq.heapreplace(s, [n, []])",
    "list.reverse(s)",
    "pause()",
]


@pytest.mark.parametrize("seed", range(8))
def test_the_log_keeps_up_with_a_list_that_is_the_whole_state(recorded, monkeypatch, seed):
    monkeypatch.setattr("agtrace.tracer.state.long_lists._CHECKED_EACH_TIME", 0)
    chance, kept, truths = Random(seed), [], []
    with agtrace.trace():
        state = agtrace.shared([[chance.randrange(200), []] for _ in range(300)])
        for source in chance.choices(WHOLE_ACTS, k=60):
            names = compiled(source)
            names["kept"] = kept
            agtrace.agent(names["act"], name=source)(state, chance.randrange(200))
            truths.append((source, encode(state)))
    logged, holder = [], [None]
    for event in recorded():
        if isinstance(event, State | Write):
            *path, last = 0, *getattr(event, "path", ())
            parent = reduce(getitem, path, holder)
            parent[last : last + 1] = [orjson.loads(orjson.dumps(event.value))]
        elif event.kind == "return" and event.call is None:
            logged.append((event.agent, orjson.dumps(holder[0])))
    assert logged == truths


def test_appending_to_a_whole_state_looks_into_no_old_item(recorded, monkeypatch):
    act, checked, matches = agtrace.agent(compiled("s.append(item(n))")["act"]), [], Block.matches
    with agtrace.trace():
        state = agtrace.shared([item(n) for n in range(5000)])
        act(state, 0)
        monkeypatch.setattr(Block, "matches", lambda *a: checked.extend(a[1]) or matches(*a))
        for n in range(5):
            act(state, n)
    assert 0 < len(checked) < 5000


def test_an_item_that_stands_at_two_indexes_changes_at_both(recorded):
    with agtrace.trace():
        state = agtrace.shared({"log": [item(n) for n in range(320)]})
        for source in ("len(s['log'])", "s['log'] *= 2", "s['log'][320]['n'] = 'changed'"):
            agtrace.agent(compiled(source)["act"])(state, 0)
    assert [e.key for e in recorded() if isinstance(e, Write)] == ["log", "log[320].n", "log[0].n"]


def test_a_change_that_comes_in_by_a_back_door_is_found_in_time(recorded):
    with agtrace.trace():
        state = agtrace.shared({"log": [Note(n) for n in range(300)]})
        first = weakref.ref(state["log"][0])
        count = agtrace.agent(lambda state: len(state["log"]))
        count(state)
        first().text = "late"
        for _ in range(100):
            count(state)
    assert [(e.key, e.value) for e in recorded() if isinstance(e, Write)] == [
        ("log[0].text", "late")
    ]
