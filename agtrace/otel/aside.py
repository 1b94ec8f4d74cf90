"""Keeps work on spans out of the traced program's way."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from agtrace.values.classes import inspecting


@contextmanager
def aside(failure: str) -> Iterator[None]:
    """Run a block untraced, and log what goes wrong in it, as OpenTelemetry itself does."""
    try:
        with inspecting():
            yield
    except Exception as error:
        logging.getLogger("agtrace").warning(
            "agtrace: %s (%s). The program goes on.", failure, error
        )
