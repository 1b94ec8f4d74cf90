"""Tokens and cost, by agent. Prices come from the table that genai-prices ships, offline."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from agtrace.adapters.models.wire import dig, tokens
from agtrace.events import Model
from agtrace.recording import Recording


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
    for event in recording.events:
        if isinstance(event, Model):
            calls.setdefault(event.agent, []).append(usage_of(event))
    agents = {agent: _sum(usages) for agent, usages in calls.items()}
    return RunUsage(agents, _sum(agents.values()))


def usage_of(call: Model) -> Usage:
    """Return what one call took. A request that was refused costs nothing."""
    counts = dig(call.result, "usage")
    if not isinstance(counts, dict):
        refused = call.result is None and (call.outcome == "error" or _was_answered(call))
        return Usage(1) if refused else Usage(1, cost=None, uncounted=1)
    return Usage(1, tokens(counts, "input"), tokens(counts, "output"), _price(call, counts))


def _was_answered(call: Model) -> bool:
    """Say whether a reply came over the wire, which has a result unless its status was an error."""
    return call.outcome == "ok" and call.api is not None


def _price(call: Model, counts: dict[str, object]) -> float | None:
    import genai_prices  # slow to import, and many runs call no model

    # Gateways spell a model `vendor/name`. An address that the table does not know is a proxy.
    vendor, _, model = call.name.rpartition("/")
    guesses: list[tuple[str, str | None, str | None]] = [(call.name, None, call.url)]
    guesses += [(model, vendor or None, None), (model, None, None)]
    for name, provider, url in guesses:
        try:
            usage = genai_prices.Usage(
                input_tokens=tokens(counts, "input"),
                output_tokens=tokens(counts, "output"),
                cache_read_tokens=tokens(counts, "cache_read"),
                cache_write_tokens=tokens(counts, "cache_write"),
            )
            when = datetime.fromtimestamp(call.time, UTC)
            price = genai_prices.calc_price(  # type: ignore[call-overload]
                usage,
                name,
                provider_id=provider,
                provider_api_url=url,
                genai_request_timestamp=when,
            )
        except (LookupError, ValueError):  # an unknown model, or counts that contradict each other
            continue
        return float(price.total_price)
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
