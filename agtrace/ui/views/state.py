"""The state at any step, and one key's history."""

from bisect import bisect_right

import streamlit as st

from agtrace.audit.states import ABSENT, Change, Key, States, Version
from agtrace.events import State
from agtrace.ui import address, looks, values, widgets
from agtrace.ui.markup import Content, Html, notice, show, table, tag
from agtrace.ui.opened import OpenRun

_KEYS, _VERSIONS = 40, 12


def tab(run: OpenRun) -> None:
    states = run.derived(States)
    if not states.steps:
        hint = "State is what agents share: an argument that they change, or agtrace.shared()."
        show(notice("This run recorded no state", tag("p", hint)))
        return
    last = len(states.changes)
    number = min(max(address.number("step") or last, 1), last)
    if last > 1:
        widgets.slider("Step", "step", number, (1, last), label_visibility="collapsed")
    step = number - 1
    keys = states.keys_at(step)
    changed = [key for key in keys if _latest(states, key, step) == step]
    named = Key(address.text("state") or "", address.text("key"))
    chosen = named if named in states.steps else next(iter(changed or states.steps))
    shown, pager = address.paged(keys, _KEYS, keys.index(changed[0]) if changed else 0)
    several = len({key.state for key in states.steps}) > 1
    rows = [_row(run, states, key, step, key == chosen, several) for key in shown]
    show(_stepper(run, states.changes[step], number, last))
    present, history = st.columns([3, 2], gap="medium")
    with present:
        show(table(("Key", "Value", "Written by"), rows, "state"), pager)
    with history:
        show(
            tag("h3.as-typed", "History of ", tag("code", _name(chosen, several))),
            _history(run, states, chosen, step),
        )


def _latest(states: States, key: Key, step: int) -> int:
    steps = states.steps[key]
    return steps[bisect_right(steps, step) - 1]


def _stepper(run: OpenRun, change: Change, number: int, last: int) -> Html:
    if isinstance(change, State):
        what: Content = (tag("code", change.state), " as the run first saw it")
    else:
        verb = " deleted " if change.deleted else " wrote "
        what = looks.agent(change.agent), verb, tag("code", change.key)
    moves = [
        tag("a", label, href=address.link_here(step=to))
        if 1 <= to <= last
        else tag("span.faint", label)
        for label, to in (("Previous", number - 1), ("Next", number + 1))
    ]
    place = tag("span.muted.fixed", f"Step {number:,} of {last:,}")
    return tag(
        ".line.stepper", place, tag("span.clip", what), run.link_to(change), tag("span.grow"), moves
    )


def _row(run: OpenRun, states: States, key: Key, step: int, chosen: bool, several: bool) -> Content:
    version = states.version(key, step)
    if version is None or (version.value is ABSENT and version.step != step):
        return None
    target = address.link_here(state=key.state, key=key.name)
    return tag(
        "tr.linked" + ".on" * chosen,
        tag("td", tag("a", tag("code", _name(key, several)), href=target)),
        tag("td", _value(states, key, version, version.step == step, values.MEDIUM)),
        tag("td", _author(version), " ", run.link_to(version.change)),
    )


def _history(run: OpenRun, states: States, key: Key, step: int) -> Content:
    steps = states.steps[key]
    start = max(0, min(bisect_right(steps, step) - _VERSIONS // 2, len(steps) - _VERSIONS))
    later = len(steps) - start - _VERSIONS
    cards = []
    for version in filter(
        None, (states.version(key, at) for at in steps[start : start + _VERSIONS])
    ):
        found = None if isinstance(version.change, State) else run.flagged.get(version.change.seq)
        heading = tag(
            ".line",
            tag(
                "a.fixed",
                f"Step {version.step + 1:,}",
                href=address.link_here(step=version.step + 1, state=key.state, key=key.name),
            ),
            tag("span.clip", _author(version)),
            tag("span.grow"),
            run.chip(found) if found else None,
            run.link_to(version.change),
        )
        standing = (
            ".later"
            if version.step > step
            else ".on" * (version.step == _latest(states, key, step))
        )
        cards.append(
            tag(
                f".card.version{standing}",
                heading,
                _value(states, key, version, True, values.SMALL),
            )
        )
    return (
        start > 0 and tag("p.muted", f"{start:,} earlier versions"),
        cards,
        later > 0 and tag("p.muted", f"{later:,} later versions"),
    )


def _value(states: States, key: Key, version: Version, marked: bool, room: values.Room) -> Html:
    if version.value is ABSENT:
        return tag("span.muted", "deleted")
    before = states.version(key, version.step - 1) if marked else None
    if before and before.value is not ABSENT:
        return values.draw(version.value, room, against=before.value)
    return values.draw(version.value, room)


def _author(version: Version) -> Html:
    initial = isinstance(version.change, State)
    return tag("span.muted", "initial value") if initial else looks.agent(version.change.agent)


def _name(key: Key, several: bool) -> str:
    if key.name is None:
        return key.state
    return f"{key.state}: {key.name}" if several else key.name
