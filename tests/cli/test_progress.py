"""Long work shows a count on a terminal, and nowhere else."""

import io
import itertools

import pytest

from agtrace import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def drawn(monkeypatch):
    """Return what some work writes to standard error, where each look at the clock takes 30 ms."""

    def draw(work, stream):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr("sys.stderr", stream)
        monkeypatch.setattr(progress, "monotonic", itertools.count(step=0.03).__next__)
        with progress.shown():
            work()
        return stream.getvalue().split("\r\x1b[K")

    return draw


def runs(number, events=2):
    for _ in progress.tracked(range(number), "Runs"):
        assert list(progress.tracked(range(events), "Events")) == list(range(events))


def test_many_short_runs_show_only_their_number_and_leave_the_line_empty(drawn):
    _, *counts, last = drawn(lambda: runs(50), Terminal())
    assert len(counts) > 10
    assert all(count.startswith("Runs: ") and count.endswith(" of 50") for count in counts)
    assert last == ""


def test_one_long_run_shows_its_own_count(drawn):
    assert drawn(lambda: runs(1, 2000), Terminal())[-2].startswith("Events: 1,99")


def test_quick_work_and_a_pipe_show_nothing(drawn):
    assert drawn(lambda: runs(2), Terminal()) == drawn(lambda: runs(50), io.StringIO()) == [""]
