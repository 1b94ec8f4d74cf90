"""LangGraph: nodes are agents, and each step proposes writes that the next one sees committed.

Its callbacks show neither reads nor commits, so this hooks the loop that runs the steps.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.frameworks.common import begin_split_run
from agtrace.adapters.frameworks.langgraph import checkpoints, deeds, memory, names
from agtrace.adapters.frameworks.langgraph.graph import Graph
from agtrace.adapters.frameworks.langgraph.node import Node, active, planned
from agtrace.adapters.patching import patch
from agtrace.tracer import launch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import Begin, arrive, wrap

Method = Callable[..., Any]

_graphs: WeakKeyDictionary[Any, Graph] = WeakKeyDictionary()


def install(main: Any) -> None:
    from langgraph._internal._runnable import RunnableCallable
    from langgraph.pregel import _loop, _runner

    patch(_loop.PregelLoop, "tick")(_tick)
    patch(_loop.PregelLoop, "after_tick")(_after_tick)
    patch(_runner, "run_with_retry")(_run)
    patch(_runner, "arun_with_retry")(_run_async)
    patch(RunnableCallable, "invoke")(_invoke)
    patch(RunnableCallable, "ainvoke")(_invoke_async)
    checkpoints.install()
    memory.install()
    deeds.install()
    names.install(main)
    if os.environ.get(launch.SPLIT_VARIABLE):  # `invoke` and `ainvoke` go through these too
        for name in ("stream", "astream"):
            setattr(main.Pregel, name, wrap(getattr(main.Pregel, name), _own_run))


def _own_run(method: Method) -> Begin:
    return lambda args, kwargs: begin_split_run(args[0].name)


def _tick(original: Method) -> Method:
    def tick(loop: Any) -> Any:
        if loop not in _graphs and (scope := observing()):
            with shield(scope):
                deeds.watch_stream(loop.config)
        more = original(loop)
        if more and (scope := observing()):
            with shield(scope):
                if loop not in _graphs:
                    _graphs[loop] = Graph(scope, active.get())
                _graphs[loop].begin_step(loop)
        return more

    return tick


def _after_tick(original: Method) -> Method:
    def after_tick(loop: Any) -> None:
        graph, tasks, step = _graphs.get(loop), list(loop.tasks.values()), loop.step
        try:
            original(loop)
        finally:
            # An interrupt is raised after the commit, and a refused update before it.
            if graph and loop.step != step:
                with shield(graph.scope):
                    graph.commit(loop, tasks)

    return after_tick


def _node(task: Any) -> Node | None:
    node = planned.get(id(task))
    if node is None and (scope := observing()) and not task.name.startswith("__"):
        return Node(scope, task)  # a function marked `@task` starts between steps
    return node


def _run(original: Method) -> Method:
    def run_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        node = _node(task)
        if node is None:
            return original(task, *args, **kwargs)
        with node.running():
            return node.perform(lambda task: original(task, *args, **kwargs))

    return run_with_retry


def _run_async(original: Method) -> Method:
    async def arun_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        node = _node(task)
        if node is None:
            return await original(task, *args, **kwargs)
        with node.running():
            await arrive()
            return await node.perform_async(lambda task: original(task, *args, **kwargs))

    return arun_with_retry


def _invoke(original: Method) -> Method:
    def invoke(self: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
        node = active.get()
        if node is None or not node.owns(self):
            return original(self, input, *args, **kwargs)
        return node.left(self, original(self, node.entering(self, input), *args, **kwargs))

    return invoke


def _invoke_async(original: Method) -> Method:
    async def ainvoke(self: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
        node = active.get()
        call = partial(original, self)
        if node is None or not self.afunc or not node.owns(self):
            return await call(input, *args, **kwargs)
        return node.left(self, await call(node.entering(self, input), *args, **kwargs))

    return ainvoke
