"""A `handoff()` says neither what the work is for nor what to do."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing, is_omitted
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.fields import fields, is_empty, text_of
from agtrace.audit.text.flow import Flow, Link
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.spelling import essence, share_known, words_between_facts
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Handoff, Receive
from agtrace.summary import preview

_DIRECTIONS = word_set("goal objective instruction task question query request brief prompt")
_COMMANDS = ("action", "command", "operation")
_AN_ORDER = regex(
    r"(?i)(?:please|kindly|(?:can|could|would) you) "
    r"|(?!(?:in|on|at|for|from|with|by|after|during|over|is|are|was) )[a-z]+(?<!ing)(?<!ed) "
    r"(?!(?:\S+ ){1,3}(?:is|are|was|were)\b)(?:this|these|the following|the(?: \S+){4})\b"
)
_KNEW = 0.8
_LEARNED = 0.6


def lost_goals(history: History) -> Iterator[Loss]:
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)
    for link in flow.links:
        if not _is_undirected(link) or knowledge.is_obscure(link.receiver):
            continue
        goal = None if flow.returns_to_sender(link) else _goal_of_sender(history, link)
        if goal is None or is_omitted(history, (link,), goal, name_words("original_goal")):
            continue
        # Its ids and amounts do not say what is to be done with them.
        told = knowledge.of_agent(link.receiver.agent, "got", "prompted")
        words = {word for line in text_of(goal).splitlines() for word in words_between_facts(line)}
        if sum(word in told for word in words) >= _LEARNED * len(words):
            continue
        sender, receiver = link.sender.agent, link.receiver.agent
        yield Loss(
            severity="warning" if _may_speak_for_itself(knowledge, link) else "error",
            route=(link,),
            receiver=link.receiver,
            subject="original_goal",
            name="original_goal",
            missing=text_of(goal),
            message=f"{sender} handed work to {receiver} with neither goal nor instructions, and "
            f"{receiver} never learned the goal {preview(goal, 80)}.",
            fix="Give the handoff `original_goal=` or `instructions=`.",
            knew=partial(exhibit_knowing, history, link.sender, goal),
        )


def _is_undirected(link: Link) -> bool:
    sent, arrived = link.sent, link.arrived
    if not isinstance(sent, Handoff) or not isinstance(arrived, Receive):
        return False
    if sent.via == "bus" or sent.to == "user" or sent.to.startswith("topic:"):
        return False
    return (
        is_empty(arrived.goal)
        and is_empty(arrived.instructions)
        and not any(
            " " in field.text and _DIRECTIONS.intersection(name_words(field.key)[-1:])
            for field in fields([arrived.payload, arrived.metadata])
        )
    )


def _may_speak_for_itself(knowledge: Knowledge, link: Link) -> bool:
    """Say whether a message is a report, or has a payload that reads as an order."""
    sent = link.sent
    # Code may only store a result. A model is to do something with it, and is not told what for.
    tasks = ("task", "result") if knowledge.prompts(link.receiver) else ("task",)
    return isinstance(sent, Handoff) and (
        sent.type not in tasks
        or any(
            field.text and (field.key in _COMMANDS or _AN_ORDER.match(field.text))
            for field in fields(sent.payload)
        )
    )


def _goal_of_sender(history: History, link: Link) -> Any:
    knowledge, opened = history.derived(Knowledge), history.info.opened
    moment = knowledge.position[link.sent.seq]
    known = knowledge.of_agent(link.sender.agent).until(moment)
    goals = [opened.goal]
    for route in history.derived(Flow).upstream(link.sender, link.sent):
        if len(route) > 1:
            break
        if isinstance(route[0].arrived, Receive):
            goals.append(route[0].arrived.goal)
    if opened.goal is None and isinstance(opened.arguments, dict):
        goals += [
            text for text in opened.arguments.values() if isinstance(text, str) and " " in text
        ]
    return next(
        (goal for goal in goals if essence(goal) and share_known(goal, known) >= _KNEW), None
    )
