"""Facts are the same however they are spelled, and different when they are."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agtrace.audit.text.agreement import same_value
from agtrace.audit.text.facts import facts_in
from agtrace.audit.text.spelling import mentions, normalise

RESPELLED = [
    ("$1,200", "1200 dollars"),
    ("$1,200", 1200),
    ("USD 1,200.00", "$1.2k"),
    ("1.200,50 €", "EUR 1200.5"),
    ("£3 million", "3,000,000 pounds"),
    ("five hundred", 500.0),
    ("2031-03-05", "March 5th, 2031"),
    ("5 Mar 2031", "March 5"),
    ("3pm", "15:00"),
    ("9:30 a.m.", "09:30"),
    ("ORD-48213", "ord_48213"),
    ("https://www.example.com/a%20b/", "http://example.com/a%20b"),
    ("Café Zoë", "Caf\\u00e9 Zo\\u00eb"),
    ("  APPROVE ", "approve."),
    ("12%", "12 percent"),
]


@pytest.mark.parametrize(("one", "other"), RESPELLED)
def test_a_respelled_value_is_the_same_and_is_found(one, other):
    assert same_value(one, other)
    assert same_value(other, one)
    assert mentions(f"Noted: {other} it is", one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *[(text, 1000) for text in ("1e3", "1E+3", "+1000", "1 000", "1_000", "01000", "1 k")],
        *[(text, 0.5) for text in (".5", "0,5", "1/2", "½", "50%", "5e-1")],
        (1e-7, "0.0000001"),
        (1e21, 10**21),
        (0.1 + 0.2, 0.3),
        (-0.0, 0),
        ("\u22125", -5),
        ("-$5", "$-5"),
        ("US$5", "$5 USD"),
        ("1,20,000", 120000),
        ("$1.2 bn", "$1.2B"),
        ("10kg", "10 kg"),
        ("10 M", "10 m"),
        ("5-10", "5 - 10"),
        ("needs_review", "Needs review"),
        ({"Price": "$5"}, {"price": 5}),
        ("2031-01-02T03:04:00", "2031-01-02 03:04"),
        ("05/03/2031", "2031-03-05"),
        ("03/05/31", "2031-03-05"),
        ("3:00", "3 pm"),
    ],
)
def test_one_value_in_two_notations_is_the_same(one, other):
    assert same_value(one, other)
    assert same_value(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("$1,200", "$12,000"),
        ("$500", "€500"),
        (5, -5),
        (0.5, 5),
        (1e-7, 2e-7),
        (2**70, 2**70 + 1),
        ("2031-03-05", "2031-05-03"),
        ("2031-03-05", "2032-03-05"),
        ("3am", "3pm"),
        ("ORD-48213", "ORD-48214"),
        ("approve", "do not approve"),
        ("500 employees", "500 stores"),
        ("1.2.3", "12.3"),
        (True, 1),
        ([1, 2], [2, 1]),
        ("1e3", 1001),
        ("-$5", "$5"),
        ("50%", "0.5%"),
        ("5000%", 50),
        ("5%", "$5"),
        (1_000_000.01, 1_000_000.02),
        (1e15, 10**15 + 1),
        ("1 2", "12"),
        ("10:30:15", "10:30:45"),
        ("2031-01-02T03:04:00+01:00", "2031-01-02T03:04:00+05:00"),
        ("03/05/31", "03/05/32"),
        ("03/05/2031", "05/03/2031"),
        ("05/03/2031", "2032-03-05"),
    ],
)
def test_different_values_stay_different(one, other):
    assert not same_value(one, other)


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("order 48213", "ORD-48213"),
        ("ORD 48213", "ORD-48213"),
        ("on 05/03/2031", "5 March 2031"),
        ("2031-03-05T15:00:00+01:00", "3 pm"),
        ('{"note": "line\\nAB-1234"}', "AB-1234"),
        ("1 200 euros", "€1200"),
    ],
)
def test_a_fact_is_found_in_looser_forms(text, fact):
    assert mentions(text, fact)


def test_a_number_inside_a_longer_one_is_not_a_mention():
    assert not mentions("ORD-482130 for $11,200", "ORD-48213")
    assert not mentions("ORD-482130 for $11,200", "$1,200")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *[
            (id, "id")
            for id in ("ORD-48213", "CI79G0", "1ZGFU635", "#4471", "inv_20931", "7731902")
        ],
        *[(id, "id") for id in ("SKU/88-120", "550e8400-e29b-41d4-a716-446655440000", "A-17")],
        *[(amount, "amount") for amount in ("$40", "1.200,50 €", "CHF 90", "₹5,000", "90 zł")],
        *[(date, "date") for date in ("2031-03-05", "5.3.2031", "the 5th of March", "Sept. 9")],
        *[(id, "id") for id in ("7731-2209", "88-410273", "order 1234-5678")],
        ("at 14:30", "time"),
        ("see https://example.com/a?b=1.", "link"),
    ],
)
def test_hard_facts_are_recognised(text, kind):
    assert [fact.kind for fact in facts_in(text) if fact.is_hard] == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "a 12-hour shift",
        "Q3 of 2024",
        "gpt-4o-mini",
        "the 3rd B2B deal",
        "we may 2 times",
        "ISO-8601",
        "the years 1914-1918",
        "pages 1012-1048",
        "order 250-300 chairs",
        "call 555-0199",
    ],
)
def test_words_with_digits_are_no_hard_facts(text):
    assert not [fact for fact in facts_in(text) if fact.is_hard]


@given(st.text('0123456789 .,:/-$€kTapm#\\uMay{}[]"²٣\n', max_size=30) | st.text() | st.floats())
def test_any_value_is_itself(value):
    assert same_value(value, value)
    assert mentions(value, value)
    hash(normalise(value))
