"""PyYAML picks a representer by exact type, and would refuse watched state."""

from typing import Any

from agtrace.tracer.state.dicts import WatchedDict
from agtrace.tracer.state.lists import WatchedList


def install(yaml: Any) -> None:
    for cls in (yaml.representer.SafeRepresenter, yaml.representer.Representer):
        cls.add_representer(WatchedDict, cls.represent_dict)
        cls.add_representer(WatchedList, cls.represent_list)
