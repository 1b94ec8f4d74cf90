"""One invocation of a graph or a subgraph: its state, its steps and its commits."""

from collections import Counter, defaultdict
from typing import Any

from langgraph.channels import LastValue
from langgraph.constants import END

from agtrace.adapters.frameworks.langgraph.deeds import watch_sends
from agtrace.adapters.frameworks.langgraph.names import agents_of
from agtrace.adapters.frameworks.langgraph.node import Node, planned
from agtrace.adapters.frameworks.langgraph.writes import destinations, state_writes, updates
from agtrace.adapters.frameworks.snapshots import Committed
from agtrace.events import Handoff, State, Write
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.strands import Strand
from agtrace.values.stretch import as_field

_ROOT = "__root__"


class Graph:
    """Follows a loop from step to step. It keeps no reference to the loop, which owns it."""

    def __init__(self, scope: Scope, parent: Node | None) -> None:
        self.scope = scope
        self._parent = parent
        self._agents: dict[str, str] = {}
        self._versions: Committed | None = None
        self._known: set[str] = set()
        self._nodes: dict[int, Node] = {}
        self._on_their_way: dict[str, list[tuple[Any, Handoff]]] = defaultdict(list)

    def begin_step(self, loop: Any) -> None:
        tasks = [task for task in loop.tasks.values() if not task.name.startswith("__")]
        if not tasks:  # the input is still being applied
            return
        strand = self.scope.strand()
        if self._versions is None:
            self._versions = self._introduce(loop, tasks)
        step = f"{self._versions.name}:{strand.count(self._versions.name)}"
        self._nodes = {}
        for task in tasks:
            # The loop also starts jobs of its own, at no fixed moment: a node's strand is ours.
            node = Node(self.scope, task, self._versions, strand.spawn("node"), step)
            node.name = self._agents.get(node.name, node.name)
            watch_sends(task.config)
            node.handoffs = self._arrived(task)
            node.given_state = loop.stream_keys != END and task.path[0] != "__pregel_push"
            node.returns_whole = _root(loop) is not None
            node.returns_keys = node.returns_whole or not isinstance(loop.stream_keys, str)
            node.on_finish = self._hand_on(loop.nodes)
            self._nodes[id(task)] = planned[id(task)] = node

    def commit(self, loop: Any, tasks: list[Any]) -> None:
        """Record what the step's proposals came to."""
        if self._versions is None:
            return
        values, is_whole = _values(loop), _root(loop) is not None
        written = {id(task): state_writes(task) for task in tasks}
        if is_whole:  # each node gives a whole dict, or changes the graph's own
            written |= {at: node.keys_set() for at, node in self._nodes.items()}
        writers = Counter(key for keys in written.values() for key in keys)
        for task in tasks:
            node, keys = self._nodes.get(id(task)), written[id(task)]
            if node is None:
                continue
            for key in filter(values.__contains__, keys):
                if writers[key] > 1 or not node.passes_on(key, values[key]):
                    self._write(node, key, values[key], loop.channels[_ROOT if is_whole else key])
            takes_any = is_whole and _ROOT in state_writes(task)
            node.conclude(values, keys if takes_any else loop.channels.keys() | values, keys)
            self.scope.strand().join(node.strand)
        # No node is blamed for a key that it left out: its dict may be meant for the next alone.
        for key in sorted(self._known - values.keys()) if is_whole else ():
            event = Write(**self._versions.about((key,)), deleted=True, via="commit")
            self._versions.write(self.scope, event, existed=True)
            self._known.remove(key)
        self._nodes = {}

    def _write(self, node: Node, key: str, value: Any, channel: Any) -> None:
        assert self._versions
        event = Write(**self._versions.about((key,)))
        event.value = as_field(self._versions.encode((key,), value))
        event.via = "commit" if type(channel) is LastValue else "reducer"
        event.proposal, event.location = node.proposals.get(key, (None, None))
        self._versions.write(node.author(), event, key in self._known, node.strand)
        self._known.add(key)

    def _introduce(self, loop: Any, tasks: list[Any]) -> Committed:
        run, values = self.scope.run, _values(loop)
        name = run.claim_state_name(self._parent.name if self._parent else "state")
        if self._parent:
            self._parent.feeds_subgraph(values)
        self._known = set(values)
        versions = Committed(name)
        texts = {key: as_field(versions.encode((key,), value)) for key, value in values.items()}
        event = State(state=name, value=texts, request=self.scope.act is None)
        with lock:  # so that graphs take their names in the same order in a replay
            versions.first = self.scope.say(event)
            self._agents = agents_of(loop.nodes, self.scope)
        for task in tasks:
            sent = task.path[0] == "__pregel_push"
            if sent or self.scope.agent:
                payload = task.input if sent else None
                self._send(self.scope, self.scope.strand(), loop.nodes, task.name, payload)
        return versions

    def _hand_on(self, nodes: Any) -> Any:
        def hand_on(node: Node) -> None:
            for receiver, payload, joins in destinations(node.task):
                self._send(node.author(), node.strand, nodes, receiver, payload, joins)

        return hand_on

    def _send(
        self,
        sender: Scope,
        strand: Strand,
        nodes: Any,
        receiver: str,
        payload: Any,
        joins: bool = False,
    ) -> None:
        if receiver not in nodes:
            return
        event = Handoff(to=self._agents[receiver], type="join" if joins else "task")
        event.location = sender.location
        if payload is None:
            keys = nodes[receiver].channels
            event.via, event.keys = "edge", (keys,) if isinstance(keys, str) else tuple(keys)
        else:
            event.via, event.payload = "send", snapshot(payload)
            event.id = f"{strand.name}:{strand.count('send')}"
        sender.emit(event, strand)
        self._on_their_way[receiver].append((payload, event))

    def _arrived(self, task: Any) -> list[Handoff]:
        waiting = self._on_their_way[task.name]
        if task.path[0] == "__pregel_push":
            sends = [at for at, (payload, _) in enumerate(waiting) if payload is not None]
            same = next((at for at in sends if waiting[at][0] is task.input), None)
            return [waiting.pop(sends[0] if same is None else same)[1]] if sends else []
        self._on_their_way[task.name] = [entry for entry in waiting if entry[0] is not None]
        return [event for payload, event in waiting if payload is None]


def _root(loop: Any) -> dict[Any, Any] | None:
    """Return the state of a `StateGraph(dict)`, which one channel holds whole."""
    if loop.stream_keys == _ROOT and loop.channels[_ROOT].is_available():
        return state if isinstance(state := loop.channels[_ROOT].get(), dict) else None
    return None


def _values(loop: Any) -> dict[str, Any]:
    if (root := _root(loop)) is not None:
        return updates(root)
    keys = [loop.stream_keys] if isinstance(loop.stream_keys, str) else loop.stream_keys
    channels = {key: loop.channels.get(key) for key in keys}
    return {
        key: channel.get()
        for key, channel in channels.items()
        if channel and channel.is_available()
    }
