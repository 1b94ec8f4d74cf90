"""Any sequence of operations gives the same on shared state as on the plain object."""

import copy
import json

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import agtrace
from agtrace.events import State, Write
from agtrace.recording import read_recording
from agtrace.tracer import lifecycle

ANY_KEY = orjson.OPT_NON_STR_KEYS
keys = st.sampled_from("abc")
values = st.recursive(
    st.integers(0, 3) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)
OPERATIONS = [
    compile(source, __file__, "exec")
    for source in (
        "s[k] = v", "out = s[k]", "out = s.get(k, v)", "del s[k]", "out = s.pop(k, v)",
        "out = s.setdefault(k, v)", "s.update({k: v})", "out = s.popitem()", "s.clear()",
        "s |= {k: v}", "out = s | {k: v}", "out = list(s.items())", "out = k in s, len(s)",
        "s[k][j] = v", "out = s[k][j]", "del s[k][j]", "s[k][j][k] = v", "s[k].append(v)",
        "s[k].extend([v])", "s[k] += [v]", "out = s[k].pop()", "s[k].clear()", "s[k][0] = v",
        "s[k].update({j: v})", "s[k][j].append(v)", "s.setdefault(k, []).append(v)",
        "s.setdefault(k, {})[j] = v", "held = s[k]", "held[j] = v", "held.append(v)",
        "s[k] = held = v", "s[j] = s.pop(k)", "for x in s.values(): x.clear()",
        "s.get(k)[j] = v", "out = {**s}; out[k].append(v)", "out = repr(s), s == {k: v}",
        "out = s[k][i]", "out = s[k][i][j]", "s[k][i][j] = v", "s[k][i][j] += 1", "s[k][i] += [v]",
        "s[k][i].append(v)", "out = s[k][i].get(j)", "del s[k][i][j]", "s[k][i][j][k] = v",
        "held = s[k][i]", "s[k][i][j] = held = v", "out = s[k][i:]", "s[k] = [{j: 0}, [v], {j: v}]",
        "s[k] = [{j: 0}] * 2", "out = s[k][i].nothing", "out = s[k][i][0]",
        "s[k][-1][j] = v", "s[k][i].update({j: v}, a=1)", "out = s[k][-1].get(j, v)",
        "out = s[k][i].pop(j)", "s[k][i].setdefault(j, []).append(v)",
        "out = s[k] + []; s[k][:] = [v, j]",
    )
]  # fmt: skip
ON_A_LIST = [
    compile(source, __file__, "exec")
    for source in (
        "out = s[i]", "s[i] = v", "s[i] += 1", "s[i] += [v]", "del s[i]", "out = s[i][j]",
        "s[i][j] = v", "s[i].append(v)", "s[i].update({j: v})", "held = s[i]",
        "s[i] = held = v", "held[j] = v", "held.append(v)", "s.append(v)", "out = s.pop()",
        "s[:] = [v, j]", "s[i:] = [v]", "out = s[i:]", "s[0], s[-1] = s[-1], s[0]", "s.reverse()",
        "s.insert(i, v)", "out = s[j]", "for x in s: x.clear()", "s[:] = [held := v]",
    )
]  # fmt: skip


def steps(operations):
    return st.lists(st.tuples(st.sampled_from(operations), keys, keys, values), max_size=12)


def apply(names, code, k, j, v):
    names |= {"k": k, "j": j, "i": "abc".index(k) - (j == "c"), "v": copy.deepcopy(v), "out": None}
    try:
        exec(code, names)
    except Exception as error:
        return type(error)
    return copy.deepcopy(names["out"])


def rebuild(events):
    """Return the state that the log alone leads to."""
    state = None
    for event in events:
        if isinstance(event, State) or (isinstance(event, Write) and not event.path):
            state = copy.deepcopy(event.value)
        elif isinstance(event, Write):
            parent = state
            for part in event.path[:-1]:
                parent = parent[str(part) if type(parent) is dict else part]
            key = str(event.path[-1]) if type(parent) is dict else event.path[-1]
            if event.deleted:
                del parent[key]
            else:
                parent[key] = copy.deepcopy(event.value)
    return state


@pytest.mark.usefixtures("in_process")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=900)
@given(
    st.tuples(st.dictionaries(keys, values), steps(OPERATIONS))
    | st.tuples(st.lists(values, max_size=3), steps(ON_A_LIST))
)
def test_shared_state_equals_the_plain_object_and_the_log_rebuilds_it(case):
    start, operations = case

    @agtrace.agent
    def operate(state):
        plain, watched = {"s": copy.deepcopy(start)}, {"s": state}
        for operation in operations:
            assert apply(watched, *operation) == apply(plain, *operation)
        return plain["s"]

    lines = []
    with pytest.MonkeyPatch.context() as patch:  # folding each example would take too long
        patch.setattr(lifecycle.Process, "append", lambda self, line: lines.append(line.decode()))
        with agtrace.trace():
            state = agtrace.shared(json.loads(json.dumps(start)))
            expected = operate(state)
    assert orjson.dumps(state, option=ANY_KEY) == orjson.dumps(expected, option=ANY_KEY)
    events = read_recording(lines).events
    assert "gap" not in [event.kind for event in events]
    assert rebuild(events) == json.loads(json.dumps(expected))
