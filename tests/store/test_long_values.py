"""Large and growing values come back from the store as they went in, at a linear cost."""

import copy
import random

import agtrace
from agtrace.events import FORMAT, Closed, Draw, Opened
from agtrace.store import Store, fold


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
