"""The spans of one trace that are about agents, as a tree with one node for each call."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import eq

from agtrace.adapters.otel.conventions import event_of
from agtrace.adapters.otel.model_spans import KnownMessages
from agtrace.adapters.otel.span import Span
from agtrace.events import Agent, Call, Handoff, Model, Tool


@dataclass(eq=False, slots=True)
class Node:
    """One call or handoff. It lies within its parent's time, whatever the clocks said."""

    event: Call | Handoff
    start: int
    end: int
    branch: str
    """The highest span above it. A trace has several where spans are missing from it."""
    children: list["Node"] = field(default_factory=list)


def call_tree(spans: Iterable[Span]) -> list[Node]:
    """Return the outermost calls, in order of their start."""
    roots: list[Node] = []
    nodes = _nest({span.id: span for span in spans}, roots)
    for node in reversed(nodes):  # children come before their parents
        node.children = _settled(node.children)
        node.end = max([node.end, *(child.end for child in node.children)])
    return _rejoined(_settled(roots))


def _nest(spans: dict[str, Span], roots: list[Node]) -> list[Node]:
    """Put each node under the nearest one above it. Return them all, parents first."""
    below: dict[str | None, list[Span]] = {}
    for span in sorted(spans.values(), key=lambda span: (span.parent in spans, span.id)):
        below.setdefault(span.parent, []).append(span)
    nodes: list[Node] = []
    seen: set[str] = set()
    known: KnownMessages = {}
    # True roots come first. What is left after them is in a cycle, which is cut anywhere.
    for top in (span for siblings in below.values() for span in siblings):
        waiting = [(top, roots, 0)]
        while waiting:
            span, siblings, earliest = waiting.pop()
            if span.id in seen:
                continue
            seen.add(span.id)
            if event := event_of(span, known):
                earliest = max(span.start, earliest)
                nodes.append(node := Node(event, earliest, max(span.end, earliest), top.id))
                siblings.append(node)
                siblings = node.children
            waiting += ((child, siblings, earliest) for child in below.get(span.id, ()))
    return nodes


def _settled(siblings: list[Node]) -> list[Node]:
    nodes = [single for node in siblings for single in _without_wrapper(node)]
    return sorted(nodes, key=lambda node: (node.start, node.end))


def _rejoined(roots: list[Node]) -> list[Node]:
    """Make one call of a remote agent's two sides, where the spans between them are missing."""
    joined = roots[:1]
    for node in roots[1:]:
        caller = joined[-1]
        cut_apart = caller.branch != node.branch and not caller.children and node.end <= caller.end
        if cut_apart and node.children and _merge(node.event, caller.event):
            joined.pop()
        joined.append(node)
    return joined


def _without_wrapper(node: Node) -> list[Node]:
    """Return a node, or what takes its place where several layers described one call."""
    outer, children = node.event, node.children
    if isinstance(outer, Model | Handoff):
        # Nothing happens inside a request: frameworks only leave its span open over the tools.
        inner = [child for child in children if isinstance(child.event, Model)]
        if isinstance(outer, Model) and inner:
            if len(inner) == 1:
                _complete(inner[0].event, outer)
            return children
        node.children, node.end = [], min([node.end, *(child.start for child in children)])
        return [node, *children]
    return children if len(children) == 1 and _merge(children[0].event, outer) else [node]


def _merge(inner: Call | Handoff, outer: Call | Handoff) -> bool:
    """Fold an agent or tool into another of the same name, unless it was calling itself."""
    if isinstance(inner, Agent) and isinstance(outer, Agent):
        given = (inner.arguments, outer.arguments)
        same = _plain(inner.agent) == _plain(outer.agent) and (None in given or eq(*given))
    elif isinstance(inner, Tool) and isinstance(outer, Tool):
        same = _plain(inner.name) == _plain(outer.name)
    else:
        return False
    if same:
        _complete(inner, outer)
    return same


def _plain(name: str | None) -> str:
    return re.sub(r"[-_ ]", "", (name or "").lower())


def _complete(inner: Call | Handoff, outer: Call) -> None:
    """Fill in what only the outer span says. The inner one is nearer to what really happened."""
    if isinstance(inner, Model) and inner.result and outer.result:
        inner.result |= {
            key: value for key, value in outer.result.items() if not inner.result.get(key)
        }
    for name in ("agent", "result", *outer.VALUES):
        if getattr(inner, name) is None:
            setattr(inner, name, getattr(outer, name))
