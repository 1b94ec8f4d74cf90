"""`loop` and `bloat`."""

import pytest

import agtrace
from support.talk import agent, brief, found

ADVICE = "Please add a source for the figure in the second paragraph and shorten the opening lines"
WORDS = ["amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heath", "inlet", "jetty"]


def phrase(number):
    return " ".join(f"{WORDS[number // 10 % 10]} {WORDS[number % 10]}" for _ in range(2))


def review(advice, as_message=False):
    """Return the findings where a reviewer gives each piece of advice on a new draft."""

    def program():
        feedback = None
        for number, text in enumerate(advice):
            draft = agent("writer", phrase(number))(feedback)
            says = (lambda _, text=text: agtrace.handoff("writer", text)) if as_message else text
            feedback = agent("reviewer", says)(draft)

    return found(program)


@pytest.mark.parametrize("as_message", [False, True])
@pytest.mark.parametrize(
    "advice",
    [
        [ADVICE] * 3,
        [ADVICE, ADVICE.upper(), ADVICE + " again"],
        [f"{ADVICE} (1 failed in 0.3{number}s)" for number in (1, 2, 3)],
        [{"message_id": f"M-100{number}", "text": ADVICE} for number in (1, 2, 3)],
        [f"Attempt {number}: {ADVICE}" for number in (1, 2, 3)],
        [f"[10:0{number}:30] Review {number}: {ADVICE}" for number in (1, 2, 3)],
        [ADVICE, "Fix the title as well", ADVICE, "Fix the ending too", ADVICE],
    ],
)
def test_nearly_the_same_message_three_times_is_a_loop(advice, as_message):
    (finding,) = review(advice, as_message)
    assert (finding.kind, finding.severity) == ("loop", "warning")
    assert finding.agents == ("reviewer", "writer")


@pytest.mark.parametrize(
    "advice",
    [
        [ADVICE] * 2,
        [f"{ADVICE} on page {number}" for number in range(5)],
        [f"Now work on the {phrase(number)}" for number in range(5)],
        ["Looks good to me, approved."] * 4,
    ],
    ids=["twice", "down a list", "new advice", "receipts"],
)
def test_rounds_that_make_progress_are_no_loop(advice):
    assert review(advice) == []


def test_one_message_to_many_agents_is_no_loop():
    def boss(_):
        for name in WORDS:
            agent(name)(agtrace.handoff(name, ADVICE))

    assert found(agent("boss", boss)) == []


def test_the_same_answer_to_different_jobs_is_no_loop():
    worker = agent("worker", "This one belongs with the billing team")
    assert found(agent("boss", lambda _: [worker(word) for word in WORDS])) == []


def test_a_draft_that_grows_is_no_loop():
    def program():
        draft = ADVICE + " ".join(map(phrase, range(50)))
        for number in range(50, 56):
            longer = agent("writer", f"{draft} {phrase(number)}")(draft)
            draft = agent("reviewer", lambda text: text)(longer)

    assert found(program) == []


def take_turns(key, values, rounds, progress=False):
    def put(value):
        return lambda state: state.update({key: value}) if state[key] != value else None

    def program():
        state = agtrace.shared({key: "start", "draft": ""})
        for number in range(rounds):
            for name, value in zip("ab", values, strict=True):
                agent(name, put(value))(state)
            if progress:
                state["draft"] = phrase(number)

    return found(program)


@pytest.mark.parametrize("values", [("casual", "formal"), (True, False)])
def test_a_key_that_flips_back_and_forth_is_a_loop(values):
    assert brief(take_turns("tone", values, 3)) == [("warning", ("a", "b"), "tone")]


def test_one_change_of_mind_a_progress_marker_and_a_flag_in_useful_rounds_are_no_loop():
    assert take_turns("tone", ("casual", "formal"), 1) == []
    assert take_turns("status", ("review", "revise"), 5) == []
    assert take_turns("needs_review", (True, False), 5, progress=True) == []
    assert take_turns("mode", ("review", "write"), 5, progress=True) == []


@pytest.mark.parametrize(("rounds", "count"), [(15, 0), (16, 1), (60, 1)])
def test_a_cycle_that_passes_the_cap_is_reported_once_with_its_count(rounds, count):
    findings = review([f"Now the {phrase(number)}" for number in range(rounds)])
    assert [set(finding.agents) for finding in findings] == [{"writer", "reviewer"}] * count
    assert all(f"{rounds} rounds" in finding.message for finding in findings)


def test_many_jobs_through_one_pipeline_are_no_cycle():
    reader, filer = agent("reader", lambda job: f"read {job}"), agent("filer")
    assert found(lambda: [filer(reader(phrase(number))) for number in range(40)]) == []


@pytest.mark.parametrize(("tokens", "count"), [(9_000, 0), (11_000, 1)])
def test_a_large_handoff_is_reported_once_a_run(tokens, count):
    def sender(_):
        for name in ("b", "c"):
            agent(name)(agtrace.handoff(name, {"title": "t", "pages": "word" * tokens}))

    assert brief(found(agent("a", sender))) == [("warning", ("a", "b"), "pages")] * count


@pytest.mark.parametrize(("key", "count"), [("notes", 1), ("thoughts", 0)])
def test_state_that_grows_past_the_limit_is_bloat_unless_it_is_a_marker(key, count):
    def program():
        state = agtrace.shared({key: []})
        for number in range(30):
            agent("a", lambda state, n=number: state[key].append(phrase(n) * 100))(state)

    assert brief(found(program)) == [("warning", ("a",), key)] * count


def test_state_that_is_replaced_does_not_add_up():
    def program():
        state = agtrace.shared({"page": ""})
        for number in range(30):
            agent("a", lambda state, n=number: state.update(page=phrase(n) * 100))(state)

    assert found(program) == []


def test_a_script_without_spaces_takes_more_tokens_a_character():
    def team(text):
        agent("b")(agent("a", lambda _: agtrace.handoff("b", text, instructions="Read"))())

    assert [finding.kind for finding in found(team, "晴れです。" * 4000)] == ["bloat"]
    assert found(team, "Sun. " * 4000) == []
