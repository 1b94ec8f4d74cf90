"""Rules about events that only an adapter or an import gives, written out as events."""

import pytest

from agtrace.audit.audit import audit
from agtrace.events import Agent, Gap, Model, Read, Return, State, Tool, Write
from support.judged import CONTEXT_KINDS, recording_of


def audited(*events):
    for seq, event in enumerate(events, 1):
        event.seq = seq
    return audit(recording_of(list(events)))


def verdicts(*events):
    found = audited(*events).findings
    return [(each.severity, each.kind) for each in found if each.kind not in CONTEXT_KINDS]


def by(agent, act, strand="0"):
    return {"agent": agent, "act": act, "strand": strand}


def price(value):
    return {"state": "state", "key": "price", "path": ("price",), "value": value}


def chat(*texts):
    return [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)
    ]


@pytest.mark.parametrize(("version", "value"), [(1, 79), (3, 64)])
def test_a_snapshot_must_not_hide_a_finished_write(version, value):
    found = verdicts(
        State(state="state", value={"price": 79}),
        Agent(**by("pricer", 2)),
        Write(**by("pricer", 2), **price(64), replaces=1),
        Agent(**by("copywriter", 4)),
        Read(**by("copywriter", 4), **price(value), version=version, snapshot=True),
    )
    assert found == [("error", "stale-read")] * (value == 79)


@pytest.mark.parametrize("sent", ["79.99", "64.99", "79.99, now 64.99"])
def test_a_prompt_from_before_the_acts_own_change_is_a_warning(sent):
    found = verdicts(
        State(state="state", value={"price": 79.99}),
        Agent(**by("seller", 2)),
        Read(**by("seller", 2), **price(79.99), version=1),
        Write(**by("seller", 2), **price(64.99), replaces=1),
        Model(**by("seller", 2), name="model", messages=chat(f"Advertise it at {sent}")),
    )
    assert found == [("warning", "stale-read")] * (sent == "79.99")


ASKED, TOLD = "Where is my blender, please?", "It left the depot on Monday."


@pytest.mark.parametrize(
    ("requests", "repeats"),
    [
        ([(ASKED, TOLD, ASKED, TOLD, "Thanks")], True),
        ([(ASKED,), (ASKED, TOLD, ASKED, TOLD, "Thanks")], True),
        ([(f"So far: {ASKED} {TOLD}", ASKED, TOLD)], True),
        ([(ASKED, TOLD, ASKED, "On Tuesday, then.", "Thanks")], False),
        ([(ASKED, TOLD, f"You said {TOLD} to {ASKED}")], False),
        ([(ASKED,), (ASKED, TOLD, ASKED), (ASKED, TOLD, ASKED, TOLD, ASKED)], False),
    ],
)
def test_a_model_request_must_not_hold_a_run_of_messages_twice(requests, repeats):
    calls = [Model(**by("clerk", 1), name="model", messages=chat(*texts)) for texts in requests]
    assert verdicts(Agent(**by("clerk", 1)), *calls) == [("warning", "duplicate")] * repeats


@pytest.mark.parametrize("arguments", [None, {"order": 7}])
def test_calls_whose_arguments_were_not_recorded_are_not_taken_to_be_equal(arguments):
    call = {"name": "find", "arguments": arguments, "outcome": "ok"}
    found = verdicts(
        Agent(**by("a", 1)), Tool(**by("a", 1), **call),
        Agent(**by("b", 3)), Tool(**by("b", 3), **call),
    )  # fmt: skip
    assert found == [("warning", "duplicate")] * bool(arguments)


def test_a_gap_and_missing_events_are_in_the_coverage():
    events = [
        Agent(**by("a", 1), seq=1),
        Gap(**by("a", 1), seq=2, reason="the disk was full"),
        Return(**by("a", 1), seq=6, of=1),
    ]
    coverage = " ".join(audit(recording_of(events)).coverage)
    assert "3 of its events are missing" in coverage
    assert "the disk was full" in coverage
