"""Tools that ran twice for one purpose."""

from collections import defaultdict
from collections.abc import Iterator

from agtrace.audit.detectors.coordination.acts import carried
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.values import fingerprint, is_empty
from agtrace.audit.detectors.coordination.wording import both, quote, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Agent, Receive, Tool


def redeliveries(history: History) -> Iterator[Finding]:
    """Yield the messages that one agent was given twice, and worked on twice."""
    mail = history.derived(Mail)
    tools: dict[int, list[Tool]] = defaultdict(list)
    for tool in history.of(Tool):
        if batch := mail.in_hand.get(tool.seq):
            tools[batch[-1].seq].append(tool)
    previous: dict[tuple[str, str | None], Receive] = {}
    for delivery in history.of(Receive):
        first, calls = previous.get((delivery.id, delivery.agent)), tools.get(delivery.seq)
        if not calls:
            continue
        previous[delivery.id, delivery.agent] = delivery
        if first and _repeats(history, first, tools[first.seq], delivery, calls):
            yield _explain_redelivery(first, tools[first.seq], delivery, calls)


def _repeats(
    history: History, first: Receive, earlier: list[Tool], second: Receive, later: list[Tool]
) -> bool:
    """Say whether the second delivery led to all the work of the first, which had succeeded."""
    one, other = history.act_of(first), history.act_of(second)
    if not one or not other or one.outcome in ("error", "cancelled"):
        return False
    if any(tool.outcome in ("error", "cancelled") for tool in earlier):
        return False
    if not {tool.name for tool in earlier} <= {tool.name for tool in later}:
        return False
    same_calls = set(map(_identity, earlier)) <= set(map(_identity, later))
    mail, same_input = history.derived(Mail), one.arguments == other.arguments
    if len(mail.in_hand[later[0].seq]) > 1:  # beside a new message, an old one may be context
        return same_calls and one is other
    sent = mail.by_id.get(second.id)
    if sent and sent.to.startswith("topic:"):  # subscribers can share a name
        return same_input and (one is other or not history.order.concurrent(one, other))
    return same_calls or same_input


def _explain_redelivery(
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
        earlier = first.setdefault(_identity(tool), tool)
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
            f"{quote(tool.arguments)}.",
            witness=(_call(earlier), _call(tool)),
            location=tool.location,
            why="The second call costs time and money, and repeats any effect that the tool has.",
            fix="Call it once, and pass the result on or keep it in the state.",
        )


def _identity(tool: Tool) -> tuple[str, str]:
    return tool.name, fingerprint(tool.arguments)


def _call(tool: Tool) -> Exhibit:
    return Exhibit("acted", tool, f"{who(tool)} called {tool.name}", tool.arguments)
