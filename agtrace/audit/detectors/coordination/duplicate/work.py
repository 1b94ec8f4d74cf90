"""Tools that ran twice for one purpose."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from agtrace.audit.detectors.coordination.acts import NEARBY, carried, given_to, later_events
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.values import fingerprint, is_empty
from agtrace.audit.detectors.coordination.wording import both, quote, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.events import PART, Agent, Handoff, Read, Receive, Tool
from agtrace.recording.external.credit import leaves

_FAILURE = regex(r"(?i)\W*(?:\w*error|fail(?:ed|ure)|timed?.?out)\b")


def redeliveries(history: History) -> Iterator[Finding]:
    """Yield the messages that one agent was given twice, and worked on twice."""
    tools, originals = history.derived(work_by_delivery), _originals(history)
    previous: dict[object, Receive] = {}
    for delivery in history.of(Receive):
        if calls := tools.get(delivery.seq):
            key = originals.get(delivery.id, delivery.id), *addressee(delivery)
            first, previous[key] = previous.get(key), delivery
            if first and repeats(history, first, delivery):
                finding = explain_redelivery(first, tools[first.seq], delivery, calls)
                is_other_work = not {*map(_identity, tools[first.seq])} & {*map(_identity, calls)}
                is_redone = is_other_work and _read_news(history, first, delivery, calls)
                yield replace(finding, severity="warning") if is_redone else finding


def addressee(delivery: Receive) -> tuple[object, ...]:
    """Return who a delivery is for. Each group, subscriber and reader of a stream gets its own."""
    external = delivery.external
    if external is None or external.place.startswith("queue:"):
        return (delivery.agent,)
    in_a_group = external.entry and external.group
    return delivery.agent, external.group, None if in_a_group else delivery.seq // PART


def work_by_delivery(history: History) -> dict[int, list[Tool]]:
    """Return the tools that ran for each delivery, without those that fetch the next."""
    mail, fetchers = history.derived(Mail), {delivery.call for delivery in history.of(Receive)}
    tools: dict[int, list[Tool]] = defaultdict(list)
    marks: dict[int, dict[object, Receive]] = {}
    for tool in history.of(Tool):
        if (batch := mail.in_hand.get(tool.seq)) and tool.seq not in fetchers:
            delivery = batch[-1]
            if batch[0].external and len(batch) > 1:  # taken together, and worked on one by one
                own = marks[batch[0].seq] = marks.get(batch[0].seq) or _own_marks(batch)
                meant = (own[leaf] for leaf in leaves(tool.arguments) if leaf in own)
                delivery = max(meant, key=lambda each: each.seq, default=delivery)
            tools[delivery.seq].append(tool)
    return tools


def _own_marks(batch: list[Receive]) -> dict[object, Receive]:
    """Return the texts and numbers that only one message of a batch holds."""
    holders: dict[object, dict[str, Receive]] = defaultdict(dict)
    for delivery in batch:
        for leaf in leaves(delivery.payload):
            holders[leaf][delivery.id] = delivery
    marks = {leaf: own.popitem()[1] for leaf, own in holders.items() if len(own) == 1}
    return marks or {None: batch[-1]}


def _originals(history: History) -> dict[str | None, str]:
    """Return for each message that was put back in its queue as a copy the id that it first had."""
    originals: dict[str | None, str] = {}
    for sent in history.of(Handoff):
        if sent.external and (earlier := sent.external.repeats):
            originals[sent.id] = originals.get(earlier, earlier)
    return originals


def repeats(history: History, first: Receive, second: Receive) -> bool:
    """Say whether the second delivery led to all the work of the first, which had succeeded."""
    earlier, later = (history.derived(work_by_delivery)[each.seq] for each in (first, second))
    one, other = history.act_of(first), history.act_of(second)
    if not one or not other or _failed(earlier[-1]):
        return False
    if any(tool.outcome in ("error", "cancelled") for tool in earlier):
        return False
    if one is other and _is_an_argument(one, second):
        return False
    # How a worker ends says nothing of a message from which it went on to another.
    if one.outcome in ("error", "cancelled") and not history.derived(Mail).next_delivery(first):
        return False
    if not {tool.name for tool in earlier} <= {tool.name for tool in later}:
        return False
    same_calls = set(map(_identity, earlier)) <= set(map(_identity, later))
    mail = history.derived(Mail)
    same_input = one.arguments == other.arguments
    if len(mail.in_hand[later[0].seq]) > 1:  # beside a new message, an old one may be context
        return same_calls and (one is other or second.external is not None)
    sent = mail.by_id.get(second.id)
    is_broadcast = second.external and second.external.entry and not second.external.group
    if is_broadcast or (sent and sent.to.startswith("topic:")):  # subscribers can share a name
        return same_input and (one is other or not history.order.concurrent(one, other))
    return same_calls or same_input


def _is_an_argument(act: Agent, delivery: Receive) -> bool:
    """Say whether an act was called with a message. Each `receive()` of it is that one delivery."""
    return any(
        isinstance(value, dict) and value.get("id") == delivery.id for value in given_to(act)
    )


def _read_news(history: History, first: Receive, second: Receive, calls: list[Tool]) -> bool:
    """Say whether the second round of work began from what another agent wrote since the first."""
    position, act = history.order.position, history.act_of(second)
    for event in islice(later_events(history, act, second), NEARBY) if act else ():
        if event is calls[-1]:
            break
        write = history.by_seq.get(event.version or 0) if isinstance(event, Read) else None
        if write and write.agent != second.agent and position[write.seq] > position[first.seq]:
            return True
    return False


def _failed(tool: Tool) -> bool:
    """Say whether a tool raised or, as those for models do, gave its error as a result."""
    if tool.outcome in ("error", "cancelled"):
        return True
    if not isinstance(result := tool.result, dict):
        return isinstance(result, str) and bool(_FAILURE.match(result))
    status = result.get("status_code", result.get("status"))
    return (
        any(result.get(key) is False for key in ("ok", "success"))
        or any(map(result.get, ("error", "errors", "is_error", "isError")))
        or bool(_FAILURE.match(str(status)) or (type(status) is int and status >= 400))
    )


def explain_redelivery(
    first: Receive, earlier: list[Tool], second: Receive, later: list[Tool]
) -> Finding:
    once = earlier[-1]
    again = next(tool for tool in later if tool.name == once.name)
    agent, sender = who(second), second.sender or "the program"
    return Finding(
        kind="duplicate",
        severity="error",
        agents=tuple(dict.fromkeys(filter(None, (second.sender, second.agent)))),
        subject=once.name,
        message=f"One message from {sender} was delivered to {agent} twice, and {once.name} ran "
        "for it both times.",
        witness=(
            Exhibit("got", first, f"{agent} received", carried(first)),
            _call(once),
            Exhibit("got", second, f"{agent} received it again"),
            _call(again),
        ),
        location=again.location,
        why="Whatever the tool does to the world, such as charging a card, it has done twice.",
        fix="Remember the id of each message that was handled, and skip it when it comes again.",
    )


def repeated_calls(history: History) -> Iterator[Finding]:
    """Yield the tool calls that another agent had already made, with the same arguments."""
    wrappers = {act.within for act in history.of(Agent)}
    first: dict[tuple[str, str], Tool] = {}
    for tool in history.of(Tool):
        if not tool.agent or tool.outcome != "ok" or tool.seq in wrappers or tool.call:
            continue
        if tool.arguments is None:  # an import without content
            continue
        earlier = first.setdefault(identity := _identity(tool), tool)
        if earlier is not tool and _failed(earlier):
            earlier = first[identity] = tool
        # A tool without arguments, such as a clock, asks about the moment.
        asks_anew = is_empty(tool.arguments) and earlier.result != tool.result
        if earlier.agent == tool.agent or asks_anew:
            continue
        yield Finding(
            kind="duplicate",
            severity="warning",
            agents=both(earlier, tool),
            subject=tool.name,
            message=f"{earlier.agent} and {tool.agent} both called {tool.name} with "
            f"{quote(tool.arguments) if tool.arguments else 'no arguments'}.",
            witness=(_call(earlier), _call(tool)),
            location=tool.location,
            why="The second call costs time and money, and repeats any effect that the tool has.",
            fix="Call it once, and pass the result on or keep it in the state.",
        )


def _identity(tool: Tool) -> tuple[str, str]:
    return tool.name, fingerprint(tool.arguments)


def _call(tool: Tool) -> Exhibit:
    return Exhibit("acted", tool, f"{who(tool)} called {tool.name}", tool.arguments)
