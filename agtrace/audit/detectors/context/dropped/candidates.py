"""The values in a run that could be the one which a receiver needed."""

from agtrace.audit.detectors.context.dropped.blanks import is_a_sample, is_placeholder
from agtrace.audit.detectors.context.dropped.needs import Need
from agtrace.audit.detectors.context.dropped.upstream import Sighting, Sightings
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, Kind
from agtrace.audit.text.labels import VAGUE, Wanted, is_of_the_past
from agtrace.audit.text.request import facts_requested, put_to_use
from agtrace.audit.text.spelling import is_known, terms_of
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Model

_PERSONAL = word_set(
    "phone contact card account customer postcode security verification discount promo coupon"
)
"""Numbers that an agent may well ask for, whatever else it has been told."""
_A_MOMENT = regex(r"^when$|_(?:on|at|until)$|(?:deliver|need|needed|due|ship|arrive)_by$")
_IN_THE_PAST = regex(
    r"(?i)\b(?:(?:i|we|it) (?:(?!need)\w+ed|bought|paid|sent|got|came)|was|were|since)\b[^.!?,;]*$"
)
_FILL_ANY_NAME = ("date", "time", "link")
_ASKS_BARELY = regex(
    r"(?i)\b(?:the|which|what) (?:date|time|link|url)(?:\W*$| (?:to proceed|to continue|first)\b)"
    r"|\b(?:amount|how much)\b(?!.* (?:you|for|of|an?) \w)"
)
"""A question that says nothing of what the value is of."""
_PAYS = regex(
    r"(?i)\b(?:refund|payment|transfer) amount\b|\b(?:refunded|reimbursed|transferred) \W?\d"
)
_OFFERS_A_CHOICE = word_set("suit work prefer like convenient best want")


def candidates(history: History, need: Need) -> list[Sighting]:
    sightings, wanted = history.derived(Sightings), need.wanted
    before = history.order.position[need.event.seq]
    found = sightings.matching(wanted, before)
    # "It arrives on [date]" can only mean the one date that there is.
    is_slot = need.sign == "blank" and isinstance(need.shown, str)
    is_slot = is_slot and wanted.kinds[:1] in (("date",), ("time",), ("amount",), ("link",))
    if not wanted.words and not (is_slot and len({s.fact.identity for s in found}) == 1):
        found = [sighting for sighting in found if _is_the_one(history, need, sighting)]
    if not found and is_slot and wanted.words and "link" in wanted.kinds:  # "[Zoom link]"
        links = sightings.matching(Wanted((), wanted.kinds), before)
        found = [s for s in links if wanted.words[-1] in name_words(s.fact.identity)]
    if not found and _means_any(need):
        found = _only_one_unnamed(sightings.matching(Wanted((), wanted.kinds), before))
    if need.used and need.used.kind == "id":
        alike = sightings.of_series(need.used, before)
        found += [s for s in alike if not _is_another_thing(wanted, need.used, s.fact)]
    if not found and need.tool and not need.has_other_id:
        if "id" in wanted.kinds:  # the only id that `cancel_booking` takes is the booking's
            found = sightings.matching(Wanted.named(name_words(need.tool)[-1:], ("id",)), before)
        if not found and _lacks_an_id(need):
            found = _only_one_unused(history, "id", before)
    elif not found and need.sign == "asked" and "id" in wanted.kinds:
        is_personal = not _PERSONAL.isdisjoint(wanted.words)
        found = [] if is_personal else _only_one_unused(history, "id", before)
    if not found and need.tool and (kind := _kind_lacking(need)):
        found = [s for s in _only_one_unused(history, kind, before) if not _is_history(s)]
    return [s for s in found if not need.used or _could_replace(need.used, s.fact)]


def _means_any(need: Need) -> bool:
    """Say whether a need is for "the amount" or "the date", of whatever the work is about."""
    said, wanted = need.shown, need.wanted
    if not isinstance(said, str) or not terms_of(said).isdisjoint(_OFFERS_A_CHOICE):
        return False
    if "amount" in wanted.kinds and _PAYS.search(said):
        return True
    return need.sign == "asked" and not wanted.words and bool(_ASKS_BARELY.search(said))


def _only_one_unnamed(found: list[Sighting]) -> list[Sighting]:
    """Return the one fact of a type, if that is all it goes by, as an order's `amount` does."""
    if len({sighting.fact.identity for sighting in found}) != 1:
        return []
    names = ((s, name_words(s.fact.key) if s.fact.key else s.fact.label[-1:]) for s in found)
    return [s for s, name in names if name and not Wanted.named(name).words]


def _is_another_thing(wanted: Wanted, used: Fact, known: Fact) -> bool:
    """Say whether two ids share only a shape, as ticket T-9001 and order A-1234 do."""
    both_named = wanted.words and Wanted.named(known.label).words
    return bool(both_named) and used.series != known.series


def _is_the_one(history: History, need: Need, sighting: Sighting) -> bool:
    """Say whether a bare "date" or "amount" can mean this fact, and not any other of its type."""
    fact = sighting.fact
    if isinstance(need.shown, dict) and fact.key in need.shown:
        return fact.kind != "id"
    if fact.kind == "email" and (not need.used or is_a_sample(need.used)):
        return True
    own = Wanted.named(fact.label).words
    if fact.kind == "amount" and own and set(own) <= set(name_words(need.tool or "")):
        return True  # the amount that `issue_refund` takes is the refund's
    is_requested = fact.identity in history.derived(facts_requested) and not _is_history(sighting)
    if need.sign == "asked":
        said = terms_of(need.shown)
        roots = {term[:6] for term in said}  # "departing" and "departure"
        is_named = any(word[:6] in roots for word in Wanted.named(fact.label).words)
        return is_named or (is_requested and said.isdisjoint(_OFFERS_A_CHOICE))
    return bool(need.tool) and is_requested and not is_known(fact, history.derived(put_to_use))


def _is_history(sighting: Sighting) -> bool:
    """Say whether a date tells what happened ("I bought it on 3 March"), not what is to be done."""
    before = sighting.field.text.partition(sighting.fact.text)[0]
    return sighting.fact.kind in ("date", "time") and bool(_IN_THE_PAST.search(before[-80:]))


def _lacks_an_id(need: Need) -> bool:
    """Say whether a tool was given a stand-in where an id could go, as in `plate="UNKNOWN"`."""
    if need.used:
        return need.used.kind == "id" and isinstance(need.event, Model)
    kinds, words = need.wanted.kinds, need.wanted.words
    is_filled = isinstance(need.shown, dict) and all(map(is_placeholder, need.shown.values()))
    return is_filled and ("id" in kinds or not (kinds or VAGUE.issuperset(words)))


def _kind_lacking(need: Need) -> Kind | None:
    """Return the type of a parameter that was given a stand-in. None may be an unused option."""
    if need.used:
        return "date" if need.used.kind == "date" and need.used.key else None
    if not isinstance(need.shown, dict) or None in need.shown.values():
        return None
    if need.wanted.is_a_moment or any(map(_A_MOMENT.search, need.shown)):
        return "date"
    return next((kind for kind in need.wanted.kinds[:1] if kind in _FILL_ANY_NAME), None)


def _only_one_unused(history: History, kind: Kind, before: int) -> list[Sighting]:
    """Return the request's one fact of a kind, if nothing in the run ever uses it."""
    facts = [fact for fact in history.derived(facts_requested).values() if fact.kind == kind]
    if len(facts) != 1 or is_known(facts[0], history.derived(put_to_use)):
        return []
    first = history.derived(Sightings).first.get(facts[0].identity)
    return [first] if first and first.position < before else []


def _could_replace(used: Fact, known: Fact) -> bool:
    if used.kind == "link" and is_a_sample(used) and is_a_sample(known):
        return False  # a program that works with such links has them as constants
    if is_of_the_past(known) and known.key != used.key:
        return False
    return bool(known.forms) and (used.kind != "id" or known.kind != "number" or not used.series)
