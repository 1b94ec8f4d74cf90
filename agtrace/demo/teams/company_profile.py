"""An unresolved conflict: the researcher says 500 employees, the editor 800, and both ship."""

from typing import Any

import agtrace


@agtrace.tool
def look_up(source: str) -> int:
    return {"annual report": 500, "press release": 800}[source]


@agtrace.agent
def researcher(state: dict[str, Any]) -> None:
    employees = look_up("annual report")
    agtrace.claim("employees", employees, confidence=0.9)
    state["summary"] = f"{state['company']} has {employees} employees."


@agtrace.agent
def editor(state: dict[str, Any]) -> None:
    employees = look_up("press release")
    agtrace.claim("employees", employees, confidence=0.6)
    state["headline"] = f"{state['company']} grows to {employees} employees"


@agtrace.agent
def publisher(state: dict[str, Any]) -> str:
    return f"{state['headline']}\n{state['summary']}"


with agtrace.trace("company-profile", goal="Publish a short profile of Brightloom"):
    state = agtrace.shared({"company": "Brightloom"})
    researcher(state)
    editor(state)
    print(publisher(state))
