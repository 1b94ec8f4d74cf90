"""A pipeline as a LangGraph graph, since only a framework can discard a write."""

import operator
from typing import Annotated, Any, TypedDict

from ..case import Case, Planted, error

FAULTS = ("in-place", "unknown-key")


def play(case: Case) -> Planted | None:
    from langgraph.graph import START, StateGraph

    story, fault = case.story, case.fault
    names = story.roles[: case.either(2, 3, 4)]
    careless = case.either(*names)
    log, text = story.list_key, story.text_key
    schema = TypedDict("Schema", {log: Annotated[list, operator.add], text: str})

    def node(name: str) -> Any:
        def step(state: Any) -> dict[str, Any]:
            note = story.notes[names.index(name)]
            revised = f"{state[text]} {note}"
            if name == careless and fault == "in-place":
                state[text] = revised
                return {log: [note]}
            key = story.other_text_key if name == careless and fault else text
            return {log: [note], key: revised}

        return step

    graph = StateGraph(schema)
    for before, name in zip([START, *names], names, strict=False):
        graph.add_node(name, node(name))
        graph.add_edge(before, name)
    with case.trace():
        graph.compile().invoke({log: [], text: story.say("instructions")})
    readers = names[names.index(careless) + 1 :]
    return error("discarded-write", careless, others=readers) if fault else None
