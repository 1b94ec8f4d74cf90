"""Lexicons that share a long list answer as if each had read it alone."""

import random

import pytest

from agtrace.audit.text.items import Item
from agtrace.audit.text.lexicon import Lexicon
from agtrace.audit.text.spelling import terms_of
from agtrace.events import Agent

ACT = Agent(seq=1)


@pytest.mark.parametrize("seed", range(5))
def test_a_term_is_known_from_the_first_item_that_holds_it(seed):
    chance, lists, messages = random.Random(seed), {}, []
    words = [f"ord{number}" for number in range(100, 300)]
    for _ in range(40):
        values = []
        for _ in range(3):
            kept = len(messages) if chance.random() < 0.9 else chance.randint(0, len(messages))
            messages = messages[:kept] + [{"text": word} for word in chance.sample(words, 4)]
            values += [chance.choice(words), {"log": messages[: chance.choice([35, None])]}]
        lexicon = Lexicon([Item(ACT, "got", ACT, at, v) for at, v in enumerate(values)], lists)
        terms = list(map(terms_of, values))
        for word in chance.sample(words, 50):
            until = chance.randrange(len(values))
            first = next((at for at in range(until + 1) if word in terms[at]), None)
            assert lexicon.first(word, until) == first
    assert any(shared.items for shared in lists.values())
