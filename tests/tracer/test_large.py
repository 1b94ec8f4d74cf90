"""Large records: what is written for a list that grows is what would be written for it anew."""

import collections
from random import Random

import pytest
from msgspec import Raw

from agtrace.events import Agent, Piece, Write
from agtrace.recording import read_record
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.encode import encode
from agtrace.values.pieces import Assembler
from agtrace.values.unfold import Verbatim

SECRET = "Zq8" + "x7Lp2Vb9Kd4Rt6Wm1Ny3"
FILLER = [f"note {n} " * 40 for n in range(40)]


class Page:
    """A scribe, and a reader of what it writes."""

    def __init__(self):
        self.lines, self._read, self._pieces = [], 0, Assembler(typed=True)
        self.masker = Masker(lambda: b"key")
        self._scribe = Scribe("run", self.masker, self.lines.append)

    def record(self, record):
        self._scribe.write(record)
        for line in self.lines[self._read :]:
            record = read_record(line.decode(), self._pieces)
            if isinstance(record, Piece):
                self._pieces.add(record.id, record.base, record.value)
        self._read = len(self.lines)
        return record

    def write(self, value, key="log"):
        return self.record(Write(state="s", key=key, path=(key,), value=Raw(encode(value)))).value


@pytest.mark.parametrize("kind", [list, dict, collections.deque, set])
@pytest.mark.parametrize("taken", [0, 0.5, 0.9999], ids=["first", "middle", "last"])
def test_taking_from_a_long_queue_does_not_store_all_the_rest_again(kind, taken):
    page, jobs = Page(), [f"job number {number}" for number in range(4000)]
    for _ in range(30):
        del jobs[int(len(jobs) * taken)]
        queue = dict.fromkeys(jobs, 1) if kind is dict else kind(jobs)
        assert encode(Verbatim(queue=page.write(queue))) == encode({"queue": queue})
    assert sum(map(len, page.lines)) < 6 * len(encode(queue))


@pytest.mark.parametrize("items", [[0], [None, 7], list(range(9))])
def test_a_queue_of_few_distinct_items_comes_back_whole(items):
    page, queue = Page(), items * 5000
    for start in range(3):
        assert page.write(queue[start:]) == queue[start:]
    assert sum(map(len, page.lines)) < 4 * len(encode(queue))


@pytest.mark.parametrize("seed", range(5))
def test_lists_that_grow_shrink_and_change_come_back_as_they_were(seed):
    chance, page = Random(seed), Page()
    logs = [[*FILLER, 1], [*FILLER, 1]]
    for step in range(120):
        log = chance.choice(logs)
        match chance.randrange(7):
            case 0:
                log[chance.randrange(len(log))] = f"note {step % 10} " * 40
            case 1:
                del log[chance.choice([0, -1])]
            case 2:
                log[-1] = int(f"{log[-1]}0") % 10**9 if type(log[-1]) is int else 1
            case 3 | 4 | 5:
                log.append(chance.choice([step, {"text": f"{step} " * 200}, "word"]))
        nested = {"step": step, "team": {"log": log}, "other": logs[0]}
        assert page.write(log) == log
        assert page.write(nested) == nested
        arguments = {"history": Raw(encode(log))}
        assert page.record(Agent(arguments=arguments)).arguments == {"history": log}


def test_a_dict_that_grows_or_changes_comes_back_as_it_was():
    page, results = Page(), dict(zip(map(str, range(40)), FILLER, strict=True))
    for change in ({}, {}, {"new": 1}, {"new": 10}, {"password": "hunter2"}, {"3": []}, {"z": 0}):
        results |= change
        assert list(page.write(results).items()) == list(Page().write(results).items())
    assert b"hunter2" not in b"".join(page.lines)


def test_only_what_a_list_has_gained_is_searched_for_secrets(monkeypatch):
    page, sizes = Page(), []
    page.write(FILLER)
    search = Masker.suspects
    monkeypatch.setattr(Masker, "suspects", lambda *a: sizes.append(len(a[1])) or search(*a))
    assert page.write([*FILLER, "more"]) == [*FILLER, "more"]
    assert max(sizes) < 500


@pytest.mark.parametrize(
    ("key", "before", "added"),
    [
        ("command", ["--password"], ["hunter2"]),
        ("passwords", [], ["hunter2"]),
        ("log", [], [{"api_key": "hunter2"}]),
    ],
)
def test_a_new_item_is_masked_for_what_stands_before_and_around_it(key, before, added):
    page = Page()
    page.write([*FILLER, *before], "harmless")
    page.write([*FILLER, *before], key)
    assert page.write([*FILLER, *before, *added], key) == Page().write(FILLER + before + added, key)
    assert b"hunter2" not in b"".join(page.lines)


def test_two_new_items_are_not_taken_for_a_name_and_its_value():
    page = Page()
    page.write(FILLER)
    assert page.write([*FILLER, "password", "reset"])[-2:] == ["password", "reset"]


@pytest.mark.parametrize("in_the_same_record", [True, False])
def test_a_secret_that_is_recognised_later_is_masked_in_the_old_items_too(in_the_same_record):
    page, log = Page(), [f"use {SECRET}", *FILLER]
    assert page.write(log) == log
    if in_the_same_record:
        log.append({"api_key": SECRET})
    else:
        page.write(SECRET, "api_key")
    assert page.write(log)[0].startswith("use [masked:")


def test_a_list_under_a_masked_key_is_found_again():
    page, key = Page(), "sk-" + "abcdefghij0123456789abcdefghij"
    for log in (FILLER, [*FILLER, "more"]):
        assert list(page.write({"first": 1, key: log}).values()) == [1, log]
    assert key.encode() not in b"".join(page.lines)
