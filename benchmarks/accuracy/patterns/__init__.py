"""A module here has `FAULTS`, and `play(case)`, which runs a team and returns what it planted."""

from . import blackboard, debate, graph, memory, mixed, pipeline, pubsub, review, router, supervisor

_MODULES = (pipeline, supervisor, router, review, debate, memory, pubsub, blackboard, mixed, graph)
PATTERNS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}
