"""The list of runs."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

import streamlit as st

from agtrace.audit.catalogue import Catalogue
from agtrace.audit.overview import Headline, Overview, mentions, recurring
from agtrace.events import Status
from agtrace.recording import RunInfo
from agtrace.ui import address, looks, widgets, words
from agtrace.ui.markup import Content, Html, command, figure, notice, show, table, tag

_PAGE = 25
_COLUMNS = (
    "Run",
    "Findings",
    "Status",
    "Agents",
    ">Events",
    ">Duration",
    ">Tokens",
    ">Cost",
    ">Started",
)


def page(catalogue: Catalogue) -> Sequence[RunInfo]:
    """Draw the list, and return the runs that it still needs audited."""
    runs = catalogue.runs()
    place = tag("span.muted.path", catalogue.store.place)
    show(tag("header", looks.brand(), tag("h1", "Runs"), tag("span.grow"), place))
    if problems := catalogue.store.unreadable:
        show(notice("Some runs are not listed", [tag("p", each.message) for each in problems[:5]]))
    if not runs:
        show(_first_steps())
        return ()
    catalogue.audit_some(runs[:_PAGE])
    chosen = _filtered(catalogue, runs)
    shown, pager = address.paged(chosen, _PAGE)
    catalogue.audit_some(shown)
    waiting = [run for run in runs if not catalogue.is_audited(run)]
    rows = [_row(run, catalogue.overview(run)) for run in shown]
    show(
        _progress(len(runs), sum(catalogue.overview(run) is None for run in waiting)),
        _recurring(recurring(filter(None, map(catalogue.overview, runs)))),
        tag(".scrolls", table(_COLUMNS, rows, "runs")) if rows else notice("No run matches"),
        pager,
    )
    return [*shown, *waiting]


def _filtered(catalogue: Catalogue, runs: list[RunInfo]) -> list[RunInfo]:
    overviews = {run.id: catalogue.overview(run) for run in runs}
    findings = {run: found.findings if found else () for run, found in overviews.items()}
    with st.container(horizontal=True):
        search = widgets.search("Search by name, id, goal, agent or key", "search")
        status = widgets.choice("Any status", get_args(Status), "status")
        kinds = sorted({finding.kind for own in findings.values() for finding in own})
        kind = widgets.choice("Any finding", ("errors", "warnings", *kinds), "kind")
    identity = address.text("finding")
    return [
        run
        for run in runs
        if status in (None, run.status)
        and (not kind or any(kind in (f.kind, f"{f.severity}s") for f in findings[run.id]))
        and (not identity or any(finding.id == identity for finding in findings[run.id]))
        and (not search or mentions(run, overviews[run.id], search))
    ]


def _row(run: RunInfo, overview: Overview | None) -> Html:
    known = overview or Overview()
    target = address.link(run=run.id, finding=address.text("finding"))
    figures = (
        run.events,
        words.duration(run.seconds or None),
        known.tokens,
        words.money(known.cost),
        words.moment(run.opened.time),
    )
    return tag(
        "tr.linked",
        tag(
            "td",
            tag("a.name.opens.clip", run.name or run.id, href=target),
            tag("code.muted", run.id[:12]),
        ),
        tag("td", tag(".chips", _verdict(run, overview))),
        tag("td", looks.status(run.status)),
        tag("td.muted", tag(".two-lines", _some(known.agents))),
        map(figure, figures),
    )


def _verdict(run: RunInfo, overview: Overview | None) -> Content:
    if overview is None:
        return tag("span.muted", "Auditing…")
    if overview.problem:
        return tag("span.bad", "Not audited", title=overview.problem)
    first = {(f.kind, f.severity): f.id for f in reversed(overview.findings)}
    counts = Counter((finding.kind, finding.severity) for finding in overview.findings)
    chips = [
        looks.chip(
            kind,
            severity,
            [kind, tag("b", number)],
            address.link(run=run.id, finding=first[kind, severity]),
        )
        for (kind, severity), number in counts.items()
    ]
    clean = "None in what was seen" if overview.coverage else "None found"
    return chips or tag("span.muted", clean, title="\n".join(overview.coverage[:5]) or None)


def _some(agents: Sequence[str]) -> str:
    named = ", ".join(words.cut(agent, 24) for agent in agents[:4])
    return named + (f" and {len(agents) - 4:,} more" if len(agents) > 4 else "")


def _recurring(repeated: list[tuple[Headline, int]]) -> Content:
    chosen = address.text("finding")
    cards = [
        tag(
            "a.card.recurs.on" if finding.id == chosen else "a.card.recurs",
            tag(
                ".line",
                looks.symbol(finding.kind),
                tag("b", finding.kind),
                tag("span.grow"),
                f"{runs:,} runs",
            ),
            tag(
                ".clip",
                tag("code", finding.subject[:200]),
                " ",
                tag("span.muted", _some(finding.agents)),
            ),
            href=address.link(finding=None if finding.id == chosen else finding.id),
            style=looks.tint(finding.kind),
        )
        for finding, runs in repeated[:12]
    ]
    undo = tag("a", "Show all runs", href=address.link()) if chosen else None
    return bool(cards or chosen) and [
        tag("h3", "Findings that recur", undo),
        tag(".recurring", cards),
    ]


def _progress(total: int, waiting: int) -> Content:
    text = f"Audited {total - waiting:,} of {total:,} runs. Search and counts cover those so far."
    return waiting > 0 and tag("p.muted.working", text)


def _first_steps() -> Html:
    return notice(
        "No runs yet",
        tag("p", "Record a program, unchanged. It appears here as soon as it starts."),
        command("agtrace", "run", "--", "python", "app.py"),
        tag("p", "Or record five small teams, offline, that show what agtrace finds."),
        command("agtrace", "demo"),
    )
