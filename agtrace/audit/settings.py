"""What a project can set in `[tool.agtrace]`."""

from msgspec import Struct

from agtrace.events import Contract


class Settings(Struct, frozen=True, kw_only=True):
    """The thresholds and contracts that detectors go by."""

    progress_keys: tuple[str, ...] = ()
    """Progress markers of this project, beside the usual ones such as `status`."""
    common_states: tuple[str, ...] = ()
    """States or keys that all runs share on purpose."""
    bloat_tokens: int = 10_000
    loop_repeats: int = 3
    loop_similarity: float = 0.9
    loop_rounds: int = 15
    confidence_margin: float = 0.1
    agents: dict[str, Contract] = {}
    """Contracts for agents that have no decorator."""
