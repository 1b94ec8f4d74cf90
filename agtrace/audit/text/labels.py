"""Decides whether what an agent wants ("your order number") is what a fact is (ORD-48213)."""

from msgspec import Struct

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import Fact, Kind
from agtrace.audit.text.words import stem, word_set

_TYPES: dict[tuple[Kind, ...], str] = {
    ("id", "number", "text"): "id identifier number num nr code reference ref",
    ("amount", "number"): "amount price cost total sum value figure usd eur gbp",
    ("date",): "date day",
    ("time",): "time",
    ("link",): "link url uri",
    ("email",): "email",
}
_KINDS_BY_WORD = {word: kinds for kinds, words in _TYPES.items() for word in word_set(words)}
_SYNONYMS = (
    "booking reservation confirmation",
    "order purchase po",
    "invoice bill",
    "ticket case",
    "deadline due",
    "budget spend",
    "phone telephone mobile",
    "delivery shipping",
    "parcel package shipment tracking",
    "lot batch",
    "postcode zip postal",
    "version release",
    "dose dosage",
    "birth birthday dob",
    "repository repo",
    "file filename path",
)
_SAME = {word: stem(group.split()[0]) for group in _SYNONYMS for word in word_set(group)}
_PEOPLE = word_set("customer user client guest caller")
_EMPHASIS = word_set(
    "exact full correct specific valid original actual relevant associated complete max maximum"
)
ANOTHER = word_set(
    """new other another different alternative preferred next second additional recommended
    suggested proposed replacement"""
)
_EARLIER = word_set("last previous prior past old earlier")
_A_STAMP = regex(r"(?:creat|updat|modifi|open|clos|receiv)ed_?[Aa]t")
_ARE_IDS = word_set("version ip iban sku vin isbn sha cve serial")
_MOMENTS = word_set("deadline birth expiry arrival departure start end check checkout eta")
_MEASURES = word_set(
    "budget salary fee balance limit deposit rate quote fare rent pin quantity dose"
)
VAGUE = word_set(
    """name title type kind status state result output input data value text content message error
    item list info information detail note comment reason description summary answer response reply
    query question request task payload context argument option count score source key body label
    feedback instruction goal metadata history step limit page format mode draft report"""
)
"""Words that name too many things to show that two fields are one."""


class Wanted(Struct, frozen=True):
    """What a key, a parameter or a phrase names."""

    words: tuple[str, ...]
    """What it belongs to or is, without its type; the main word last."""
    kinds: tuple[Kind, ...] = ()
    """Empty where the name does not tell."""
    may_be_id: bool = True
    """Whether a thing's name alone can stand for its id."""

    @staticmethod
    @remembered(1 << 12)
    def named(words: tuple[str, ...], kinds: tuple[Kind, ...] = ()) -> "Wanted":
        types = [_KINDS_BY_WORD[word] for word in words if word in _KINDS_BY_WORD]
        if ("email",) in types:  # an email address is no address
            return Wanted((), ("email",))
        if "ip" in words:
            return Wanted(("ip",))
        return Wanted(_telling(words), kinds or (types[-1] if types else ()))

    @property
    def topics(self) -> tuple[str, ...]:
        """Return the entries of an index by `topics_of` under which a match can be."""
        if not self.words:
            return tuple(f"<{kind}>" for kind in self.kinds[:1])
        main = self.words[-1]
        initials = "".join(word[0] for word in self.words[-2:])
        return (main, *(f"{prefix}-" for prefix in (main[:3], main[:4], main[:5], initials)))

    @property
    def is_a_moment(self) -> bool:
        return not self.kinds and not _MOMENTS.isdisjoint(self.words[-1:])

    def matches(self, fact: Fact) -> bool:
        if self.kinds and fact.kind not in self.kinds:
            return False
        if not self.words:
            return fact.kind in self.kinds[:1]
        if self.words[-1] == fact.dotted:
            return True
        own = Wanted.named(fact.label)
        if ANOTHER.intersection(self.words) - set(own.words):
            return False
        if not self.kinds and not self._could_be(fact):
            return False
        if fact.kind == "id" and f"{fact.series}-" in self.topics and len(fact.series) > 1:
            return True
        main, qualifiers = self.words[-1], set(self.words[:-1])
        if main not in own.words[-1 if fact.key or fact.kind == "number" else -2 :]:
            return False
        others = set(own.words) - {main}
        if main in VAGUE:
            return qualifiers == others and bool(others or (fact.key and main == stem("name")))
        if fact.kind == "id" and not fact.key:
            return True  # the words before it are mostly a verb: "cancel order A-1042"
        return not qualifiers or not others or not qualifiers.isdisjoint(others)

    def _could_be(self, fact: Fact) -> bool:
        """Say whether a name with no type suits a fact: the order's date is not the order."""
        if fact.kind == "id":
            return self.may_be_id or self.words[-1] in _ARE_IDS
        if fact.kind in ("date", "time"):
            return self.is_a_moment
        is_its_key = bool(fact.key) and not Wanted.named(fact.label).kinds
        return is_its_key or fact.kind == "text" or self.words[-1] in _MEASURES


def topics_of(fact: Fact) -> set[str]:
    topics = {f"<{fact.kind}>", *_telling(fact.label)[-2:]}
    return topics | {f"{fact.series}-", fact.dotted or fact.shape} if fact.kind == "id" else topics


def is_of_the_past(fact: Fact) -> bool:
    """Say whether a field names an earlier thing, as `last_invoice` and `created_at` do."""
    if not fact.key:
        return False
    return bool(_A_STAMP.fullmatch(fact.key)) or not _EARLIER.isdisjoint(fact.label[:-1])


@remembered(1 << 12)
def _telling(words: tuple[str, ...]) -> tuple[str, ...]:
    if words[-1:] == ("due",) and not _MEASURES.isdisjoint(words[-2:]):
        words = words[:-1]  # a balance due is a balance, and no deadline
    kept = [_SAME.get(w, w) for w in words if w not in _KINDS_BY_WORD and w not in _EMPHASIS]
    kept = [stem("customer") if word in _PEOPLE else word for word in kept]
    # "Customer name" and "your name" are one thing, but a customer id is not any id.
    return tuple(word for word in kept[:-1] if word not in _PEOPLE) + tuple(kept[-1:])
