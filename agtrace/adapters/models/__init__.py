"""Model traffic: each vendor's wire format, translated into the one `Model` event."""

from typing import Any

from agtrace.adapters.models import anthropic, gemini, openai_chat, openai_responses
from agtrace.adapters.models.wire import Api
from agtrace.events import Model

APIS: tuple[Api, ...] = (openai_chat, openai_responses, anthropic, gemini)


def api_of(call: Model) -> Api:
    """Return the API that a recorded request spoke."""
    return next(api for api in APIS if api.__name__.endswith(f".{call.api}"))


def api_for(path: str, body: Any) -> Api | None:
    """Return the API that a request speaks, or None if it is not a request to a model."""
    if not isinstance(body, dict):
        return None
    return next((api for api in APIS if api.matches(path, body)), None)
