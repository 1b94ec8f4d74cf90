"""A part of the request stops at one agent, and nothing is done with it."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Literal

from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing, is_omitted, name_of
from agtrace.audit.detectors.context.dropped.parts import Part, parts_of_request
from agtrace.audit.detectors.context.dropped.spent import is_spent, may_be_spent
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.flow import Flow, Link
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import VAGUE, Wanted
from agtrace.audit.text.request import put_to_use, request_of
from agtrace.audit.text.spelling import is_known, share_known
from agtrace.audit.text.words import content_words, last_phrase, name_words, sentences, word_set
from agtrace.events import Agent, Return
from agtrace.summary import preview

_CLASSIFIES = word_set("topic category tag label class")
_DOCUMENTS = word_set("report draft page")
_PEOPLE = word_set("customer")
_ASIDE = regex(r"(?i)(\w+)(?: \([a-z :#.]{0,24}|, (?:number|no\.|id|ref(?:erence)?):? #?)$")
"""A thing and then its id: "my laptop (asset tag LT-917)", "my order, number 4471"."""
_AN_ARTICLE = regex(r"(?i)\b(?:the|an?|my|our) $")
_NEXT_WORD = regex(r" ([a-z]+)")
"""After an article, a fact describes what follows it: "the 3pm standup"."""


def unsent_request(history: History) -> Iterator[Loss]:
    if all(link.assumed for link in history.derived(Flow).links):
        return
    parts = parts_of_request(history)
    facts = [part.fact for part in parts if part.kind == "fact"]
    for part in parts:
        link = None if part.is_in(history.derived(put_to_use)) else _dead_end(history, part)
        if link and (loss := _judge(history, part, link, facts)):
            yield loss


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
    if is_spent(history, link.sender, fact, facts) or _stays_in_charge(
        history, link, lightly=False
    ):
        return None
    all_gone = not any(_goes_on(history, link.sender, other) for other in facts)
    thing = _thing_told(history, link.receiver, part) if all_gone else None
    is_sure = thing and not may_be_spent(history, link.sender, thing)
    return _loss(history, part, link, thing if is_sure else None)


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


def _thing_told(history: History, receiver: Agent, part: Part) -> str | None:
    """Return the word for what a fact belongs to, if the receiver's input speaks of that."""
    knowledge, things = history.derived(Knowledge), _things_of(history, part)
    way: Literal["prompted", "got"] = "prompted" if knowledge.prompts(receiver) else "got"
    for item in knowledge.items_of(receiver, way):
        for field in item.fields():
            is_class = field.text.isalpha() and _CLASSIFIES.intersection(name_words(field.key))
            if not (field.is_briefing or is_class or isinstance(item.event, Return)):
                words = re.findall(r"[^\W\d_]+", field.text)
                for is_thing, phrase in groupby(words, partial(_is_among, things)):
                    if is_thing:
                        return str([*phrase][-1])
    return None


def _things_of(history: History, part: Part) -> set[str]:
    """Return the words for what a fact may belong to."""
    fact = part.fact
    things = set(Wanted.named(fact.label).words[-2:]) - VAGUE
    before, _, after = part.gist.partition(fact.text)
    if fact.kind == "id" and (aside := _ASIDE.search(before[-80:])):
        things |= set(Wanted.named(last_phrase(aside[1])).words[-1:]) - VAGUE
    elif _AN_ARTICLE.search(before[-8:]) and (noun := _NEXT_WORD.match(after)):
        things |= set(Wanted.named(name_words(noun[1])).words) - VAGUE
    if fact.kind == "link":
        things |= _DOCUMENTS.intersection(fact.label[-1:])
    if fact.kind == "id" and len(fact.series) > 2:  # ORD-4471, wherever the order is named
        things |= {word for word in content_words(part.gist) if word.startswith(fact.series)}
        things.discard(fact.series)
    if part.is_a_budget:  # it belongs to whatever is asked for, after a sentence's verb
        for words in map(content_words, sentences(part.gist)):
            things |= set(Wanted.named(tuple(words[1:] or words)).words) - VAGUE - _PEOPLE
    elif fact.kind == "amount" and fact.key:
        goods = (x.text for x in history.derived(request_of) if x.key in ("item", "product"))
        things.update(content_words(" ".join(goods)))
    return things


def _is_among(things: set[str], word: str) -> bool:
    return not things.isdisjoint(Wanted.named(name_words(word)).words)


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
        knew=partial(exhibit_knowing, history, link.sender, text),
    )
