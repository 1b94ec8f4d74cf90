"""A healthy team: research, write, review, revise."""

from typing import Any

import agtrace


@agtrace.tool
def search(query: str) -> list[str]:
    return ["Tides follow the moon.", "Most coasts have two high tides a day."]


@agtrace.agent(reads=["goal", "facts"], writes=["facts"])
def researcher(state: dict[str, Any]) -> None:
    state["facts"] += search(state["goal"])


@agtrace.agent(reads=["facts", "feedback"], writes=["draft"], requires=["facts"])
def writer(state: dict[str, Any]) -> None:
    title = "# Tides\n" if state["feedback"] else ""
    state["draft"] = title + " ".join(state["facts"])


@agtrace.agent(reads=["draft"], writes=["feedback"])
def reviewer(state: dict[str, Any]) -> bool:
    if state["draft"].startswith("#"):
        return True
    state["feedback"].append("Give it a title.")
    return False


goal = "A one-page summary of how tides work"
with agtrace.trace("article", goal=goal):
    state = agtrace.shared({"goal": goal, "facts": [], "draft": "", "feedback": []})
    researcher(state)
    writer(state)
    while not reviewer(state):
        writer(state)
    print(state["draft"])
