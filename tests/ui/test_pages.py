"""Every page, drawn by Streamlit's own test runner, with no browser."""

import json
import re
import time
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

import agtrace
from agtrace.audit import catalogue
from agtrace.ui.server import SCRIPT
from support.project import Project

VIEWS = ("timeline", "state", "handoffs", "conversation", "events", "compare")


class Page:
    def __init__(self, **query):
        self.app = AppTest.from_file(str(SCRIPT), default_timeout=60)
        self.app.query_params.update({name: str(value) for name, value in query.items()})
        self.draw()

    def draw(self):
        self.app.run()
        assert not self.app.exception, self.app.exception[0].stack_trace
        bodies = (element.proto.body for element in self.app.get("html"))
        self.html = "".join(body for body in bodies if not body.startswith("<style"))
        self.text = " ".join(unescape(re.sub("<[^>]*>", " ", self.html)).split())
        return self

    def all(self, pattern):
        return re.findall(pattern, self.html)

    @property
    def runs(self):
        return self.all('class="name[^>]*>([^<]*)')


@pytest.fixture(autouse=True)
def _no_search_for_components(monkeypatch):
    """Each AppTest would scan every installed package, which takes longer than drawing a page."""
    monkeypatch.setattr(
        BidiComponentManager, "discover_and_register_components", lambda *_, **__: None
    )


@pytest.fixture
def store(stocked, monkeypatch):
    monkeypatch.chdir(stocked.path)
    monkeypatch.delenv("AGTRACE_DIR", raising=False)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGTRACE_DIR", str(tmp_path / ".agtrace"))
    return tmp_path


def test_an_empty_store_says_how_to_record_and_is_left_uncreated(empty):
    assert "agtrace run -- python app.py" in Page().text
    assert not (empty / ".agtrace").exists()


def test_the_list_gives_findings_agents_tokens_and_cost(store):
    text = Page().text
    assert re.search(r"trip-budget \w+ overwrite 1 ok planner, flights, hotels", text)
    assert re.search(r"quotes \w+ .*? ok estimator, closer \d+ [\d.]+ m?s \d+ \$0\.\d+", text)


def test_the_list_is_searched_and_filtered(store):
    page = Page()
    page.app.text_input("search").set_value("TREASURY fx_rate")
    assert page.draw().runs == ["invoice"]
    page.app.text_input("search").set_value("")
    page.app.selectbox("kind").select("dropped-context")
    assert "refund-desk" in page.draw().runs
    assert "invoice" not in page.runs
    page.app.selectbox("status").select("crashed")
    assert "No run matches" in page.draw().text


def test_a_recurring_finding_leads_to_its_runs(store):
    identity = Page().all(r'class="card recurs" href="\?finding=(\w+)')[0]
    assert [name.split()[0] for name in Page(finding=identity).runs] == ["hostile", "hostile"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"run": "nope"}, "There is no run 'nope'"),
        ({"run": "../app.jsonl"}, "There is no run '../app.jsonl'"),
        ({"run": "last", "event": 999}, "This run has no event #999"),
        ({"run": "last", "finding": "gone"}, "This run has no finding gone"),
        ({"run": "last", "view": "compare", "other": "nope"}, "There is no run 'nope'"),
        ({"run": "last", "view": "state", "step": -5, "page": "x"}, "Step 1 of 2"),
    ],
)
def test_a_wrong_link_gets_a_clear_message(store, query, message):
    assert message in Page(**query).text


def test_an_unreadable_store_gets_a_clear_message(empty):
    (empty / ".agtrace").mkdir()
    (empty / ".agtrace" / "log.duckdb").write_text("not a database")
    assert "Cannot read the store" in Page().text


def test_a_link_names_a_finding_or_an_event(store, ids):
    second = agtrace.load(ids["hostile"]).findings[1]
    page = Page(run=ids["hostile"], finding=second.id)
    assert page.all(r'class="card finding on" href="[^"]*finding=(\w+)') == [second.id]

    [claim, _] = [e for e in agtrace.load(ids["company-profile"]).events if e.kind == "claim"]
    [whole] = Page(run=ids["company-profile"], event=claim.seq).all("<pre>(.*)</pre>")
    assert json.loads(unescape(whole))["value"] == 500


@pytest.mark.parametrize("view", VIEWS)
def test_recorded_markup_makes_no_element_and_reaches_no_markdown(store, ids, view):
    class Elements(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("img", "script")
            assert all(value.startswith("?") for name, value in attributes if name == "href")
            assert not any(name.startswith("on") for name, _ in attributes)

    page = Page(run=ids["hostile"], view=view)
    Elements().feed(page.html)
    assert "![a](/planted)" in page.text
    assert not re.search("[\x1b\u202e]", page.html)
    assert not page.app.markdown
    labels = [getattr(getattr(element, "proto", None), "label", "") for element in page.app.main]
    assert "Export" in labels
    assert not any("planted" in label for label in labels)


def test_a_model_call_shows_what_the_last_agent_did_not_see_and_did_not_pass_on(store, ids):
    call = [event for event in agtrace.load(ids["quotes"]).events if event.kind == "model"][1]
    page = Page(run=ids["quotes"], view="conversation", call=call.seq)
    said = r'class="message {}">.*?class="prose">([^<]*)'
    assert page.all(said.format("new")) == ["The price is 150."]
    assert page.all(said.format("unseen"))[0] == "The customer is in a hurry."


def test_the_graph_has_handoffs_and_what_went_through_the_state(store, ids):
    def graph(name):
        return Page(run=ids[name], view="handoffs").app.get("graphviz_chart")[0].proto.spec

    assert re.search(r'0 -> 1 \[label="1 handoff · \d+ B"', graph("refund-desk"))
    assert r'0 -> 1 [label="1 write · 3 B"' in graph("quotes")


def test_events_are_searched_by_their_values(store, ids):
    page = Page(run=ids["trip-budget"], view="events")
    page.app.text_input[0].set_value("880")
    assert "flights write budget = 880" in page.draw().text
    assert "1050" not in page.text


def test_a_search_follows_a_growing_list_and_takes_quotes_as_typed(empty):
    turns = [f"turn {number} " + "word " * 60 for number in range(40)]
    turns[20] = 'She said "hello"'
    with agtrace.trace("chat") as run:
        for size in (15, 30, 40, 18):
            agtrace.agent(name=f"upto{size}")(lambda turns: None)(turns[:size])
    page = Page(run=run.id, view="events")
    page.app.text_input[0].set_value('said "HELLO"')
    assert set(page.draw().all(r"(upto\d+)\(")) == {"upto30", "upto40"}


def test_a_run_compared_with_itself_has_no_differences(store, ids):
    assert "No differences" in Page(run=ids["invoice"], view="compare", other=ids["invoice"]).text


def race(rounds):
    """Record a run with one overwrite, whose two ends lie far apart."""
    with agtrace.trace("long") as run:
        state = agtrace.shared({"risks": []})
        agtrace.agent(name="legal")(lambda: state.update(risks=["lawsuit"]))()
        for number in range(rounds):
            agtrace.agent(name="clerk")(lambda n: state.update({f"page{n}": n}))(number)
        agtrace.agent(name="finance")(lambda: state.update(risks=["runway"]))()
    return run.id


def test_a_long_run_opens_before_its_audit_and_then_shows_the_fault(empty, monkeypatch):
    monkeypatch.setattr(catalogue, "QUICK_EVENTS", 100)
    page = Page(run=race(200))
    assert "Auditing 607 events" in page.text
    assert "None found" not in page.text
    deadline = time.monotonic() + 60
    while "Value lost" not in page.draw().text:
        assert time.monotonic() < deadline
    assert re.search(r"Showing #\d to #607", page.text)
    assert len(page.html) < 20_000

    page.app.slider("from").set_value(300)
    assert "Showing #302 to #391" in page.draw().text


def test_a_large_store_says_how_far_its_audit_has_got(empty, monkeypatch):
    monkeypatch.setattr(catalogue, "QUICK_EVENTS", 30)
    for _ in range(30):
        race(1)
    page = Page()
    assert "Audited 6 of 30 runs" in page.text
    assert len(page.runs) == 25
    deadline = time.monotonic() + 60
    while "Audited" in page.draw().text:
        assert time.monotonic() < deadline
    assert "overwrite 30 runs" in page.text
    assert len(Page(page=2).runs) == 5


def test_a_run_whose_audit_fails_is_never_called_clean(empty, monkeypatch):
    monkeypatch.setattr(catalogue, "audit", lambda *_: 1 / 0)
    page = Page(run=race(1))
    assert "The audit failed: ZeroDivisionError" in page.text
    assert "Not audited" in Page().text
    assert "None found" not in page.text + Page().text


def test_the_projects_suppressions_apply(empty):
    suppression = '[[tool.agtrace.suppress]]\nkind = "overwrite"\nreason = "on purpose"'
    Path("pyproject.toml").write_text(suppression)
    text = Page(run=race(1)).text
    assert "1 suppressed" in text
    assert "Value lost" not in text


def test_a_transcript_reads_as_a_conversation(empty):
    said = [("user", "Plan a picnic."), ("cook", "Bring bread."), ("driver", "We leave at noon.")]
    Path("chat.json").write_text(json.dumps([{"name": n, "content": text} for n, text in said]))
    Project(empty).agtrace("import", "chat.json")
    page = Page(run="last", view="conversation")
    assert page.all('class="agent">([^<]*).*?class="prose">([^<]*)') == said


def test_a_run_with_no_events_shows_every_tab_and_is_not_called_clean(empty):
    with agtrace.trace("nothing") as run:
        pass
    assert "None in what was seen" in Page().text
    assert "What could not be seen" in Page(run=run.id).text
    for view in VIEWS:
        assert 'class="notice"' in Page(run=run.id, view=view).html


def test_an_event_too_large_for_a_browser_is_shortened(empty):
    Project(empty).run("""
        import agtrace

        rows = [{"id": number, "tags": ["a", "b"]} for number in range(60_000)]
        agtrace.tool(name="fetch")(lambda: rows)()
    """)
    page = Page(run="last", event=1)
    assert "58,000 more" in page.text
    assert "The export has the rest" in page.text
