"""What an agent was given, or a tool found, never reaches a model."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing, is_omitted
from agtrace.audit.finding import Exhibit
from agtrace.audit.history import History
from agtrace.audit.text.fields import text_of
from agtrace.audit.text.flow import Flow, Link
from agtrace.audit.text.items import content_of
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.lexicon import Lexicon
from agtrace.audit.text.request import request_of
from agtrace.audit.text.spelling import essence, mentions, share_known
from agtrace.audit.text.words import name_words
from agtrace.events import Agent, Handoff, Model, Tool, Write
from agtrace.summary import preview

_BY_CHANCE = 0.2
"""Any two texts share a few words."""
_FEWEST_WORDS = 3


def empty_prompts(history: History) -> Iterator[Loss]:
    """Find receivers whose model is sent nothing of the goal, nor of any sender's output."""
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)
    request = [field.text for field in history.derived(request_of)]
    judged: set[str | None] = set()
    for act in history.of(Agent):
        if act.agent in judged or not (prompts := knowledge.prompts(act)):
            continue
        if not (links := [link for link in flow.into(act) if not link.assumed]):
            continue
        judged.add(act.agent)  # a prompt is built the same way in every turn
        sent = knowledge.of_act(act, "prompted")
        sources = (*map(_output, links), *request)
        if _quotes(prompts[0], sources) or any(_shows_in(sent, source) for source in sources):
            continue
        link = max(links, key=lambda link: len(essence(_output(link))))
        output = _output(link)
        if len(essence(output)) < _FEWEST_WORDS or knowledge.is_obscure(act):
            continue
        # It may have read its work from elsewhere, or looked it up with what it was handed.
        if any(
            i.event is not act and _shows_in(sent, i.value) for i in knowledge.items_of(act, "got")
        ):
            continue
        yield Loss(
            severity="warning",
            route=(link,),
            receiver=act,
            subject="model request",
            name="model request",
            missing=text_of(output),
            message=f"{link.sender.agent} passed on {preview(output, 60)}, but {act.agent}'s model "
            "request holds nothing of that, nor of the goal.",
            fix=f"Put what {act.agent} is given into its prompt.",
            knew=partial(exhibit_knowing, history, link.sender, output),
        )


def unread_results(history: History) -> Iterator[Loss]:
    """Find results that a model asked for, and that no model saw once the work had moved on."""
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)
    for tool in history.of(Tool):
        act = history.act_of(tool)
        prompts = knowledge.prompts(act) if act else []
        if not act or not prompts or not history.order.before(prompts[-1], tool):
            continue
        if tool.outcome != "ok" or len(essence(tool.result)) < 2:
            continue
        link = next((link for link in flow.out_of(act) if knowledge.prompts(link.receiver)), None)
        if not link or link.assumed or not _asked_for(prompts[-1], tool):
            continue
        if knowledge.is_obscure(link.receiver):
            continue
        if share_known(tool.result, knowledge.of_run("prompted")) > 0.9:
            continue
        # The tool may have been the transfer itself, or have given the agent's answer.
        if str(link.receiver.agent) in text_of(tool.result) or mentions(act.result, tool.result):
            continue
        if not is_omitted(history, (link,), tool.result, name_words(tool.name)):
            yield Loss(
                severity="warning",
                route=(link,),
                receiver=link.receiver,
                subject=tool.name,
                name=tool.name,
                missing=text_of(tool.result),
                message=f"{act.agent}'s model called {tool.name}, but the result "
                f"{preview(tool.result, 60)} reached no model, {link.receiver.agent}'s included.",
                fix="Hand on the history as it is after the tools have run.",
                knew=partial(
                    Exhibit, "knew", tool, f"{act.agent} got from {tool.name}", tool.result
                ),
            )


def _output(link: Link) -> Any:
    sent = link.sent
    if isinstance(sent, Write):
        return sent.value
    return (content_of(sent) if isinstance(sent, Handoff) else None) or link.sender.result


def _quotes(prompt: Model, sources: Iterable[Any]) -> bool:
    """Say whether a prompt has a line of a source as it stands, which most do."""
    sent = set(text_of(prompt.messages).splitlines())
    lines = (line for source in sources for line in text_of(source).splitlines())
    return any(line in sent and essence(line) for line in lines)


def _shows_in(sent: Lexicon, source: Any) -> bool:
    lines = text_of(source).splitlines()
    return any(essence(line) and share_known(line, sent) > _BY_CHANCE for line in lines)


def _asked_for(model: Model, tool: Tool) -> bool:
    calls = model.result.get("tool_calls") if isinstance(model.result, dict) else None
    return any(call.get("name") == tool.name for call in calls or ())
