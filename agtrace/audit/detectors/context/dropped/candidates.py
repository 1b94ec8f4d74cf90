"""The values in a run that could be the one which a receiver needed."""

from agtrace.audit.detectors.context.dropped.blanks import is_placeholder
from agtrace.audit.detectors.context.dropped.needs import Need
from agtrace.audit.detectors.context.dropped.upstream import Sighting, Sightings
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.labels import VAGUE, Wanted
from agtrace.audit.text.request import facts_requested, put_to_use
from agtrace.audit.text.spelling import is_known, terms_of
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Model

_PERSONAL = word_set(
    "phone contact card account customer postcode security verification discount promo coupon"
)
"""Numbers that an agent may well ask for, whatever else it has been told."""
_OFFERS_A_CHOICE = word_set("suit work prefer like convenient best want")


def candidates(history: History, need: Need) -> list[Sighting]:
    sightings, wanted = history.derived(Sightings), need.wanted
    before = history.order.position[need.event.seq]
    found = sightings.matching(wanted, before)
    if not wanted.words:
        found = [sighting for sighting in found if _is_the_one(history, need, sighting.fact)]
    if need.used and need.used.kind == "id":
        alike = sightings.of_series(need.used, before)
        found += [s for s in alike if not _is_another_thing(wanted, need.used, s.fact)]
    if not found and need.tool and not need.has_other_id:
        if "id" in wanted.kinds:  # the only id that `cancel_booking` takes is the booking's
            found = sightings.matching(Wanted.named(name_words(need.tool)[-1:], ("id",)), before)
        if not found and _lacks_an_id(need):
            found = _only_id_unused(history, before)
    elif not found and need.sign == "asked" and "id" in wanted.kinds:
        found = _only_id_unused(history, before) if _PERSONAL.isdisjoint(wanted.words) else []
    return [s for s in found if not need.used or _is_same_type(need.used, s.fact)]


def _is_another_thing(wanted: Wanted, used: Fact, known: Fact) -> bool:
    """Say whether two ids share only a shape, as ticket T-9001 and order A-1234 do."""
    both_named = wanted.words and Wanted.named(known.label).words
    return bool(both_named) and used.series != known.series


def _is_the_one(history: History, need: Need, fact: Fact) -> bool:
    """Say whether a bare "date" or "amount" can mean this fact, and not any other of its type."""
    if isinstance(need.shown, dict) and fact.key in need.shown:
        return fact.kind != "id"
    if fact.kind == "email" and not need.used:
        return True
    is_requested = fact.identity in history.derived(facts_requested)
    if need.sign == "asked":
        said = terms_of(need.shown)
        roots = {term[:6] for term in said}  # "departing" and "departure"
        is_named = any(word[:6] in roots for word in Wanted.named(fact.label).words)
        return is_named or (is_requested and said.isdisjoint(_OFFERS_A_CHOICE))
    return bool(need.tool) and is_requested and not is_known(fact, history.derived(put_to_use))


def _lacks_an_id(need: Need) -> bool:
    """Say whether a tool was given a stand-in where an id could go, as in `plate="UNKNOWN"`."""
    if need.used:
        return need.used.kind == "id" and isinstance(need.event, Model)
    kinds, words = need.wanted.kinds, need.wanted.words
    is_filled = isinstance(need.shown, dict) and all(map(is_placeholder, need.shown.values()))
    return is_filled and ("id" in kinds or not (kinds or VAGUE.issuperset(words)))


def _only_id_unused(history: History, before: int) -> list[Sighting]:
    """Return the request's id, if it has just one and nothing in the run ever uses it."""
    ids = [fact for fact in history.derived(facts_requested).values() if fact.kind == "id"]
    if len(ids) != 1 or is_known(ids[0], history.derived(put_to_use)):
        return []
    first = history.derived(Sightings).first.get(ids[0].identity)
    return [first] if first and first.position < before else []


def _is_same_type(used: Fact, known: Fact) -> bool:
    return bool(known.forms) and (used.kind != "id" or known.kind != "number" or not used.series)
