"""What came after two statements: a later agent may have settled them."""

from bisect import bisect_right

from agtrace.audit.detectors.context.inferred.figures import gives_a_value_between
from agtrace.audit.detectors.context.inferred.statement import VERDICT, Statement
from agtrace.audit.detectors.context.inferred.statements import statements
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.fields import text_of
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.speech import Speech, speeches
from agtrace.audit.text.spelling import mentions, normalise, share_known
from agtrace.audit.text.words import sentences
from agtrace.events import Decide

_CHOOSES = regex(
    r"(?i)\b(?:rather than|instead|not|(?:in)?correct|wrong|outdated|go(?:ing)? with|use|using"
    r"|prefer|trust|choose|chose|pick|settled?|final|overrule[ds]?|overrides?)\b"
)
_COUNTS_VOTES = regex(r"(?i)\b(?:majority|carrie[sd]|outvoted|tally)\b")
_FARTHEST = 200


def is_settled(history: History, first: Statement, second: Statement) -> bool:
    disputants = first.speech.act.agent, second.speech.act.agent
    for speech in _after(history, second.speech):
        if speech.act.agent in disputants or not all(
            saw(history, speech, s) for s in (first, second)
        ):
            continue
        own = [each for each in statements(speech, {}) if each.subject == first.subject]
        named = sum(mentions(speech.value, side.value) for side in (first, second))
        is_listing = named == 2 and text_of([speech.value]).count(first.name) > 1
        if named == 1 or (len({normalise(each.value) for each in own}) == 1 and not is_listing):
            return True
        if not named and gives_a_value_between(speech, first, second):
            return True
        if first.subject == VERDICT and _COUNTS_VOTES.search(text_of(speech.value)):
            return True
        choices = filter(_CHOOSES.search, sentences(text_of(speech.value)))
        if any(mentions(choice, side.value) for choice in choices for side in (first, second)):
            return True
    return any(
        event.agent not in disputants
        and history.order.before(second.speech.event, event)
        and any(mentions(event.choice, side.value) for side in (first, second))
        for event in history.of(Decide)[-_FARTHEST:]
    )


def was_reworked(history: History, first: Speech, second: Speech) -> bool:
    """Say whether another agent worked between two verdicts, which are then on two versions."""
    order = history.order
    return any(
        between.act.agent not in (first.act.agent, second.act.agent)
        and order.before(first.event, between.act)
        and order.before(between.event, second.act)
        and not any(each.subject == VERDICT for each in statements(between, {}))
        and between.act.arguments  # a moderator that is given nothing changes nothing
        for between in _after(history, first)
    )


def saw(history: History, later: Speech, statement: Statement) -> bool:
    if not history.order.before(statement.speech.event, later.event):
        return False
    if history.info.opened.source == "transcript":
        return True
    knowledge = history.derived(Knowledge)
    given = knowledge.of_act(later.act, "prompted" if knowledge.prompts(later.act) else "got")
    shown = statement.quote if statement.subject == VERDICT else statement.value
    return share_known(shown, given) > 0.9 or knowledge.is_obscure(later.act)


def _after(history: History, speech: Speech) -> list[Speech]:
    said, position = history.derived(speeches), history.order.position
    start = bisect_right(said, position[speech.event.seq], key=lambda s: position[s.event.seq])
    return said[start : start + _FARTHEST]
