"""What the programs say: text that never repeats, and is the same on every run."""

import asyncio
import gc
import os
import sys
from random import Random
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

STREAMED = "--streamed" in sys.argv
BRIEF = "You answer for the depot."

_SENTENCE = "the report shows that revenue grew in every region while costs stayed flat this year"
_WORDS = _SENTENCE.split()


def texts(count: int, size: int) -> list[str]:
    chance = Random(0)
    return [" ".join(chance.choices(_WORDS, k=size // 3))[:size] for _ in range(count)]


def look_up(order: int) -> str:
    """Return what is known of an order."""
    return f"Order {order} left the depot, and {' '.join(Random(order).choices(_WORDS, k=40))}."


def model_url() -> str:
    """Return the mock's address. With none, a client would call its vendor, so stop instead."""
    return os.environ.get("OPENAI_BASE_URL") or sys.exit("OPENAI_BASE_URL must name the mock.")


def cpu_seconds() -> float:
    """Count ended children too. A replay would serve the clocks of `time`."""
    return sum(sum(getrusage(who)[:2]) for who in (RUSAGE_SELF, RUSAGE_CHILDREN))


def converse(take_turn):
    """Await a turn for each of `sys.argv[1]` questions, and print the CPU seconds that it took."""
    model_url()

    async def main():
        questions = texts(int(sys.argv[1]) + 2, 300)
        for number, question in enumerate(questions):
            if number == 2:  # by now, the libraries have loaded all that they need
                gc.collect()  # or a full collection of all that falls into some turn by chance
                start = cpu_seconds()
            await take_turn(("clerk", "manager")[number % 2], question)
        print(cpu_seconds() - start)

    asyncio.run(main())
