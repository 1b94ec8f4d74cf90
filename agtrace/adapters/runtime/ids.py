"""The `uuid` module."""

import os
import sys
from typing import Any

from agtrace.adapters.patching import replace_builtin
from agtrace.adapters.runtime.draws import asked_by_user, drawn
from agtrace.tracer.effects import draw

MADE_UP = "agtrace.uuid4"
"""The audit event for the bytes of an id that a library draws, which no recording serves."""


class _Entropy:
    """Takes the place of `os` inside `uuid`, so that `uuid4` is seen however it was imported."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    def urandom(self, size: int) -> bytes:
        caller = sys._getframe(1)
        is_uuid4 = caller.f_code.co_name == "uuid4"
        if is_uuid4 and asked_by_user(caller):
            return bytes.fromhex(draw("uuid.uuid4", lambda: os.urandom(size).hex()))
        entropy = os.urandom(size)
        if is_uuid4:
            sys.audit(MADE_UP, entropy)
        return entropy


def install(uuid: Any) -> None:
    uuid.os = _Entropy()
    for name in ("uuid1", "uuid6", "uuid7", "uuid8"):
        if hasattr(uuid, name):
            replace_builtin(uuid, name, drawn(f"uuid.{name}"))
