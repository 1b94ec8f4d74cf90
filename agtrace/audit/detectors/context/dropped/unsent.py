"""A part of the request stops at one agent, and nothing is done with it."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Literal

from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing, is_omitted, name_of
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact, facts_in, readable
from agtrace.audit.text.fields import field_facts
from agtrace.audit.text.flow import Flow, Link
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import VAGUE, Wanted
from agtrace.audit.text.request import put_to_use, request_of
from agtrace.audit.text.spelling import essence, is_known, line_terms, share_known
from agtrace.audit.text.words import name_words, sentences, word_set
from agtrace.events import Agent, Return
from agtrace.summary import preview

_CONSTRAINT = re.compile(
    r"(?i)\b(?:do not|don['\u2019]t|never|must(?: not)?|mustn't|should not|shouldn't|avoid|exclude"
    r"|at (?:most|least)|no (?:more|later|earlier|less|fewer|longer) than|not exceed|only|without"
    r"|make sure|be sure|ensure|under no circumstances|on no account|keep (?:it|the \w+)"
    r"|(?:under|within|below|up to|(?:less|fewer) than|max(?:imum)?(?: of)?)(?= \W?\d))\b"
    r"|(?:^|(?<=, ))(?:no|nothing|always)\b"
)
_ABOUT_THE_USER = re.compile(r"(?i)\b(?:i|it|they|he|she) (?:\w+ )?$")
_COURTESY = word_set("thanks hello regards dear help advance good morning afternoon appreciate")
_SETTINGS = word_set("model seed key token endpoint base api session thread run trace version")
_MOST_OF_A_SERIES = 5
_MOST_PARTS = 40


@dataclass(frozen=True, slots=True)
class Part:
    """A hard fact, a constraint or a whole statement."""

    kind: Literal["fact", "constraint", "statement"]
    fact: Fact
    gist: str = ""

    def is_in(self, terms: Container[str]) -> bool:
        """Say whether there is a trace of it, allowing for paraphrase."""
        if self.kind == "fact":
            return is_known(self.fact, terms)
        return share_known(self.gist, terms) >= (0.5 if self.kind == "constraint" else 0.3)


def unsent_request(history: History) -> Iterator[Loss]:
    if all(link.assumed for link in history.derived(Flow).links):
        return
    parts = list({part.fact.identity: part for part in _parts(history)}.values())
    # A long list is data to work through, and a long text a document, not things asked for.
    series = Counter((part.kind, part.fact.series) for part in parts)
    parts = [
        part
        for part in parts
        if series[part.kind, part.fact.series] <= _MOST_OF_A_SERIES * (1 + (part.kind != "fact"))
    ]
    facts = [part.fact for part in parts if part.kind == "fact"]
    for part in parts[:_MOST_PARTS]:
        link = None if part.is_in(history.derived(put_to_use)) else _dead_end(history, part)
        if link and (loss := _judge(history, part, link, facts)):
            yield loss


def _parts(history: History) -> Iterator[Part]:
    for field in history.derived(request_of):
        if _SETTINGS.intersection(name_words(field.key)):
            continue
        facts = [fact for line in field.text.splitlines() for fact in field_facts(field, line)]
        yield from (Part("fact", fact) for fact in facts if fact.is_hard)
        said = [sentence for sentence in sentences(field.text) if readable(sentence) == sentence]
        for sentence in said:
            yield from _worded_parts(sentence, name_words(field.key), is_alone=len(said) == 1)


def _worded_parts(sentence: str, label: tuple[str, ...], is_alone: bool) -> Iterator[Part]:
    """Yield the constraints of a sentence, or else all of it. A hard fact speaks for its clause."""
    has_facts = any(fact.is_hard for fact in facts_in(sentence))
    for clause in re.split(r",? (?:and|but) |[,;] ", sentence) if has_facts else [sentence]:
        cue = _CONSTRAINT.search(clause)
        if any(fact.is_hard for fact in facts_in(clause)):
            continue
        if cue and not _ABOUT_THE_USER.search(clause[: cue.start()]):
            rest = re.split(r"[,;]\s", clause[cue.end() :])[0]
            gist = rest if essence(rest) else clause[: cue.start()][-20:]
            yield Part("constraint", Fact("text", clause, (), label), gist)
        elif not (has_facts or is_alone) and len(line_terms(clause) - _COURTESY) > 2:
            yield Part("statement", Fact("text", clause, (), label), clause)


def _dead_end(history: History, part: Part) -> Link | None:
    """Return the handoff at which the last act to know something left it out."""
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)

    def knows(act: Agent) -> bool:
        return part.is_in(knowledge.of_agent(act.agent)) and part.is_in(knowledge.known_to(act))

    last = next(filter(knows, reversed(history.of(Agent))), None)
    passed = set()
    while last and last.seq not in passed:
        passed.add(last.seq)
        onward = [link for link in flow.out_of(last) if link.receiver.agent != last.agent]
        knower = next((link.receiver for link in onward if knows(link.receiver)), None)
        if knower is None:
            links = [link for link in onward if not link.assumed]
            if any(knowledge.is_obscure(link.receiver) for link in links):
                return None
            was_assigned = any(flow.fans_out(link.sender) for link in flow.into(last))
            return links[0] if links and not was_assigned else None
        last = knower
    return None


def _judge(history: History, part: Part, link: Link, facts: list[Fact]) -> Loss | None:
    knowledge, fact = history.derived(Knowledge), part.fact
    if is_omitted(history, (link,), fact.text, fact.label):
        return None
    before = knowledge.position[link.receiver.seq] - 1
    if part.is_in(knowledge.of_agent(link.receiver.agent).until(before)):
        return None
    if part.kind != "fact":
        is_whole = share_known(fact.text, knowledge.known_to(link.sender)) > 0.9
        stays = _stays_in_charge(history, link, lightly=part.kind == "statement")
        return _loss(history, part, link, None) if is_whole and not stays else None
    if _was_worked_on(history, link.sender, fact, facts):
        return None
    if _stays_in_charge(history, link, lightly=False):
        return None
    all_gone = not any(_goes_on(history, link.sender, other) for other in facts)
    return _loss(
        history, part, link, _thing_told(history, link.receiver, fact) if all_gone else None
    )


def _goes_on(history: History, sender: Agent, fact: Fact) -> bool:
    knowledge = history.derived(Knowledge)
    return is_known(fact, history.derived(put_to_use)) or any(
        is_known(fact, knowledge.known_to(link.receiver))
        for link in history.derived(Flow).out_of(sender)
    )


def _stays_in_charge(history: History, link: Link, lightly: bool) -> bool:
    """Say whether the work comes back to the sender, which can then apply what it knows.

    A caller that consults no model afterwards does so only `lightly`.
    """
    flow, sender = history.derived(Flow), link.sender
    if link.receiver.parent == sender.seq:
        prompts = history.derived(Knowledge).prompts(sender)
        thinks_again = bool(prompts) and history.order.before(link.receiver, prompts[-1])
        return thinks_again or (lightly and sender.result != link.receiver.result)
    return flow.returns_to_sender(link) or (link.receiver.agent, sender.agent) in flow.routes


def _was_worked_on(history: History, sender: Agent, fact: Fact, facts: list[Fact]) -> bool:
    """Say whether the sender computed something from a fact, or its model chose among several."""
    knowledge = history.derived(Knowledge)
    given = knowledge.of_act(sender, "got", "prompted")
    said = [
        other
        for item in knowledge.items_of(sender, "gave")
        for field in item.fields()
        for line in field.text.splitlines()
        for other in field_facts(field, line)
        if other.series == fact.series and other.identity != fact.identity
    ]
    if fact.kind in ("amount", "date", "time") and any(not is_known(f, given) for f in said):
        return True
    asked = {other.identity for other in facts}
    return bool(knowledge.prompts(sender)) and any(
        other.identity in asked and other.kind == "id" for other in said
    )


def _thing_told(history: History, receiver: Agent, fact: Fact) -> str | None:
    """Return the word for what a fact belongs to, if the receiver's input speaks of that."""
    knowledge = history.derived(Knowledge)
    things = set(Wanted.named(fact.label).words[-2:]) - VAGUE
    way: Literal["prompted", "got"] = "prompted" if knowledge.prompts(receiver) else "got"
    for item in knowledge.items_of(receiver, way):
        for field in item.fields():
            if not field.is_briefing and not isinstance(item.event, Return):
                for word in re.findall(r"[^\W\d_]+", field.text):
                    if things.intersection(Wanted.named(name_words(word)).words):
                        return str(word)
    return None


def _loss(history: History, part: Part, link: Link, thing: str | None) -> Loss:
    sender, receiver, text = link.sender.agent, link.receiver.agent, part.fact.text
    what = repr(text) if part.kind == "fact" else f"the {part.kind} {preview(text, 80)}"
    message = f"{sender} knew {what} from the request, but it reached neither {receiver} nor anyone"
    message += " later, and no tool or final result used it."
    if thing:
        message += f" {receiver} is told about the {thing}, with none of the request's hard facts."
    return Loss(
        severity="error" if thing else "warning",
        route=(link,),
        receiver=link.receiver,
        subject=text if part.kind == "fact" else preview(text, 80).strip('"'),
        name=name_of(part.fact) if part.kind == "fact" else part.kind,
        missing=text,
        message=message,
        fix=f"Pass it on to {receiver}, or name it in `omits` if it is withheld on purpose.",
        knew=exhibit_knowing(history, link.sender, text),
    )
