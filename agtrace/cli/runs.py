"""`ls`, `show` and `sql`."""

import math
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agtrace.cli.source import FromOption, SinceOption, reading
from agtrace.cli.terminal import JsonOption, RunArgument, Styled, count, say, say_json, say_table
from agtrace.progress import tracked
from agtrace.summary import preview, short_location, summarise

if TYPE_CHECKING:
    from agtrace.recording import Recording, RunInfo


def ls(archive: FromOption = None, since: SinceOption = None, as_json: JsonOption = False) -> None:
    """List the runs, newest first."""
    with reading(archive, since) as source:
        runs = source.runs()
        if as_json:
            say_json([describe_run(run) for run in runs])
            return
        if not runs:
            source.require_runs()
        rows = [(run.id, run.name, run.status, run.events, _started(run)) for run in runs]
        say_table(("id", "name", "status", "events", "started"), rows)


def show(run: RunArgument, archive: FromOption = None, as_json: JsonOption = False) -> None:
    """Print a run's timeline."""
    from agtrace.store.references import open_run, skim_run

    with reading(archive) as source:
        _say_run((open_run if as_json else skim_run)(source, run), as_json)


def _say_run(recording: "Recording", as_json: bool) -> None:
    from agtrace.audit.usage import usage_by_agent
    from agtrace.recording import describe

    info = recording.info
    if as_json:
        usage = usage_by_agent(recording)
        agents = [{"agent": agent, **vars(used)} for agent, used in usage.agents.items()]
        events = map(describe, recording.events)
        totals = {"total": vars(usage.total), "agents": agents}
        say_json(describe_run(info) | {"events": events, "usage": totals})
        return
    say(Styled(f"{info.name} ({info.id})", bold=True), f": {info.status}, ",
        count(info.events, "event"), f", started {_started(info)}")  # fmt: skip
    if info.opened.goal is not None:
        say(f"goal: {preview(info.opened.goal, 200)}")
    rows = (
        (event.seq, event.agent or "-", event.kind, short_location(event.location) or "",
         summarise(event))
        for event in tracked(recording.events, "Describing events")
    )  # fmt: skip
    say_table(("seq", "agent", "kind", "location", "what"), rows)
    if info.closed and info.closed.error:
        say(f"ended with {preview(info.closed.error, 200)}")
    usage = usage_by_agent(recording)  # only now, as the price list is slow to load
    if usage.total.calls:
        say()
        costs = [
            (name or "-", used.calls, f"{used.input:,}", f"{used.output:,}", _dollars(used.cost))
            for name, used in (*usage.agents.items(), ("total", usage.total))
        ]
        say_table(("agent", "model calls", "tokens in", "tokens out", "cost"), costs)


def sql(
    query: Annotated[str, typer.Argument()],
    archive: FromOption = None,
    since: SinceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Query the tables runs and events, and the views calls, reads, writes and handoffs."""
    with reading(archive, since) as source:
        columns, rows = source.query(query)
        if as_json:
            say_json(dict(zip(columns, map(_strict, row), strict=True)) for row in rows)
        else:
            say_table(columns, (list(map(_brief, row)) for row in tracked(rows, "Laying out rows")))


def describe_run(run: "RunInfo") -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "status": run.status,
        "events": run.events,
        "started": datetime.fromtimestamp(run.opened.time).astimezone().isoformat(),
        "seconds": run.seconds,
        "goal": run.opened.goal,
        "parent": run.opened.parent,
    }


def _started(run: "RunInfo") -> str:
    return f"{datetime.fromtimestamp(run.opened.time):%Y-%m-%d %H:%M:%S}"


def _brief(cell: Any) -> Any:
    return preview(cell, 400) if isinstance(cell, dict | list) else cell


def _dollars(cost: float | None) -> str:
    return "-" if cost is None else f"${cost:.4f}"


def _strict(cell: Any) -> Any:
    """Return a cell that strict JSON can hold."""
    if isinstance(cell, dict):
        return {str(key): _strict(item) for key, item in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_strict, cell))
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
