"""Tells when code runs only because an object was dropped."""

import gc
import threading
from typing import Any

from agtrace.tracer.strands import current_unit

_collecting: int | None = None


def is_finalising() -> bool:
    return is_collecting() or getattr(current_unit(), "finalises", False)


def is_collecting() -> bool:
    return _collecting == threading.get_ident()


def _note(phase: str, details: dict[str, Any]) -> None:
    global _collecting
    _collecting = threading.get_ident() if phase == "start" else None


gc.callbacks.append(_note)
