"""Text that never repeats, and is the same on every run."""

from random import Random

_SENTENCE = "the report shows that revenue grew in every region while costs stayed flat this year"
_WORDS = _SENTENCE.split()


def texts(count: int, size: int) -> list[str]:
    chance = Random(0)
    return [" ".join(chance.choices(_WORDS, k=size // 3))[:size] for _ in range(count)]
