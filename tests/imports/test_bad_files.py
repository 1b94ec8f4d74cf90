"""Files from strangers get one message, and leave the store as it was."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imports import samples
from imports.mutations import WRONG, lines_of, places, replaced, use

from agtrace.errors import AgtraceError
from agtrace.store import documents
from agtrace.store.expansion import require_bounded
from agtrace.store.importing import translated_runs
from agtrace.store.vetting import vetted_lines

CHAT = json.dumps([{"name": "a", "content": "Fine."}])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (CHAT[:-5].encode(), "not JSON at line 1, column 27"),
        (CHAT.encode() + b"\nnot JSON", "not JSON at line 2"),
        (CHAT.encode("utf-16"), "Save the file as UTF-8"),
        (b"[" * 151 + b"]" * 151, "nested more than 150 levels"),
        (b'{"a":' * 1_000_000, "nested more than 150 levels"),
        (b"[" + b"[]," * 2_500_000, "more than 5,000,000 values"),
        (b"9" * 5000, "thousands of digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_a_message_that_names_it(imported, content, message):
    with pytest.raises(AgtraceError, match=f"sample.json: .*{message}"):
        imported(content)


def test_a_huge_file_is_refused_and_the_others_with_it(project):
    with (project.path / "huge.json").open("wb") as huge:
        huge.truncate(documents.LARGEST_FILE + 1)
    refused = project.agtrace("import", project.write(CHAT, "chat.json"), "huge.json", status=2)
    assert refused.stderr == "agtrace: Cannot import huge.json: it is larger than 256 MB.\n"
    assert not (project.path / ".agtrace").exists()


def test_the_deepest_file_allowed_can_be_stored_and_read(imported, records, store):
    value = "long " * 2000
    for _ in range(documents.DEEPEST - 1):
        value = [value]
    next(record for record in records if record["kind"] == "claim")["value"] = value
    (run,) = imported(*records)
    assert any(getattr(e, "value", None) == value for e in use(store.lines(run.info)).events)


def pieces(run, value_after):
    names = [{"$type": "piece", "value": str(number)} for number in range(2000)]
    values = ["x", *map(value_after, names)]
    return [{"kind": "piece", "run": run, "id": str(n), "value": v} for n, v in enumerate(values)]


@pytest.mark.parametrize(
    ("value_after", "message"),
    [
        (lambda piece: [piece, piece], "MB to put together"),
        (lambda piece: {"$type": "runs", "value": [piece, piece]}, "MB to put together"),
        (lambda piece: [piece], "nested more than"),
        (lambda piece: piece, "only a name for another"),
        (lambda piece: [piece | {"value": "1"}], "is missing"),
    ],
    ids=["doubling", "joining", "nesting", "naming", "circular"],
)
def test_pieces_cannot_blow_up_a_small_file(records, value_after, message):
    with pytest.raises(AgtraceError, match=message):
        vetted_lines([*pieces(records[0]["run"], value_after), *records])


def quoting(run, text, times, addition):
    """Return a text that grows by `addition` so many times, with a line that quotes each state."""
    grown = [{"kind": "piece", "run": run, "id": "0", "value": text}]
    for number in range(1, times):
        piece = {"id": str(number), "base": str(number - 1), "value": addition}
        quote = {"id": f"quote {number}", "value": [{"$type": "piece", "value": str(number)}]}
        grown += [grown[0] | piece, grown[0] | quote]
    return [json.dumps(record) for record in grown]


def test_a_text_cannot_be_copied_until_the_memory_is_full():
    with pytest.raises(AgtraceError, match="MB to put together"):
        require_bounded(quoting("run", "x" * 10**6, 10_000, "y"))


def test_a_conversation_may_be_quoted_by_any_number_of_requests():
    turns = quoting("run", ["x"], 5000, [{"role": "user", "content": "x" * 1000}])
    assert require_bounded(turns) is None  # 12 GB, were each request a copy


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("opened", {"format": 99, "name": []}, "Upgrade agtrace"),
        ("opened", {"time": 1e18}, "no time"),
        ("claim", {"run": "0123456789ab"}, "not part of the run"),
        ("claim", {"seq": 1}, "cannot have the number 1"),
        ("claim", {"subject": 7}, "Expected `str`"),
        ("claim", {"after": [10**6]}, "`after` of event"),
        ("agent", {"parent": 2}, "`parent` of event"),
        ("agent", {"end": 1, "arguments": "x"}, "`arguments` of event"),
        ("closed", {"kind": "turn"}, "cut short"),
    ],
)
def test_an_export_that_agtrace_could_not_have_written_is_refused(records, kind, change, message):
    next(record for record in records if record["kind"] == kind).update(change)
    with pytest.raises(AgtraceError, match=message):
        vetted_lines(records)


def test_an_export_that_lost_events_is_read_and_says_so(records):
    for index, record in enumerate(records):
        if "seq" in record and record["seq"] < max(r.get("seq", 0) for r in records):
            assert use(vetted_lines(records[:index] + records[index + 1 :])).lost == 1


def mutated(data, tree):
    place = data.draw(st.sampled_from(list(places(tree))))
    return replaced(tree, place, data.draw(st.sampled_from(WRONG)))


@settings(max_examples=300)
@given(data=st.data())
def test_an_export_with_a_wrong_value_is_refused_or_usable(team, data):
    records = list(map(json.loads, (team.path / "run.jsonl").read_text().splitlines()))
    try:
        lines = vetted_lines(mutated(data, records))
    except AgtraceError:
        return
    assert use(lines).events


@settings(max_examples=400)
@given(st.data(), st.sampled_from(list(samples.ALL)))
def test_a_transcript_or_trace_with_a_wrong_value_is_refused_or_usable(data, name):
    try:
        runs = translated_runs([mutated(data, samples.ALL[name])], name)
    except AgtraceError:
        return
    for run in runs:
        assert use(vetted_lines(list(map(json.loads, lines_of(run))))).events
