"""Model calls as conversations."""

from collections.abc import Iterator

from agtrace.audit.conversations import Message, conversation, reply_of, tool_calls_of
from agtrace.events import Model
from agtrace.recording import Recording
from agtrace.summary import count
from agtrace.ui import address, looks, values, widgets
from agtrace.ui.lanes import Course
from agtrace.ui.markup import Content, Html, notice, show, tag
from agtrace.ui.opened import OpenRun

_CALLS, _MESSAGES, _TURNS = 12, 100, 30
_ROOM = values.Room(6000, 60)


def tab(run: OpenRun) -> None:
    calls = run.derived(_model_calls)
    if not calls:
        show(_transcript(run))
        return
    seq = address.number("call") or next((c.seq for c in calls if c.seq in run.flagged), None)
    at = next((at for at, call in enumerate(calls) if call.seq == seq), 0)
    shown, pager = address.paged(calls, _CALLS, at)
    cards = [_card(run, call, call is calls[at]) for call in shown]
    with widgets.beside(
        tag("h3", "Model calls", tag("span.tally", f"{len(calls):,}")), cards, pager
    ):
        show(tag(".conversation", _conversation(run, calls, at)))


def _model_calls(recording: Recording) -> list[Model]:
    return [event for event in recording.events if isinstance(event, Model)]


def _transcript(run: OpenRun) -> Content:
    """Return what each act answered, which is all that a run without model calls says."""
    said = [act for act in run.derived(Course).acts if isinstance(act.result, str) and act.result]
    if not said:
        return notice("This run has no model calls")
    shown, pager = address.paged(said, _TURNS)
    missing = _missing(run)
    turns = [
        tag(
            ".message",
            tag(".speaker.wide", looks.agent(act.agent), tag("", run.link_to(act))),
            tag(".said", values.draw(act.result, _ROOM, needles=missing)),
        )
        for act in shown
    ]
    note = tag("p.muted", "No model call was recorded. This is what each agent answered.")
    return tag(".conversation.alone", note, turns, pager)


def _missing(run: OpenRun) -> list[str]:
    return [text for finding in run.findings for text in finding.missing][:50]


def _card(run: OpenRun, call: Model, chosen: bool) -> Html:
    finding = run.flagged.get(call.seq)
    return tag(
        "a.card.call.on" if chosen else "a.card.call",
        tag(
            ".line",
            tag("span.clip", looks.agent(call.agent)),
            looks.symbol(finding.kind) if finding else None,
            tag("span.grow"),
            tag("span.muted", f"#{call.seq}"),
        ),
        tag(".muted.clip", call.name, _tokens(call)),
        href=run.link(view="conversation", call=call.seq),
    )


def _tokens(call: Model) -> str:
    usage = (reply_of(call) or {}).get("usage")
    known = isinstance(usage, dict) and usage.get("input") is not None
    return f" · {usage['input']} in, {usage.get('output') or 0} out" if usage and known else ""


def _conversation(run: OpenRun, calls: list[Model], at: int) -> Iterator[Content]:
    talk = conversation(calls, at)
    call, earlier = talk.call, talk.earlier
    missing = _missing(run)
    fresh = sum(is_new for _, is_new in talk.messages)
    summary: Content = count(len(talk.messages), "message")
    if earlier:
        summary = (
            summary,
            f", {fresh:,} that ",
            looks.agent(earlier.agent),
            " did not see in ",
            run.link_to(earlier),
        )
    yield tag(
        ".line",
        tag("h2", "What ", looks.agent(call.agent), " was shown"),
        tag("span.grow"),
        run.link_to(call),
    )
    yield tag("p.muted", summary)
    if (hidden := len(talk.messages) - _MESSAGES) > 0:
        yield tag("p.muted", f"The first {hidden:,} are in ", run.link_to(call))
    for message, is_new in talk.messages[-_MESSAGES:]:
        yield _message(message, "new" if is_new else "", [])
    if reply := reply_of(call):
        yield _message(reply, "reply", [])
    else:
        yield tag(
            "p.ending",
            "No reply: ",
            tag("code", str(call.error or call.outcome or "it never ended")[:1000]),
        )
    if earlier and talk.unseen:
        yield tag("h3.as-typed", "Not passed on from ", looks.agent(earlier.agent), "'s call")
        yield [_message(message, "unseen", missing) for message in talk.unseen[-_MESSAGES:]]


def _message(message: Message, standing: str, needles: list[str]) -> Html:
    content, name = message.get("content"), message.get("name")
    asks = [
        tag(
            ".asks",
            "calls ",
            tag("code", str(tool)),
            values.draw(arguments, _ROOM, needles=needles) if arguments else None,
        )
        for tool, arguments in tool_calls_of(message)
    ]
    return tag(
        f".message.{standing}",
        tag(
            ".speaker",
            tag("b", str(message.get("role"))),
            tag(".muted.clip", str(name)) if name else None,
            standing in ("new", "reply") and tag(".badge", standing),
        ),
        tag(".said", values.draw(content, _ROOM, needles=needles) if content else None, asks),
    )
