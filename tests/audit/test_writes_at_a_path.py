"""The audit and the viewer rebuild one and the same state from a run's writes."""

import copy

import pytest

from agtrace.audit.states import CurrentStates, Key, States
from agtrace.events import State, Write, spell
from support.judged import recording_of

DELETE = object()


def changes(start, *writes):
    events = [State(seq=1, state="state", value={"key": start})]
    for seq, (*path, value) in enumerate(writes, 2):
        path, deleted = ("key", *path), value is DELETE
        about = {"seq": seq, "state": "state", "key": spell(path), "path": path}
        events.append(Write(**about, value=None if deleted else value, deleted=deleted))
    return events


CASES = {
    "a number key is spelled as text": ({"1": "a"}, [(1, "b"), (2, "c")], {"1": "b", "2": "c"}),
    "a number key is deleted": ({"1": "a", "2": "b"}, [(1, DELETE)], {"2": "b"}),
    "the end of a list is an append": (["a"], [(1, "b"), (2, "c")], ["a", "b", "c"]),
    "an index counts from the end": (["a", "b"], [(-1, "c")], ["a", "c"]),
    "past the end keeps its index": (["a"], [(5, "b"), (5, "c")], {"0": "a", "5": "c"}),
    "a delete closes the gap": (["a", "b", "c"], [(0, DELETE), (1, "d")], ["b", "d"]),
    "deleting what is not there does nothing": (["a"], [(3, DELETE), (0, "x", DELETE)], ["a"]),
    "what lay between is made": (None, [("plan", "owner", "b")], {"plan": {"owner": "b"}}),
    "a written value is written into": ({}, [("a", [{}]), ("a", 0, "b", 1)], {"a": [{"b": 1}]}),
}


@pytest.mark.parametrize(("start", "writes", "expected"), CASES.values(), ids=CASES)
def test_a_write_leaves_what_the_program_would_hold(start, writes, expected):
    events = changes(start, *writes)
    untouched, current = copy.deepcopy(events), CurrentStates()
    for event in events:
        current.apply(event)
    assert current.value("state") == {"key": expected}
    assert States(recording_of(events)).version(Key("state", "key"), len(writes)).value == expected
    assert events == untouched


@pytest.mark.parametrize("path", [(), ("key",), ("key", "log")])
def test_a_value_that_was_handed_out_never_changes(path):
    current, seen = CurrentStates(), []
    for event in changes({"log": []}, *(("log", at, at) for at in range(4))):
        current.apply(event)
        value = current.value("state", path)
        seen.append((value, copy.deepcopy(value)))
    assert all(value == then for value, then in seen)
    assert current.value("state") == {"key": {"log": [0, 1, 2, 3]}}
