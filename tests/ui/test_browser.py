"""The viewer as a user meets it: a real server, and real clicks in Chromium."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pytest

from agtrace.store import Store
from agtrace.store.export import export_text
from support.needs import need_module, need_program
from support.project import Project
from support.viewer import browsing, serving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def expect():
    need_module("playwright")
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture(scope="module")
def tab(expect):
    with browsing(need_program("chromium", "chromium-browser")) as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def page(tab):
    """A page that must ask nothing of any other host, nor for anything that a run planted."""
    requests = []

    def note(request):
        requests.append(request.url)

    tab.on("request", note)
    tab.on("websocket", note)
    yield tab
    tab.remove_listener("request", note)
    tab.remove_listener("websocket", note)
    own = re.compile(r"(blob:)?(http|ws)://127\.0\.0\.1:\d+/(?!planted)|data:")
    assert requests
    assert [url for url in requests if not own.match(url)] == []
    assert tab.get_by_test_id("stException").count() == 0


@pytest.fixture(scope="class")
def url(tab, stocked):
    with serving(stocked) as address:
        yield address


def card(page, title):
    return page.locator(".exhibit", has=page.get_by_text(title, exact=True))


def open_tab(page, expect, name):
    page.locator("nav").get_by_role("link", name=name).click()
    expect(page.locator("nav .on")).to_have_text(name)


class TestRecordedRuns:
    def test_each_headline_finding_is_one_click_from_the_list(self, page, expect, url):
        page.goto(url)
        page.evaluate("window.loadedOnce = true")

        def follow(name, kind, witnesses):
            page.get_by_role("link", name="agtrace").click()
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator(".headline .chip")).to_have_text(kind)
            for number in range(1, witnesses + 1):
                expect(
                    page.locator("svg.marks").get_by_text(str(number), exact=True)
                ).to_be_visible()
            expect(page.locator(".command")).to_contain_text("agtrace replay ")

        follow("trip-budget", "overwrite", 3)
        expect(card(page, "Version read").locator(".value")).to_have_text("1500")
        expect(card(page, "Value lost").locator("mark")).to_have_text("880")
        expect(card(page, "Value kept").locator(".value")).to_have_text("1050")
        expect(card(page, "Value lost").locator(".source")).to_contain_text('state["budget"] =')

        follow("invoice", "stale-read", 3)
        expect(card(page, "Value used").locator(".value")).to_have_text("1.05")
        expect(card(page, "Current value").locator(".value")).to_have_text("1.18")

        follow("refund-desk", "dropped-context", 2)
        expect(card(page, "The sender knew").locator("mark")).to_have_text("ORD-48213")
        expect(card(page, "The receiver got").locator(".missing")).to_contain_text("ORD-48213")

        follow("company-profile", "unresolved-conflict", 2)
        expect(card(page, "Claim").locator(".value")).to_have_text(["500", "800"])

        page.go_back()
        expect(page.locator("h1")).to_have_text("Runs")
        assert page.evaluate("window.loadedOnce")

    def test_a_mark_opens_its_event_and_the_run_downloads(self, page, expect, url, ids, stocked):
        page.goto(f"{url}?run={ids['trip-budget']}")
        mark = page.locator("svg.marks path[aria-label*='item=\"hotel\"']")
        for _ in range(2):  # a mark that was selected once can be selected again
            mark.click()
            expect(page.locator(".event h2")).to_contain_text("tool")
            expect(page.locator(".event .value").last).to_have_text("450")
            page.get_by_role("link", name="Back to the finding").click()
            expect(card(page, "Value lost")).to_be_visible()

        page.locator("svg.marks path[aria-label*='planner(s']").click()
        expect(page.locator(".event")).to_contain_text("Booked. $1050 is left.")

        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        exported = export_text(Store(stocked.path / ".agtrace"), ids["trip-budget"])
        assert Path(download.value.path()).read_text() == exported

    def test_the_slider_moves_through_the_state(self, page, expect, url, ids):
        page.goto(f"{url}?run={ids['trip-budget']}&view=state")
        for value, author in (("1050", "hotels"), ("880", "flights"), ("1500", "initial value")):
            expect(page.locator("table.state .value")).to_have_text(value)
            expect(page.locator("table.state")).to_contain_text(author)
            page.get_by_role("slider").press("ArrowLeft")

    def test_two_runs_are_compared_at_their_first_difference(self, page, expect, url, ids):
        page.goto(f"{url}?run={ids['quotes']}")
        open_tab(page, expect, "Compare")
        expect(page.locator(".sides .value")).to_have_text(["15", "12"])
        expect(page.locator("tr.differs").first).to_contain_text("estimator")

        page.get_by_role("combobox").click()
        page.get_by_role("combobox").fill("article")
        page.get_by_role("option", name="article").click()
        expect(page.locator(".sides")).to_contain_text("how tides work")

    def test_hostile_text_is_shown_and_never_rendered(self, page, expect, url):
        def assert_inert(where):
            expect(page.locator(where).first).to_contain_text("<img src=/p")
            assert page.locator("img[src*=planted], a[href^='/planted'], .katex").count() == 0
            assert page.locator("b, strong").get_by_text(re.compile("^(one|c)$")).count() == 0
            assert page.title() == "agtrace"

        page.goto(url)
        assert_inert(".runs")
        assert_inert(".recurring")
        page.get_by_role("link", name="hostile").first.click()
        assert_inert(".headline")
        assert_inert("svg.marks")
        page.locator("svg.marks path[aria-label*=' tool;']").hover()
        assert_inert("#vg-tooltip-element")
        page.locator("svg.marks path[aria-label*=' model;']").first.click()
        assert_inert(".event")
        for name, where in (
            ("State", "table.state"),
            ("Handoffs", ".stGraphVizChart"),
            ("Conversation", ".conversation"),
            ("Events", "table.events"),
        ):
            open_tab(page, expect, name)
            assert_inert(where)
        page.get_by_role("combobox", name="Any agent").click()
        assert_inert("[role=listbox]")
        page.keyboard.press("Escape")
        open_tab(page, expect, "Compare")
        assert_inert(".sides")
        page.get_by_role("combobox").click()
        assert_inert("[role=listbox]")


def test_a_running_program_appears_and_the_idle_log_is_free(page, expect, tmp_path):
    project = Project(tmp_path)
    program = project.write("""
        import agtrace
        with agtrace.trace("live"):
            state = agtrace.shared({})
            agtrace.agent(name="early")(lambda: state.update(a=1))()
            input()
            agtrace.agent(name="late")(lambda: state.update(b=2))()
    """)
    with ExitStack() as stack:
        page.goto(stack.enter_context(serving(project)))
        expect(page.locator(".notice")).to_contain_text("agtrace run -- python app.py")

        started = subprocess.Popen(
            [project.python, program], cwd=tmp_path, env=project.env, stdin=subprocess.PIPE
        )
        stack.enter_context(started)
        page.get_by_role("link", name="live").click()
        expect(page.locator("svg.marks")).to_contain_text("early")
        expect(page.locator("header .status")).to_have_text("running")
        started.communicate(b"\n")
        expect(page.locator("svg.marks")).to_contain_text("late")
        expect(page.locator("header .status")).to_have_text("ok")

        page.wait_for_timeout(2000)  # its last look at the log, after the journal has gone
        with duckdb.connect(tmp_path / ".agtrace" / "log.duckdb"):
            open_tab(page, expect, "State")
            expect(page.locator("table.state")).to_contain_text("late")
