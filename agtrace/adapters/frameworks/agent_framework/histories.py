"""Conversations that are kept in files."""

from functools import partial
from typing import Any

from agtrace.adapters.frameworks.storage import as_request
from agtrace.adapters.patching import patch
from agtrace.values.special import Special, register


def install(module: Any) -> None:
    register(module.Message, Special(module.Message.to_dict, module.Message.from_dict))
    for name in ("get_messages", "save_messages"):
        patch(module.FileHistoryProvider, name)(partial(as_request, lambda provider: "history:"))
