"""Tokens and cost, by agent. Prices come from the table that genai-prices ships, offline."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from agtrace.events import Model
from agtrace.progress import tracked
from agtrace.recording import Recording

_MOST_TOKENS = 10**12


@dataclass(frozen=True)
class Usage:
    """What some model calls took."""

    calls: int = 0
    input: int = 0
    output: int = 0
    cost: float | None = 0.0
    """In US dollars at list price. None unless every call has a price: a part would mislead."""
    uncounted: int = 0
    """The calls whose reply did not say how many tokens they took."""


@dataclass(frozen=True)
class RunUsage:
    """A run's usage. Calls made outside any agent are under None."""

    agents: dict[str | None, Usage]
    total: Usage


def usage_by_agent(recording: Recording) -> RunUsage:
    """Return what each agent's model calls took, in order of first call, and the total."""
    calls: dict[str | None, list[Usage]] = {}
    for event in tracked(recording.events, "Pricing model calls"):
        if isinstance(event, Model):
            calls.setdefault(event.agent, []).append(usage_of(event))
    agents = {agent: _sum(usages) for agent, usages in calls.items()}
    return RunUsage(agents, _sum(agents.values()))


def tokens_used(recording: Recording) -> int:
    """Return the tokens of all model calls, without the cost of pricing them."""
    counted = (_counts(call) for call in recording.events if isinstance(call, Model))
    return sum(each["input"] + each["output"] for each in counted if each is not None)


def usage_of(call: Model) -> Usage:
    """Return what one call took. A request that was refused costs nothing."""
    if (counts := _counts(call)) is None:
        refused = call.result is None and (call.outcome == "error" or _was_answered(call))
        return Usage(1) if refused else Usage(1, cost=None, uncounted=1)
    return Usage(1, counts["input"], counts["output"], _price(call, counts))


def _counts(call: Model) -> Counter[str] | None:
    """Return the tokens that a reply gives. An imported one may hold anything in their place."""
    given = call.result.get("usage") if isinstance(call.result, dict) else None
    if not isinstance(given, dict):
        return None
    numbers = {name: n for name, n in given.items() if type(n) in (int, float)}
    return Counter({name: int(n) for name, n in numbers.items() if 0 < n < _MOST_TOKENS})


def _was_answered(call: Model) -> bool:
    """Say whether a reply came over the wire, which has a result unless its status was an error."""
    return call.outcome == "ok" and call.api is not None


def _price(call: Model, counts: Counter[str]) -> float | None:
    import genai_prices  # slow to import, and many runs call no model

    if (listing := _listed_as(call.name, call.url)) is None:
        return None
    try:
        usage = genai_prices.Usage(
            input_tokens=counts["input"],
            output_tokens=counts["output"],
            cache_read_tokens=counts["cache_read"],
            cache_write_tokens=counts["cache_write"],
        )
        when = datetime.fromtimestamp(call.time, UTC)
        price = genai_prices.calc_price(usage, **listing, genai_request_timestamp=when)
    except ValueError:  # counts that contradict each other
        return None
    return float(price.total_price)


@lru_cache(maxsize=256)
def _listed_as(name: str, url: str | None) -> dict[str, Any] | None:
    """Return what the price table knows a model by. It is slow to say that it does not."""
    import genai_prices

    # Gateways spell a model `vendor/name`. An address that the table does not know is a proxy.
    vendor, _, model = name.rpartition("/")
    guesses: list[dict[str, Any]] = [
        {"model_ref": name, "provider_api_url": url},
        {"model_ref": model, "provider_id": vendor or None},
        {"model_ref": model},
    ]
    for guess in guesses:
        with suppress(LookupError, ValueError):
            genai_prices.calc_price(genai_prices.Usage(input_tokens=1, output_tokens=1), **guess)
            return guess
    return None


def _sum(parts: Iterable[Usage]) -> Usage:
    total = Usage()
    for part in parts:
        total = Usage(
            total.calls + part.calls,
            total.input + part.input,
            total.output + part.output,
            None if total.cost is None or part.cost is None else total.cost + part.cost,
            total.uncounted + part.uncounted,
        )
    return total
