"""What is marked in a value, and what is left out of a large one."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agtrace.ui.values import SMALL, WHOLE, draw


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", html))


def marked(html):
    whole_entries = r'"entry marked"><span class="key">[^<]*</span>(.*?)</div>'
    return [text_of(a or b) for a, b in re.findall(f"<mark>(.*?)</mark>|{whole_entries}", html)]


@pytest.mark.parametrize(
    ("value", "other", "marks"),
    [
        ("the red door", "the blue door", ["red"]),
        ("the door", "the blue door", []),
        (["a", "b", "c"], ["c", "a"], ["b"]),
        ({"x": 1, "y": {"z": 2}, "w": 3}, {"x": 1, "y": {"z": 5}}, ["2", "3"]),
        (1, True, ["1"]),
        ("500", 500, ['"500"']),
        (float("nan"), float("nan"), []),
    ],
)
def test_only_what_the_other_value_lacks_is_marked(value, other, marks):
    assert marked(draw(value, against=other)) == marks


def test_the_marked_part_of_a_large_value_is_the_part_shown():
    items = [f"item {number}" for number in range(5000)]
    prose = " ".join(items)
    for html, mark in (
        (draw(items, SMALL, against=items[:4000] + items[4001:]), "item 4000"),
        (draw(prose, SMALL, against=prose.replace("4000", "gone")), "4000"),
        (draw({"a": {"b": {"c": items}}}, SMALL, needles=["ITEM 4000"]), "item 4000"),
    ):
        assert marked(html) == [mark]
        assert len(html) < 3000


@given(st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x2000), min_size=1))
def test_any_text_comes_out_as_it_went_in(text):
    text = f"<{text}\n  indented\ttabbed"
    assert text_of(draw(text, WHOLE, needles=[text[:2]])) == text
