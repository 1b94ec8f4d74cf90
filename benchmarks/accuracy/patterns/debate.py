"""Peers who each take a side and hear their neighbour's, and a chair who settles the matter."""

import asyncio
from typing import Any

import agtrace

from ..case import Case, Planted, error, warning
from ..parts import cast, until_stuck

FAULTS = ("no-vote", "dissent-after", "close-call", "critical", "verdicts", "all-listen-first")


def play(case: Case) -> Planted | None:
    story, fault = case.story, case.fault
    chair, *peers = story.roles[: 3 if fault == "verdicts" else case.either(3, 4)]
    dissenter, *majority = peers
    twist = fault or case.either("vote", "vote", "respelled", "persuaded", "human")
    subject, (usual, unusual) = story.pick("topics"), story.some("options", 2)
    yes, no = story.pick("verdicts")
    goal = f"Decide on {subject} for {story.thing} {story.id}."
    confidences = dict(zip(peers, (0.3, 0.9, 0.6), strict=False)) if case.coin() else {}
    if twist in ("close-call", "human"):
        confidences = dict(zip(peers, (0.78, 0.82, 0.8), strict=False))
    inboxes: dict[str, asyncio.Queue[Any]] = {name: asyncio.Queue() for name in peers}
    positions: list[str] = []

    def take_side(name: str) -> str:
        if twist == "verdicts":
            return story.say("rulings", verdict=no if name == dissenter else yes)
        other = f" {usual.upper()} " if twist == "respelled" else unusual
        side = other if name == dissenter else usual
        critical = twist in ("critical", "human")
        agtrace.claim(subject, side, confidence=confidences.get(name), critical=critical)
        return side

    def peer(name: str) -> Any:
        async def argue() -> str:
            if twist == "all-listen-first":
                agtrace.receive(await inboxes[name].get())
            side = take_side(name)
            if twist != "verdicts":  # reviewers who heard each other might be said to have picked
                neighbour = peers[peers.index(name) - 1]
                await inboxes[neighbour].put(agtrace.handoff(neighbour, side, original_goal=goal))
                agtrace.receive(await inboxes[name].get())
            if twist == "persuaded" and name == dissenter:
                agtrace.claim(subject, side := usual)
            positions.append(side)
            return side

        return cast(name, argue)

    def settle(heard: list[str]) -> None:
        if twist not in ("no-vote", "verdicts", "respelled", "persuaded"):
            strategy = "human" if twist == "human" else case.either("voting", "arbitration")
            agtrace.resolve(subject, usual, strategy=strategy)

    with case.trace(goal):
        until_stuck(*(peer(name)() for name in peers))
        if positions:
            cast(chair, settle)(positions)
        if twist == "dissent-after":
            cast(dissenter, lambda: agtrace.claim(subject, unusual))()
    return {
        "no-vote": error("unresolved-conflict", dissenter, others=majority),
        "dissent-after": error("unresolved-conflict", dissenter, chair),
        "close-call": warning("unsafe-resolution", others=[chair, *peers]),
        "critical": warning("unsafe-resolution", others=[chair, *peers]),
        "verdicts": warning("unresolved-conflict", *peers),
        "all-listen-first": error("deadlock", *peers),
    }.get(fault)
