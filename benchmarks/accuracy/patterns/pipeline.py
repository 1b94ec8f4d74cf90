"""Stages that pass a job on, as fields or as prose. The last one calls a tool and answers."""

import json
from typing import Any

from pydantic import create_model

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, tool

_ID_LOST = ("required", "looked-up", "asked-for", "placeholder", "in-answer", "made-up")
FAULTS = (*_ID_LOST, "all-facts", "date", "constraint", "huge", "card", "payload-model")
_NEAR_MISSES = ("finds-it-itself", "omitted", "used-on-the-way", "new-id", "blank-option")
_CARD = "4111 1111 1111 1111"


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    twist = fault or case.either(None, None, None, *_NEAR_MISSES)
    *senders, last = names = story.roles[: case.either(2, 3, 3, 4, 5)]
    # A payload model is the receiver's, and a card is unused by whoever gets it: one hop each.
    hop = len(senders) - 1
    hop = hop if fault in ("payload-model", "card", "huge") else case.chance.randint(0, hop)
    as_fields = case.coin() or fault in ("required", "looked-up", "payload-model")
    by_message = case.coin() or fault in ("looked-up", "payload-model")
    constraint = story.pick("constraints") if fault == "constraint" or case.coin() else ""
    card = f"Use card {_CARD}." if fault == "card" or (not fault and case.coin()) else ""
    request = " ".join(filter(None, (story.request, constraint, card)))
    goal = request if not fault and not card and case.coin() else None
    omitted = [story.spell_date()] if twist == "omitted" else None

    def content(at: int) -> Any:
        lost = twist if at >= hop else None
        facts = story.record()
        if lost in (*_ID_LOST, "all-facts", "finds-it-itself"):
            del facts[story.key]
        if lost in ("date", "all-facts", "omitted", "used-on-the-way"):
            del facts["due"]
        if lost == "all-facts":
            del facts["amount"]
        extras = {"task": story.say("instructions"), "note": story.notes[at]}
        if constraint and lost != "constraint":
            extras["rule"] = constraint
        if lost == "huge":
            extras["attachment"] = story.prose(14_000)
        if lost == "card" or (fault == "card" and at < hop):
            extras["payment"] = _CARD
        if lost == "payload-model":
            facts[story.key] = [story.id]
        if as_fields:
            return facts | extras
        told = story.say("details") if len(facts) == 3 else ", ".join(map(str, facts.values()))
        return " ".join([*extras.values(), told])

    def stage(at: int) -> Any:
        def send(work: Any) -> Any:
            if at and isinstance(work, str) and by_message:
                agtrace.receive(work)
            if fault == "card" and at:
                tool(f"verify_{at}")(card=_CARD)
            if twist == "used-on-the-way" and at == hop:
                tool("set_reminder")(day=story.spell_date())
            if not by_message:
                return content(at)
            instructions = story.say("instructions")
            message = agtrace.handoff(
                names[at + 1], content(at), instructions=instructions, original_goal=goal
            )
            return message.model_dump_json() if case.coin() and names[at + 1] != last else message

        return cast(names[at], send, omits=omitted if at == hop else None)

    def finish(work: Any) -> str:
        if fault == "asked-for":
            return story.say("asks")
        if fault in ("required", "all-facts"):
            return story.pick("closings")
        used = story.another_id() if fault == "made-up" else story.id
        if fault in ("placeholder", "in-answer"):
            used = story.say("placeholders")
        if fault == "in-answer":
            return story.say("answers", id=used or "[ID]")
        if twist == "finds-it-itself":
            used = tool(f"latest_{story.thing}", story.id)()
        elif by_message and as_fields and fault in (None, "looked-up"):
            used = work.payload.get(story.key)
            work.payload.get("attachments")  # an optional field, which nobody ever had
        arguments = {story.key: used, "amount": story.amount}
        arguments |= {"comment": case.either("", None)} if twist == "blank-option" else {}
        successor = tool(f"{story.action}_{story.thing}", story.another_id())(**arguments)
        if twist == "new-id":
            return story.say("answers", id=successor)
        return json.dumps({"done": True}) if case.coin() else story.pick("closings")

    contract: dict[str, Any] = {}
    complete = not fault and as_fields and twist != "finds-it-itself"
    if fault == "required" or (complete and case.coin()):
        contract["requires"] = [story.key]
    if fault == "payload-model" or (complete and by_message and case.coin()):
        contract["payload"] = create_model("Job", **{story.key: (str, ...)})
    with case.trace(request):
        work = request
        for at in range(len(senders)):
            work = stage(at)(work)
        cast(last, finish, **contract)(work)

    sender, ends = names[hop], (names[hop + 1], last)
    if fault in (*_ID_LOST, "all-facts"):
        return error("dropped-context", sender, others=ends)
    return {
        "date": warning("dropped-context", sender, others=ends),
        "constraint": warning("dropped-context", sender, others=ends),
        "huge": warning("bloat", sender, others=ends),
        "card": warning("leak", sender, last),
        "payload-model": error("schema", sender, others=ends),
    }.get(fault)
