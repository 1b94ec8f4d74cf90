"""Work goes round a cycle of agents more often than the cap allows."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

from agtrace.audit.detectors.context.loop.report import loop_finding
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.text.flow import Flow, Link
from agtrace.audit.text.speech import is_aside
from agtrace.events import Agent, Write

Hop = tuple[str | None, str | None]


def long_cycles(history: History) -> Iterator[Finding]:
    cap, links = history.settings.loop_rounds, _links(history)
    taken: dict[Hop, list[Link]] = defaultdict(list)
    for link in links:
        taken[link.sender.agent, link.receiver.agent].append(link)
    frequent = {hop for hop, own in taken.items() if len(own) > cap and hop[0] != hop[1]}
    rounds = _rounds(history, links, frequent) if frequent else Counter()
    onward: dict[str | None, list[str]] = defaultdict(list)
    for (sender, receiver), count in rounds.items():
        if count >= cap:  # the hop that closes a cycle is taken once less than the others
            onward[sender].append(str(receiver))
    reported: set[Hop] = set()
    for hop, count in rounds.most_common():
        if count > cap and hop not in reported:
            cycle = _agents_on(hop, onward)
            reported.update(pairwise((*cycle, cycle[0])))
            first, last = taken[hop][0], taken[hop][-1]
            yield loop_finding(
                cycle,
                " -> ".join(map(str, (*cycle, cycle[0]))),
                f"Work went from {hop[0]} to {hop[1]} and back for {count} rounds, past the cap of "
                f"{cap}.",
                (
                    Exhibit("repeat", first.arrived, f"{hop[1]} began the first round"),
                    Exhibit("repeat", last.arrived, f"{hop[1]} began the last round"),
                ),
                stable_subject="rounds",
            )


def _links(history: History) -> list[Link]:
    if history.info.opened.source == "transcript":
        turns = [act for act in history.of(Agent) if not is_aside(history, act)]
        return [Link(sender, receiver, sender, receiver) for sender, receiver in pairwise(turns)]
    links = [link for link in history.derived(Flow).links if not link.assumed]
    position = history.order.position
    return sorted(links, key=lambda link: position[link.arrived.seq])


def _rounds(history: History, links: list[Link], hops: set[Hop]) -> Counter[Hop]:
    """Return how often each hop lies on one chain of causes. A fan-out is no chain."""
    position = history.order.position
    behind: dict[int, list[tuple[int, dict[Hop, int]]]] = defaultdict(list)
    most: Counter[Hop] = Counter()
    last_from = {link.sender.seq: link for link in links}
    for link in links:
        sender = behind.get(link.sender.seq, [])
        if last_from[link.sender.seq] is link:  # no chain will pass through this act again
            del last_from[link.sender.seq]
            behind.pop(link.sender.seq, None)
        moment = position[(link.arrived if isinstance(link.sent, Write) else link.sent).seq]
        known = bisect_right(sender, moment, key=itemgetter(0))
        chain = sender[known - 1][1] if known else {}
        if (hop := (link.sender.agent, link.receiver.agent)) in hops:
            chain = {**chain, hop: chain.get(hop, 0) + 1}
            most[hop] = max(most[hop], chain[hop])
        if chain and link.receiver.seq in last_from:
            receiver = behind[link.receiver.seq]
            earlier = receiver[-1][1].items() if receiver else ()
            longer = {hop: count for hop, count in earlier if count > chain.get(hop, 0)}
            receiver.append((position[link.arrived.seq], chain | longer if longer else chain))
    return most


def _agents_on(hop: Hop, onward: dict[str | None, list[str]]) -> list[str | None]:
    cycle, last = dict.fromkeys(hop), hop[1]
    while hop[0] not in onward[last] and (unseen := [to for to in onward[last] if to not in cycle]):
        last = min(unseen)
        cycle[last] = None
    return list(cycle)
