"""Signs that a fact of the request has done its work, or may have gone on by a way not traced."""

import re
from collections.abc import Iterator

from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import Field, facts_among
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.names import named_values
from agtrace.audit.text.recoding import is_recoded
from agtrace.audit.text.request import request_of
from agtrace.audit.text.spelling import is_known
from agtrace.audit.text.words import content_words
from agtrace.events import Agent

_REDACTED = regex(
    r"(?i)[\[<][\w ]{0,20}(?:redacted|removed|withheld|anonymi[sz]ed)[\w ]{0,20}[\]>]"
)
_ORDERS_REDACTION = regex(r"(?i)\b(?:redact|(?:ano|pseudo)nymi[sz]e|de-?identify)\b")
_ASKS_TO_BE_TOLD = regex(
    r"(?i)(?:^|[.!,] )(?:please )?"
    r"(?:where|what|when|how|why|is|has|did|summari[sz]e|look up|track)\b"
)
_WANTS_WORK = regex(
    r"(?i)\?|\b(?:want|need|ask|request|wonder|[ei]nquir|please|should|must|look|check|find|to be"
    r"|customer|user|caller|client"
    r"|late\b|overdue|missing|damaged|broken|wrong)"  # a complaint is no answer
)
_DONE = regex(r"\b(?:been|was|successfully) \w+ed\b|\b\w+ed successfully")


def is_spent(history: History, sender: Agent, fact: Fact, facts: list[Fact]) -> bool:
    """Say whether the sender worked with a fact, struck it out, or gave it another form."""
    if any(map(_REDACTED.search, _said(history, sender))):
        return True
    return _was_worked_on(history, sender, fact, facts) or is_recoded(fact, _given(history, sender))


def may_be_spent(history: History, sender: Agent, thing: str) -> bool:
    """Say whether the sender was to strike the facts out, filed them, or did the work itself."""
    knowledge = history.derived(Knowledge)
    request = "\n".join(field.text for field in history.derived(request_of))
    if _ORDERS_REDACTION.search(request):
        return True
    if knowledge.prompts(sender):  # a model has no files, and no sources but its tools
        return False
    said, given = "\n".join(_said(history, sender)), knowledge.of_act(sender, "got")
    if any(x.label == ("file",) and not is_known(x, given) for x in named_values(said)):
        return True
    if _WANTS_WORK.search(said):
        return False
    done = content_words(" ".join(_DONE.findall(said)))
    if set(done).intersection(content_words(request)[:1]):  # "Cancel it": "cancelled"
        return True
    if not _ASKS_TO_BE_TOLD.search(request):
        return False
    report = re.search(rf"\b{thing} (?:is|was|has|will|says|states)\b([^.\n]*)", said)
    news = content_words(report[1]) if report else []
    return bool(news) and not any(word in given for word in news)


def _said(history: History, act: Agent) -> Iterator[str]:
    return (field.text for field in _given(history, act))


def _given(history: History, act: Agent) -> Iterator[Field]:
    items = history.derived(Knowledge).items_of(act, "gave")
    return (field for item in items for field in item.fields())


def _was_worked_on(history: History, sender: Agent, fact: Fact, facts: list[Fact]) -> bool:
    """Say whether the sender computed something from a fact, or its model chose among several."""
    knowledge = history.derived(Knowledge)
    given = knowledge.of_act(sender, "got", "prompted")
    said = [
        other
        for item in knowledge.items_of(sender, "gave")
        for other in facts_among(item.fields())
        if other.series == fact.series and other.identity != fact.identity
    ]
    if fact.kind in ("amount", "date", "time") and any(not is_known(f, given) for f in said):
        return True
    asked = {other.identity for other in facts}
    return bool(knowledge.prompts(sender)) and any(
        other.identity in asked and other.kind == "id" for other in said
    )
