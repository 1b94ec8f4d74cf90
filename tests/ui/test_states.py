"""The state at a step is what the program really held then."""

import copy
import random

import agtrace
from agtrace.audit.states import ABSENT, Key, States


def held(states, step):
    versions = {key.name: states.version(key, step) for key in states.keys_at(step)}
    return {name: found.value for name, found in versions.items() if found.value is not ABSENT}


def test_every_step_matches_the_programs_own_state(in_process):
    chance = random.Random(7)
    changes = [
        lambda s, n: s.update({f"k{n % 4}": n}),
        lambda s, n: s.pop(f"k{n % 4}", None),
        lambda s, n: s["log"].append({"n": n}),
        lambda s, n: s["log"].pop(0),
        lambda s, n: s["plan"].update({f"p{n % 3}": {"owner": n}}),
        lambda s, n: s["plan"].pop(f"p{n % 3}", None),
        lambda s, n: s["plan"]["steps"][n % 2].update(done=n),
    ]
    expected = []
    with agtrace.trace() as run:
        state = agtrace.shared({"log": list(range(300)), "plan": {"steps": [{}, {}]}})
        for number in range(150):
            agtrace.agent(name="worker")(chance.choice(changes))(state, number)
            agtrace.decide("checkpoint")
            expected.append(copy.deepcopy(state))

    recording = agtrace.load(run).recording
    untouched = copy.deepcopy(recording.events)
    states, step, found = States(recording), -1, []
    for event in recording.events:
        step += event.kind in ("state", "write")
        if event.kind == "decide":
            found.append(held(states, step))
    assert found == expected
    assert recording.events == untouched


def test_a_state_that_is_a_list_is_one_key_with_its_author(in_process):
    with agtrace.trace() as run:
        agtrace.agent(name="scout")(lambda notes: notes.append("b"))(agtrace.shared(["a"], "notes"))
    states = States(agtrace.load(run).recording)
    first, last = (states.version(Key("notes", None), step) for step in (0, 1))
    assert (first.value, last.value, last.change.agent) == (["a"], ["a", "b"], "scout")
