"""What only looks like a need: an unused option, a constant, another thing's figure."""

from typing import Any

from agtrace.audit.detectors.context.dropped.job import is_a_name
from agtrace.audit.detectors.context.dropped.needs import Need
from agtrace.audit.detectors.context.dropped.upstream import Sightings
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import fields, is_empty
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.request import request_of
from agtrace.audit.text.spelling import mentions, share_known
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Agent, Model, Tool

_SETTINGS = word_set(
    """queue template channel plan model project workspace tenant region calendar folder board
    bucket pipeline form ledger"""
)
"""Things whose ids a program tends to hold as constants."""


def may_be_meant(history: History, need: Need, fact: Fact) -> bool:
    """Say whether a blank or a new value may be right, and nothing shows that the fact was due."""
    if not isinstance(need.shown, dict) or need.sign == "asked":
        return False
    ((key, value),) = need.shown.items()
    if need.used:
        is_plausible = _is_a_setting(history, need) or _is_of_a_new_thing(history, need, key)
    else:
        is_plausible = _is_an_option(need, key, value, fact) and not _was_told(
            history, need, key, fact
        )
    return is_plausible and not (_was_requested(history, fact) or _looks_up(need, key))


def _is_a_setting(history: History, need: Need) -> bool:
    is_code = not history.derived(Knowledge).prompts(need.act)
    is_a_link = "link" in need.wanted.kinds
    return is_code and (is_a_link or not _SETTINGS.isdisjoint(need.wanted.words[-1:]))


def _is_of_a_new_thing(history: History, need: Need, key: str) -> bool:
    """Say whether a figure stands in an answer about something that the receiver brought up."""
    if need.tool or not need.record or "id" in need.wanted.kinds:
        return False
    title = next(iter(need.record))
    before = history.derived(Knowledge).of_run().until(need.position - 1)
    is_named = title != key and is_a_name(title, need.record)
    return is_named and not share_known(need.record[title], before)


def _is_an_option(need: Need, key: str, value: Any, fact: Fact) -> bool:
    if not is_empty(value) or all(map(is_empty, (need.record or {}).values())):
        return False
    if need.tool:
        return _is_optional(need, key)
    # A typed answer lists all its optional fields, with None for those that do not apply.
    is_hard = fact.kind in ("id", "amount", "date", "time")
    return value is None and (not is_hard or bool(_narrowing(need, fact)))


def _narrowing(need: Need, fact: Fact) -> list[str]:
    """Return what a field's name adds to a known one's, as `assigned_user_id` does to `user_id`."""
    own = Wanted.named(fact.label).words
    return [word for word in need.wanted.words[:-1] if word not in own] if fact.key and own else []


def _is_optional(need: Need, key: str) -> bool:
    call = need.event
    if isinstance(call, Tool):
        return key in call.optional
    offered = call.options if isinstance(call, Model) else None
    return any(
        _schema_allows_none(field.value, key)
        for field in fields(offered)
        if field.record and field.record.get("name") == need.tool and isinstance(field.value, dict)
    )


def _schema_allows_none(schema: dict[str, Any], key: str) -> bool:
    """A strict schema requires every parameter, and gives the optional ones the type `null`."""
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict) or key not in properties:
        return False
    is_nullable = any(
        part.key == "type" and part.text == "null" for part in fields(properties[key])
    )
    return is_nullable or (isinstance(required, list) and key not in required)


def _was_requested(history: History, fact: Fact) -> bool:
    """Say whether a fact is in the request or, as a run may state none, came as an argument."""
    is_argument = isinstance(history.derived(Sightings).first[fact.identity].item.event, Agent)
    return is_argument or any(mentions(x.text, fact.text) for x in history.derived(request_of))


def _looks_up(need: Need, key: str) -> bool:
    return any(name_words(str(step)) == name_words(key) for x in need.act.loads for step in x.path)


def _was_told(history: History, need: Need, key: str, fact: Fact) -> bool:
    """Say whether the receiver's input speaks of the thing that a key names."""
    told = history.derived(Knowledge).of_act(need.act, "got")
    words = _narrowing(need, fact) or need.wanted.words or name_words(key)
    return any(word in told for word in words[-1:])
