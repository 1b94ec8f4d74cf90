"""What a run was asked and what each agent did, for when there is no finding to explain."""

from collections import Counter
from itertools import islice

from agtrace.audit.overview import tally
from agtrace.audit.usage import Usage, usage_by_agent
from agtrace.ui import looks, values, words
from agtrace.ui.markup import Content, figure, table, tag
from agtrace.ui.opened import OpenRun

_MOST_AGENTS = 50
_COUNTED = {
    "agent": "Acts",
    "read": "Reads",
    "write": "Writes",
    "handoff": "Handoffs",
    "tool": "Tool calls",
    "model": "Model calls",
}
_COLUMNS = (*_COUNTED.values(), "Tokens", "Cost")


def summary(run: OpenRun) -> Content:
    opened, closed = run.info.opened, run.info.closed
    parts = {"Goal": opened.goal, "Arguments": opened.arguments, "Result": closed and closed.result}
    cards = [tag(".card", tag("h3", name), values.draw(v)) for name, v in parts.items() if v]
    usages = run.derived(usage_by_agent).agents
    figures = {
        agent: _figures(counts, usages.get(agent, Usage()))
        for agent, counts in islice(run.derived(tally).items(), _MOST_AGENTS)
        if agent or agent in usages
    }
    columns = [name for name in _COLUMNS if any(own[name] for own in figures.values())]
    rows = [
        tag("tr", tag("td", looks.agent(agent)), [figure(own[name]) for name in columns])
        for agent, own in figures.items()
    ]
    header = "Agent", *(f">{name}" for name in columns)
    return tag(".exhibits", cards), table(header, rows, "team") if rows else None


def _figures(counts: Counter[str], usage: Usage) -> dict[str, int | str]:
    counted = {name: counts[kind] for kind, name in _COUNTED.items()}
    return {**counted, "Tokens": usage.input + usage.output, "Cost": words.money(usage.cost)}
