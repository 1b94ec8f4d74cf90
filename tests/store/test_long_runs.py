"""A long run streams from the log, and is the same as if it had been read at once."""

import pickle

import pytest

from agtrace.audit.check import check
from agtrace.audit.settings import Settings
from agtrace.recording import read_recording, reading
from agtrace.store import Store, store

PROGRAM = """
    import agtrace

    def write(state, number):
        state["notes"] = [f"Note {number}", {"flag": True, "one": 1, "real": 1.0}, "long " * 2000]

    for turns in (2, 400, 3):
        with agtrace.trace(f"{turns} turns"):
            state = agtrace.shared({})
            for number in range(turns):
                agtrace.agent(name="ab"[number % 2])(write)(state, number)
"""


@pytest.fixture
def log(project):
    project.run(PROGRAM)
    return Store(project.path / ".agtrace")


def test_a_streamed_run_that_holds_what_recurs_once_has_the_same_events(log, monkeypatch):
    runs = log.runs()
    monkeypatch.setattr(reading, "_BATCH", 10**9)
    whole = [read_recording(log.lines(run)).events for run in runs]
    monkeypatch.setattr(reading, "_BATCH", 100)
    monkeypatch.setattr(store, "EVENTS_AT_ONCE", 500)
    streamed = [recording.events for recording in log.recordings(runs)]
    assert repr(streamed) == repr(whole)
    assert len({id(event.location) for event in streamed[1]}) < 50


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_streamed_run_has_the_same_findings_here_and_in_a_worker(log, monkeypatch, jobs):
    whole = list(check(log, Settings(), jobs=1))
    monkeypatch.setattr(store, "EVENTS_AT_ONCE", 500)
    assert list(check(log, Settings(), jobs=jobs)) == whole
    assert [verdict.findings[0].times for verdict in whole] == [2, 399, 1]


def test_a_parcel_for_another_machine_carries_a_streamed_run_along(log, monkeypatch):
    monkeypatch.setattr(store, "EVENTS_AT_ONCE", 500)
    sent = pickle.dumps(list(log.consignment(None, latest=False).parcels))
    sizes = [run.events for run in log.runs()]
    log.folder.database.unlink()
    runs = [run for parcel in pickle.loads(sent) for run in parcel.open()]
    assert [len(read_recording(run.lines).events) for run in runs] == sizes
