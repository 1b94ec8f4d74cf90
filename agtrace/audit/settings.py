"""What a project can set in `[tool.agtrace]`. A limit's description is its error message."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from agtrace.audit.finding import Severity
from agtrace.events import Contract

Count = Annotated[int, Meta(ge=1, description="a whole number from 1")]
Repeats = Annotated[int, Meta(ge=2, description="a whole number from 2")]
Fraction = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Text = Annotated[str, Meta(pattern=r"\S", description="text that is not empty")]
Reference = Annotated[
    str, Meta(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$", description='like "package.module:name"')
]
FindingId = Annotated[
    str, Meta(pattern=r"^[0-9a-f]{10}$", description="the quoted id that `agtrace check` prints")
]


class AgentSettings(Contract, frozen=True):
    """A contract, with the Pydantic models that the tracer holds the agent to as it records."""

    state: Reference | None = None
    payload: Reference | None = None


class Suppression(Struct, frozen=True, kw_only=True):
    """Accepts the findings that match every field given. In a name, `*` is any text."""

    reason: Text
    id: FindingId | None = None
    kind: str | None = None
    agent: Text | None = None
    subject: Text | None = None


class Settings(Struct, frozen=True, kw_only=True):
    """The thresholds and contracts that detectors go by."""

    progress_keys: tuple[str, ...] = ()
    """Progress markers of this project, beside the usual ones such as `status`."""
    common_states: tuple[str, ...] = ()
    """States or keys that all runs share on purpose."""
    bloat_tokens: Count = 10_000
    loop_repeats: Repeats = 3
    loop_similarity: Fraction = 0.9
    loop_rounds: Count = 15
    confidence_margin: Fraction = 0.1
    agents: dict[str, Contract] = {}
    """Contracts for agents that have no decorator."""
    severity: dict[str, Severity] = {}
    """For a kind, the severity of all its findings."""
    suppress: tuple[Suppression, ...] = ()
    detectors: dict[str, Reference] = {}
    """For each kind of the project's own, the function that finds it."""
    secret_fields: tuple[Text, ...] = ()
    """Names of fields whose values the tracer masks, beside the usual ones such as `password`."""
    secret_patterns: tuple[Text, ...] = ()
    """Regular expressions for text that the tracer masks."""
    propagate_to: tuple[Text, ...] = ()
    """The hosts of the project's own services, to which the tracer sends trace context."""
    root: Path | None = None
    """The folder of the file that all this was read from. It is not a key."""
    loaded: dict[str, Callable[..., Any]] = {}
    """The functions that `detectors` names, where they need no importing. It is not a key."""
