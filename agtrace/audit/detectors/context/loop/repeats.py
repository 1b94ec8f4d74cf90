"""One agent sends nearly the same message again and again."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from agtrace.audit.detectors.context.loop.report import loop_finding
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import Fact, facts_in
from agtrace.audit.text.fields import Seen, fields, text_of
from agtrace.audit.text.flow import Flow
from agtrace.audit.text.items import shown_as
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.speech import Speech, speeches
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Draw, Handoff
from agtrace.summary import preview
from agtrace.values.growth import added_text

_COUNTERS = word_set("attempt try retry round iteration turn revision")
_NUMBERS_A_ROUND = _COUNTERS | word_set("draft review version cycle")
_STAMP = regex(r"(?i)^elapsed|^(?:sent|created)_?at$|^(?:message|msg)_?id$")
_TOOK = regex(r" (?:in|took) \d[\d.]* ?m?s\b")
_ACKNOWLEDGES = regex(
    r"(?i)\b(?:ok|okay|done|success\w*|complete[d]?|finished|approved?|accepted|passed|saved|stored"
    r"|sent|handled|processed|recorded|received|noted"
    r"|looks good|lgtm|thanks?|no (?:issue|problem)s?)\b"
)
_COMPLAINS = regex(r"(?i)\b(?:not|cannot|please|but|yet|again|until)\b|n't\b")
_WORD = regex(r"[\u3040-\u9fff]|[^\W\d]+")
_RECENT = 16

Pairs = frozenset[tuple[str, str]]


class _Message(Struct, frozen=True):
    speech: Speech
    wordings: tuple[Pairs, Pairs]
    """Of its content and of its instructions: either may be what changes."""
    particulars: frozenset[str]


def repeated_messages(history: History) -> Iterator[Finding]:
    settings = history.settings
    groups: dict[tuple[str | None, str | None], list[list[_Message]]] = defaultdict(list)
    repeated: list[list[_Message]] = []
    drafts: dict[str | None, Seen] = defaultdict(dict)
    times = Counter((speech.act.agent, speech.to) for speech in history.derived(speeches))
    talkative = {agent for (agent, _), count in times.items() if count >= settings.loop_repeats}
    for speech in history.derived(speeches):
        if speech.act.agent not in talkative:
            continue
        if not (message := _message(history, speech, drafts[speech.act.agent])):
            continue
        recent = groups[speech.act.agent, speech.to]
        # Another id or number is another piece of work.
        alike = [group for group in recent if group[0].particulars == message.particulars]
        group = next((group for group in alike if _repeats(history, group, message)), [])
        if group:
            del recent[next(at for at, other in enumerate(recent) if other is group)]
        group.append(message)
        recent[:] = [group, *recent[:_RECENT]]
        if len(group) == settings.loop_repeats:
            repeated.append(group)
    for group in repeated:
        said = [message.speech for message in group]
        if not _answers_new_work(history, said):
            yield _finding(history, said)


def _message(history: History, speech: Speech, drafts: Seen) -> _Message | None:
    if speech.key and is_progress_marker(history, speech.key):
        return None
    text = "\n".join(
        [
            added_text(field.text, drafts)
            for field in fields(speech.value)
            if field.text and not is_progress_marker(history, field.key) and _is_said(field.key)
        ]
    )
    told = text_of(speech.event.instructions) if isinstance(speech.event, Handoff) else ""
    wordings = _pairs(text), _pairs(told)
    # A bare word that an agent returns or writes is a label; one that it sends is a message.
    if sum(map(len, wordings)) < (1 if isinstance(speech.event, Handoff) else 3):
        return None
    lines = _TOOK.sub("", f"{text}\n{told}").splitlines()
    facts = (fact for line in lines for fact in facts_in(line))
    return _Message(speech, wordings, frozenset(f.identity for f in facts if _is_particular(f)))


@remembered(1 << 10)
def _is_said(key: str) -> bool:
    """Say whether a field is part of a message, and no counter or stamp that each one gets."""
    return _COUNTERS.isdisjoint(name_words(key)) and not _STAMP.search(key)


def _is_particular(fact: Fact) -> bool:
    """Say whether a fact is part of what is said, and no round's number or clock reading."""
    if fact.kind == "time":
        return fact.text.count(":") < 2
    return fact.kind != "number" or _NUMBERS_A_ROUND.isdisjoint(fact.label[-1:])


@remembered(1 << 8)
def _pairs(text: str) -> Pairs:
    return frozenset(pairwise(["", *_WORD.findall(text.casefold())]))


def _repeats(history: History, group: list[_Message], message: _Message) -> bool:
    least = history.settings.loop_similarity
    for one, other in zip(group[0].wordings, message.wordings, strict=True):
        if len(one & other) < least * max(len(one), len(other)):
            return False
    last, speech = group[-1].speech, message.speech
    return history.order.before(last.event, speech.event) and not _extends(speech, last)


def _extends(later: Speech, earlier: Speech) -> bool:
    """Say whether a piece of work has been added to."""
    if isinstance(later.event, Handoff) and later.event.via == "transfer":
        return False
    if later.value == earlier.value:
        return False
    new, old = text_of(later.value), text_of(earlier.value)
    return len(new.split()) > len(old.split()) + 2 and old in new


def _answers_new_work(history: History, said: list[Speech]) -> bool:
    """Say whether these are like replies to different jobs, rather than rounds of one."""
    if history.info.opened.source == "transcript":
        return False
    sent = [speech.event for speech in said if isinstance(speech.event, Handoff)]
    if len({message.task_id for message in sent}) == len(said):
        return True
    knowledge = history.derived(Knowledge)
    given = (
        knowledge.items_of(speech.act, "got", until=speech.event)
        for speech in said[: history.settings.loop_repeats]
    )
    inputs = [text_of([x.value for x in items if type(x.event) is not Draw]) for items in given]
    text = text_of(said[0].value)
    is_receipt = (
        len(text.split()) < 9 and _ACKNOWLEDGES.search(text) and not _COMPLAINS.search(text)
    )
    is_one_act = said[0].act is said[1].act
    if is_receipt and (is_one_act or len(set(inputs)) > 1):
        return True
    ids = [{fact.identity for fact in facts_in(given) if fact.kind == "id"} for given in inputs]
    if all(later - earlier for earlier, later in pairwise(ids)):
        return True
    # What is only returned or written is a message if it goes round, or is asked for again.
    is_retried = said[0].act.parent is not None and len(set(inputs)) == 1
    return not (sent or is_retried or _goes_round(history, said[0]))


def _goes_round(history: History, speech: Speech) -> bool:
    flow, agent = history.derived(Flow), speech.act.agent
    return any(
        (link.receiver.agent, agent) in flow.routes or flow.returns_to_sender(link)
        for link in flow.out_of(speech.act)
        if not link.assumed
        and (link.receiver.agent != agent or getattr(link.sent, "via", "") == "edge")
    )


def _finding(history: History, said: list[Speech]) -> Finding:
    first = said[0]
    onward = (link.receiver.agent for link in history.derived(Flow).out_of(first.act))
    receiver = first.to or next(onward, None)
    shown: Any = first.value or getattr(first.event, "instructions", None)
    return loop_finding(
        (first.act.agent, receiver),
        preview(text_of(shown), 60).strip('"'),
        f"{first.act.agent} sent{f' {receiver}' if receiver else ''} nearly the same message "
        f"{len(said)} times: {preview(shown, 80)}",
        (
            Exhibit(
                "repeat",
                shown_as(history, speech.event),
                f"{first.act.agent} sent",
                speech.value or shown,
            )
            for speech in said[: history.settings.loop_repeats]
        ),
        stable_subject="message",
    )
