"""The hot path: what runs inside the traced program."""

from agtrace.importlib_bootstrap import by_way_of_here

__path__ = by_way_of_here(__file__)
