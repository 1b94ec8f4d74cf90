"""Large and growing values come back from the store as they went in, at a linear cost."""

import copy
import random
import tracemalloc

import msgspec
import pytest

import agtrace
from agtrace.audit.deliveries import routes, through_state
from agtrace.events import FORMAT, Closed, Draw, Opened
from agtrace.store import Store, fold
from agtrace.store.export import export_lines
from agtrace.store.references import skim_run
from agtrace.store.upkeep import verify
from agtrace.summary import summarise


def stored(store, values):
    run = "a" * 12
    events = [Draw(run=run, seq=seq, name="x", value=v) for seq, v in enumerate(values, 1)]
    opened = Opened(run=run, format=FORMAT, name="run", time=1)
    store.add([[opened, *events, Closed(run=run, time=2, status="ok")]])
    return [event.value for event in store.recording(run).events]


def test_imported_lists_that_grow_branch_and_shrink_keep_their_items(tmp_path):
    chance, items, values = random.Random(3), [], []
    for step in range(300):
        kept = len(items) if chance.random() < 0.8 else chance.randint(0, len(items))
        new = [chance.choice([1, True, 1.0, {"text": f"{step} " * 90}]) for _ in range(6)]
        items = items[:kept] + new[: chance.randint(0, 6)]
        values.append(chance.choice([items, {"messages": items}]))
    assert repr(stored(Store(tmp_path), values)) == repr(copy.deepcopy(values))


def test_a_secret_late_in_an_imported_conversation_is_masked(tmp_path):
    key = "sk-proj-" + "Ab3dE6gH" * 6
    messages = [{"content": f"{turn} " * 200 + key * (turn == 40)} for turn in range(50)]
    values = stored(Store(tmp_path), [messages[:turn] for turn in range(1, 51)])
    assert list(map(len, values)) == list(range(1, 51))
    assert key not in repr(values)


def test_each_of_many_listed_runs_has_its_own_large_result(tmp_path, monkeypatch):
    monkeypatch.setenv("AGTRACE_DIR", str(tmp_path))
    job = agtrace.trace(agtrace.agent(lambda n: [f"{n} {line} " * 100 for line in range(30)]))
    results = [job(number) for number in range(20)]
    assert [run.closed.result for run in reversed(Store().runs())] == results
    assert sorted(row[0] for row in Store().query("SELECT result FROM calls")[1]) == sorted(results)


def test_a_fold_in_many_batches_through_arrow_keeps_every_event(project, monkeypatch):
    project.run("""
        import agtrace
        with agtrace.trace():
            for number in range(3000):
                agtrace.claim("größe", number)
    """)
    monkeypatch.setattr(fold, "_BATCH_BYTES", 50_000)
    monkeypatch.setattr(fold, "_WORTH_ARROW", 1)
    events = Store(project.path / ".agtrace").recording("last").events
    assert [(event.subject, event.value) for event in events] == [("größe", n) for n in range(3000)]


def test_showing_exporting_and_verifying_never_hold_each_version_of_a_text(tmp_path):
    versions = ["".join(f"{n} " * 1000 for n in range(100, turn)) for turn in range(101, 250)]
    store = Store(tmp_path)
    assert stored(store, versions) == versions
    tracemalloc.start()
    skimmed = skim_run(store, "last").events
    assert (list(verify(store)), export_lines(store, "last")) == (
        [],
        store.lines(store.find("last")),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(map(len, versions)) / 4
    assert list(map(summarise, skimmed)) == list(map(summarise, store.recording("last").events))
    assert len({event.value for event in skimmed}) == len(versions)


@pytest.mark.usefixtures("in_process")
def test_a_route_weighs_a_list_that_grows_and_shrinks_as_its_json():
    def add(state, turn):
        kept = state["notes"]["items"][: -2 if turn % 9 == 8 else None]
        state["notes"] = {"items": [*kept, {"é": [], "text": f"{turn}\n" * 300}], "more": {}}

    with agtrace.trace() as run:
        state = agtrace.shared({"notes": {"items": []}})
        for turn in range(60):
            agtrace.agent(name="ab"[turn % 2])(add)(state, turn)
    found = routes(through_state(agtrace.load(run).recording))
    assert len(found) == 2
    for route in found:
        values = [value for each in route.deliveries for value in each.contents.values()]
        assert route.size == sum(len(msgspec.json.encode(value)) for value in values)
