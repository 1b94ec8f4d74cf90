"""A writer and a reviewer who take turns on a draft in shared state."""

from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, get, new_state, put

FAULTS = ("same-feedback", "flip-flop", "endless", "blanked", "replaced-unread", "type-change")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    writer, reviewer, formatter = story.roles[:3]
    draft, tone = story.text_key, "tone"
    rounds = {"same-feedback": 4, "flip-flop": 5, "endless": 19}.get(fault, case.either(2, 4, 9))
    rewrites = case.coin()
    complaint = story.notes[0] + " " + story.notes[1]
    goal = story.say("instructions")

    def write(state: Any, feedback: Any) -> None:
        before = get(state, draft)
        put(state, draft, story.prose(25) if rewrites else f"{before} {story.prose(12)}".strip())
        if fault == "flip-flop" and get(state, tone) != "casual":
            put(state, tone, "casual")
        put(state, story.marker, "review")

    def review(state: Any, last: bool) -> Any:
        get(state, draft)
        if fault == "flip-flop" and get(state, tone) != "formal":
            put(state, tone, "formal")
        put(state, story.marker, "done" if last else "revise")
        if last:
            return None
        advice = complaint if fault == "same-feedback" else story.prose(14)
        return agtrace.handoff(writer, advice, type="feedback", original_goal=goal)

    def tidy(state: Any) -> None:
        if fault in ("blanked", "replaced-unread"):
            put(state, draft, "" if fault == "blanked" else story.notes[2])
        elif fault == "type-change":
            put(state, draft, {"body": get(state, draft)})
        else:
            put(state, draft, get(state, draft).upper())

    with case.trace(goal):
        state = new_state(case, {draft: "", tone: "plain", story.marker: "start"})
        feedback = None
        for number in range(1, rounds + 1):
            cast(writer, write)(state, feedback)
            if number < rounds or fault not in ("blanked", "replaced-unread"):
                feedback = cast(reviewer, review)(state, number == rounds)
        cast(formatter, tidy)(state)
    return {
        "same-feedback": warning("loop", reviewer, others=[writer]),
        "flip-flop": warning("loop", writer, reviewer),
        "endless": warning("loop", writer, reviewer),
        "blanked": error("overwrite", writer, formatter),
        "replaced-unread": warning("overwrite", writer, formatter),
        "type-change": warning("schema", writer, formatter),
    }.get(fault)
