"""The words and values of one generated run."""

import datetime
import re
import string
import tomllib
from functools import cache
from pathlib import Path
from random import Random
from typing import Any


@cache
def _read(name: str) -> dict[str, list[Any]]:
    file = Path(__file__).with_name("wording") / f"{name}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


class Story:
    """A job to do, in words drawn from one wording. Each mention of a fact may be respelled."""

    def __init__(self, wording: str, chance: Random) -> None:
        self._words, self._chance = _read(wording), chance
        job = self.pick("jobs")
        self.thing, self.key, self.action = job["thing"], job["key"], job["action"]
        self._id_shape = job["id"]
        self.id = self.another_id()
        self.amount = chance.randrange(1100, 1900) + 1000 * chance.randrange(2, 9)
        self.date = datetime.date(2031, 1, 1) + datetime.timedelta(chance.randrange(365))
        self.request = self.say("requests")
        self.roles = self.some("roles", 8)
        self.notes = self.some("notes", 10)
        self.list_key, self.number_key = self.pick("lists"), self.pick("numbers")
        self.text_key, self.other_text_key = self.some("texts", 2)
        self.marker = self.pick("markers")

    def pick(self, kind: str) -> Any:
        return self._chance.choice(self._words[kind])

    def some(self, kind: str, count: int) -> list[Any]:
        return self._chance.sample(self._words[kind], count)

    def say(self, kind: str, **facts: Any) -> str:
        """Return a sentence of some kind about the job. `facts` replace the job's own."""
        known = {"thing": self.thing, "key": self.key, "action": self.action, "id": self.id}
        known |= {"amount": self.spell_amount(), "date": self.spell_date()}
        return self.pick(kind).format(**known | facts)

    def spell_amount(self) -> str:
        return self.pick("amounts").format(self.amount)

    def spell_date(self) -> str:
        return self.pick("dates").format(self.date)

    def record(self) -> dict[str, Any]:
        """Return the hard facts of the request as fields."""
        amount = self._chance.choice([self.amount, float(self.amount), self.spell_amount()])
        return {self.key: self.id, "amount": amount, "due": self.spell_date()}

    def another_id(self) -> str:
        signs = {"#": string.digits, "@": string.ascii_uppercase}
        return re.sub("[#@]", lambda sign: self._chance.choice(signs[sign[0]]), self._id_shape)

    def prose(self, words: int) -> str:
        """Return text that repeats no other."""
        vocabulary = " ".join(self.notes).lower().replace(".", "").split()
        return " ".join(self._chance.choices(vocabulary, k=words)).capitalize() + "."
