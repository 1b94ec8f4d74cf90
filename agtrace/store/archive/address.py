"""Where an archive is: a folder, or a URL whose credentials must never be printed."""

import os
import re
from urllib.parse import parse_qsl, unquote

from agtrace.errors import AgtraceError

_URL = re.compile(
    r"(?P<scheme>[a-zA-Z][\w+.-]*:/+)(?:(?P<user>.*)@)?(?P<path>[^?]*)\??(?P<query>.*)", re.S
)
_PLAIN_OPTIONS = ("endpoint_override", "region", "scheme")


def resolved(given: str) -> str:
    """Return an address that means the same in any working directory."""
    if not given:
        raise AgtraceError("The archive's name is empty. Give a folder, or a URL.")
    if not (url := _URL.fullmatch(given)):
        return os.path.abspath(os.path.expanduser(given))
    user = url["user"] or ""
    if "?" in user or (":" in user and "/" in user):
        raise AgtraceError(
            "The archive's URL is ambiguous. Within a key or an option, write `/` as %2F, "
            "`?` as %3F and `@` as %40."
        )
    return given


def public(address: str) -> str:
    """Return an address without its credentials and options."""
    url = _URL.fullmatch(address)
    if url is None:
        return address
    in_path = "/" in (url["user"] or "") or url["scheme"].count("/") > 2
    return address.partition("?")[0] if in_path else url["scheme"] + url["path"]


def endpoint(address: str) -> str:
    return dict(parse_qsl(address.partition("?")[2])).get("endpoint_override", "")


def scrubbed(text: str, address: str) -> str:
    """Return the first line of a library's message, which may quote the URL or parts of it."""
    text = text.replace(address, public(address))
    if (url := _URL.fullmatch(address)) and address != public(address):
        options = (pair.partition("=") for pair in url["query"].split("&"))
        secrets = [value for name, _, value in options if name not in _PLAIN_OPTIONS]
        for secret in filter(None, [*(url["user"] or "").split(":", 1), *secrets]):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text.strip().partition("\n")[0].rstrip(". ")
