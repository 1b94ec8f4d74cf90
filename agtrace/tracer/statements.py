"""`decide`, `claim` and `resolve`: what agents say about their own work."""

from collections.abc import Callable
from typing import Any

from agtrace import usercode
from agtrace.events import Claim, Decide, Event, Resolve
from agtrace.tracer import process
from agtrace.tracer.scribe import snapshot


def decide(choice: Any, reason: str | None = None) -> None:
    """Record whom a router or controller picked, and why."""
    name = getattr(choice, "__name__", choice) if callable(choice) else choice
    _say(lambda: Decide(choice=snapshot(name), reason=snapshot(reason)))


def claim(
    subject: str, value: Any, confidence: float | None = None, critical: bool = False
) -> None:
    """Record that the current agent asserts a value for a subject."""
    _say(
        lambda: Claim(
            subject=str(subject),
            value=snapshot(value),
            confidence=None if confidence is None else float(confidence),
            critical=bool(critical),
        )
    )


def resolve(subject: str, value: Any, strategy: str = "arbitration") -> None:
    """Settle the claims so far on a subject: by arbitration, voting, confidence or human."""
    _say(lambda: Resolve(subject=str(subject), value=snapshot(value), strategy=str(strategy)))


def _say(make: Callable[[], Event]) -> None:
    if scope := process.tracing():
        try:
            event = make()
            event.location = usercode.here()
            scope.say(event)
        except Exception as error:
            scope.gap(error)
