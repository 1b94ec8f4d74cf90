"""The hosts that the user has named as their own services. Only they get trace context."""

import os
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from agtrace import pyproject
from agtrace.errors import AgtraceError

VARIABLE = "AGTRACE_PROPAGATE_TO"

_PORTS = {"http": 80, "https": 443}
_VENDORS = (
    ".openai.com", ".anthropic.com", ".googleapis.com", ".openai.azure.com", ".ai.azure.com",
    ".cognitiveservices.azure.com", ".mistral.ai", ".cohere.com", ".cohere.ai", ".groq.com",
    ".x.ai", ".deepseek.com", ".openrouter.ai", ".together.xyz", ".together.ai", ".fireworks.ai",
    ".perplexity.ai", ".huggingface.co",
)  # fmt: skip


def is_peer(url: str) -> bool:
    if not (named := (*_configured(), *os.environ.get(VARIABLE, "").replace(",", " ").split())):
        return False
    address = urlsplit(url)
    host = (address.hostname or "").rstrip(".")
    if f".{host}".endswith(_VENDORS) or (host.endswith(".amazonaws.com") and "bedrock" in host):
        return False
    return any(_matches(name, host, address.port or _PORTS.get(address.scheme)) for name in named)


def _matches(name: str, host: str, port: int | None) -> bool:
    """A name is a host, `*.domain` or a URL, with or without a port."""
    with suppress(ValueError):
        wanted = urlsplit(name if "://" in name else f"//{name}")
        domain = wanted.hostname or ""
        same = host.endswith(domain[1:]) if domain.startswith("*.") else host == domain
        return same and wanted.port in (None, port)
    return False


@cache
def _configured() -> tuple[str, ...]:
    with suppress(AgtraceError):  # `agtrace check` explains what is wrong with the file
        named = pyproject.nearest_table().get("propagate_to")
        return tuple(map(str, named)) if isinstance(named, list) else ()
    return ()
