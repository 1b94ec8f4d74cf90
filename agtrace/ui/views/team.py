"""What a run was asked and what each agent did, for when there is no finding to explain."""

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


def summary(run: OpenRun) -> Content:
    opened, closed = run.info.opened, run.info.closed
    parts = {"Goal": opened.goal, "Arguments": opened.arguments, "Result": closed and closed.result}
    cards = [tag(".card", tag("h3", name), values.draw(v)) for name, v in parts.items() if v]
    usages = run.derived(usage_by_agent).agents
    rows = []
    for agent, counts in list(run.derived(tally).items())[:_MOST_AGENTS]:
        usage = usages.get(agent, Usage())
        figures = [*map(counts.__getitem__, _COUNTED), usage.input + usage.output]
        cells = *map(figure, figures), figure(words.money(usage.cost))
        if agent or any(counts[kind] for kind in _COUNTED if kind != "read"):
            rows.append(tag("tr", tag("td", looks.agent(agent)), cells))
    header = ("Agent", *(f">{name}" for name in (*_COUNTED.values(), "Tokens", "Cost")))
    return tag(".exhibits", cards), table(header, rows, "team") if rows else None
