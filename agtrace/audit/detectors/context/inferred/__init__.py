"""`unresolved-conflict`, inferred from what agents say where they make no `claim`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from agtrace.audit.detectors.context.claims import WHY
from agtrace.audit.detectors.context.inferred.entities import entities_in
from agtrace.audit.detectors.context.inferred.figures import could_be_equal
from agtrace.audit.detectors.context.inferred.settling import is_settled, saw, was_reworked
from agtrace.audit.detectors.context.inferred.statement import PLACE, VERDICT, Statement
from agtrace.audit.detectors.context.inferred.statements import statements
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.audit.text.agreement import same_value
from agtrace.audit.text.fields import Seen, fields
from agtrace.audit.text.items import shown_as
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.request import request_of
from agtrace.audit.text.speech import Speech, speeches
from agtrace.audit.text.spelling import mentions, normalise
from agtrace.audit.text.words import word_set
from agtrace.events import Access, Claim, Resolve, Write
from agtrace.summary import preview

_OF_ANYTHING = word_set(
    """price cost total amount sum subtotal fee value score rating count number size length duration
    quantity offer bid quote balance remaining left result item row record word line page hit
    match second minute hour day night step point date time take took process pay charge spend
    file issue error test task source document"""
)
"""Each specialist has its own price or score, and each step of a calculation its own total."""
_MOST_AGENTS = 8
_LAST_EVENTS = 200

Topic = tuple[tuple[str, ...], frozenset[str]]


def inferred_conflicts(history: History) -> Iterator[Finding]:
    """Find two agents that give one thing different values, which no later agent settles."""
    said = history.derived(speeches)
    if len({speech.act.agent for speech in said}) < 2:
        return
    reported: set[tuple[int, int]] = set()
    for stated in _by_topic(history).values():
        if len(stated) < 2:
            continue
        latest = list(stated.values())[-_MOST_AGENTS:]
        latest.sort(key=lambda statement: history.order.position[statement.speech.event.seq])
        for first, second in combinations(latest, 2):
            acts = first.speech.act.seq, second.speech.act.seq
            if same_value(first.value, second.value) or acts in reported:
                continue
            if _is_claimed(history, first, second) or not _disagree(history, first, second):
                continue
            if not is_settled(history, first, second):
                reported.add(acts)
                yield _finding(history, first, second)
            break


def _by_topic(history: History) -> dict[Topic, dict[str | None, Statement]]:
    """Return each agent's latest statement on each topic."""
    topics: dict[Topic, dict[str | None, Statement]] = defaultdict(dict)
    request = "\0".join([field.text for field in history.derived(request_of)])
    seen: Seen = {}
    for speech in history.derived(speeches):
        own: dict[Topic, list[Statement]] = defaultdict(list)
        if not (speech.key and is_progress_marker(history, speech.key)):
            for statement in statements(speech, seen):
                own[statement.subject, statement.entity].append(statement)
        for topic, (first, *more) in own.items():
            is_single = not more or all(same_value(first.value, other.value) for other in more)
            is_quoted = isinstance(first.quote, str) and first.quote in request
            if is_single and not is_quoted and not is_progress_marker(history, first.name):
                topics[topic][speech.act.agent] = first
    # "It has 800 employees" is about Acme, if nothing else in the run has employees.
    named: dict[tuple[str, ...], list[Topic]] = defaultdict(list)
    for topic in topics:
        named[topic[0]].append(topic)
    for alike in named.values():
        widest = max(alike, key=lambda topic: len(topic[1]))
        if len(alike) == 2 and not any(term.isdigit() and len(term) == 4 for term in widest[1]):
            (other,) = (topic for topic in alike if topic is not widest)
            if other[1] < widest[1]:
                both = [*topics[widest].values(), *topics.pop(other).values()]
                both.sort(key=lambda each: history.order.position[each.speech.event.seq])
                topics[widest] = {each.speech.act.agent: each for each in both}
    return topics


def _is_claimed(history: History, first: Statement, second: Statement) -> bool:
    """Say whether `claim` or `resolve` speaks for these values, and so has the last word."""
    if first.subject == VERDICT:
        return bool(history.of(Resolve)) or any(
            isinstance(event, Claim) for event in history.events_of(second.speech.act)
        )
    return any(normalise(side.value) in history.derived(_claimed) for side in (first, second))


def _claimed(history: History) -> set[object]:
    claims: list[Claim | Resolve] = [*history.of(Claim), *history.of(Resolve)]
    return {normalise(claim.value) for claim in claims}


def _disagree(history: History, first: Statement, second: Statement) -> bool:
    if _replaces(second, first) or _keys_holding(history, first) & _keys_holding(history, second):
        return False  # two versions of one key, which are for `overwrite` to judge
    is_named = bool(first.entity and second.entity)
    if not is_named and _had_different_jobs(history, first.speech, second.speech):
        return False
    if first.subject == VERDICT:
        return not was_reworked(history, first.speech, second.speech)
    if isinstance(first.value, bool):  # a flag that is passed along changes as the work goes on
        return first.name not in _keys_given(history, second.speech)
    if could_be_equal(first, second):
        return False
    if _OF_ANYTHING.issuperset(first.subject):
        is_a_thing = is_named and not all(name.startswith(PLACE) for name in first.entity)
        if not is_a_thing or saw(history, second.speech, first):
            return False
    return not mentions(second.speech.value, first.value)  # else it corrects the other


def _keys_given(history: History, speech: Speech) -> set[str]:
    items = history.derived(Knowledge).items_of(speech.act, "got", "prompted", until=speech.event)
    return {field.key for item in items for field in item.fields()}


def _replaces(second: Statement, first: Statement) -> bool:
    """Say whether one value was written over the other, or over a record that held it."""
    old, new = first.speech.event, second.speech.event
    if not (isinstance(old, Write) and isinstance(new, Write) and new.replaces):
        return False
    shared = min(len(old.path), len(new.path))
    overlaps = (old.state, old.path[:shared]) == (new.state, new.path[:shared])
    return overlaps and not mentions(new.value, first.value)


def _keys_holding(history: History, statement: Statement) -> set[tuple[str, str]]:
    """Return the keys of the state from which an act read a value, or to which it wrote it."""
    return {
        (event.state, event.key)
        for event in history.events_of(statement.speech.act)[-_LAST_EVENTS:]
        if isinstance(event, Access)
        and isinstance(statement.quote, dict)
        and event.value in statement.quote.values()
    }


def _had_different_jobs(history: History, first: Speech, second: Speech) -> bool:
    def job(speech: Speech) -> set[str]:
        items = history.derived(Knowledge).items_of(
            speech.act, "got", "prompted", until=speech.event
        )
        given = [item.value for item in items if item.event.kind != "return"]
        texts = [field.text for field in fields(given) if field.text and not field.is_briefing]
        short = {text.casefold() for text in texts if len(text.split()) < 4}
        return short.union(*map(entities_in, texts))

    one, other = job(first), job(second)
    return bool(one - other and other - one)


def _finding(history: History, first: Statement, second: Statement) -> Finding:
    one, other = first.speech.act.agent, second.speech.act.agent
    return Finding(
        kind="unresolved-conflict",
        severity="warning",
        agents=tuple(filter(None, (one, other))),
        subject=first.name,
        message=f"{one} says {preview(first.quote, 80)} and {other} says "
        f"{preview(second.quote, 80)}, and no later agent that saw both picked one.",
        witness=tuple(
            Exhibit(
                "claim",
                shown_as(history, side.speech.event),
                f"{side.speech.act.agent} said",
                side.quote,
            )
            for side in (first, second)
        ),
        location=shown_as(history, second.speech.event).location or second.speech.act.location,
        why=WHY,
        fix="Have one agent see both and pick. agtrace.claim() and resolve() would prove this.",
    )
