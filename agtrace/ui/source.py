"""Which runs the viewer shows. Streamlit runs the page in the server's own process."""

from agtrace.store import Runs, Store

_chosen: list[Runs] = []


def choose(runs: Runs) -> None:
    _chosen[:] = [runs]


def chosen() -> Runs:
    return _chosen[0] if _chosen else Store()
