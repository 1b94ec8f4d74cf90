"""The rules stay quiet on real transcripts: Who&When, by Ming Yin and others (MIT)."""

import json
from pathlib import Path

import pytest

from agtrace.audit.audit import audit
from agtrace.store import Store
from agtrace.store.importing import import_files
from agtrace.store.references import open_run

TRANSCRIPTS = Path(__file__).parents[4] / "shared" / "data" / "transcripts"


def findings_by_name(folder, files):
    store = Store(folder / "store")
    runs = import_files(store, files)
    return {run.name: audit(open_run(store, run.id)).findings for run in runs}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    if not TRANSCRIPTS.is_dir():
        pytest.skip("the real transcripts are not at ../shared/data")
    return findings_by_name(tmp_path_factory.mktemp("real"), sorted(TRANSCRIPTS.glob("*.json")))


def test_real_transcripts_have_few_errors_and_few_findings(real):
    failing = [name for name, found in real.items() if any(f.severity == "error" for f in found)]
    assert len(failing) <= 0.07 * len(real)
    assert sum(map(len, real.values())) <= len(real) / 2


@pytest.mark.parametrize(("number", "loops"), [(9, 1), (13, 1), (41, 1), (17, 0)])
def test_runs_that_are_stuck_get_a_loop_and_one_that_works_down_a_list_does_not(
    real, number, loops
):
    assert [finding.kind for finding in real[f"magentic-{number}"]].count("loop") == loops


def kinds_in(folder, *messages):
    file = folder / "chat.json"
    file.write_text(json.dumps([{"role": role, "content": text} for role, text in messages]))
    return [finding.kind for finding in findings_by_name(folder, [file])["chat"]]


def test_every_agent_of_a_transcript_knows_every_earlier_message(tmp_path):
    chat = [("user", "Refund order ORD-48213."), ("triage", "A refund is due. " + "word " * 9000)]
    assert kinds_in(tmp_path, *chat, ("refunds", "What is your order number?")) == []


def test_thoughts_are_no_loop(tmp_path):
    thought = "I should look at the next page of the results"
    assert kinds_in(tmp_path, *[("Planner (thought)", thought)] * 4) == []
    assert kinds_in(tmp_path, *[("Planner", thought)] * 4) == ["loop"]


def test_a_later_speaker_can_settle_a_conflict(tmp_path):
    chat = [("scout", "Acme has 500 employees."), ("editor", "Acme has 800 employees.")]
    assert kinds_in(tmp_path, *chat) == ["unresolved-conflict"]
    assert kinds_in(tmp_path, *chat, ("chief", "Print 800.")) == []
