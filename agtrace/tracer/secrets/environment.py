"""The environment variables that a run keeps, and those among them whose values are secrets."""

import os
from typing import Any, NamedTuple

from agtrace.tracer.secrets.names import names_secret, names_secret_variable

ADDRESSES = ("_BASE_URL", "_API_BASE", "_ENDPOINT", "_API_URL")

VARIABLES: Any = getattr(os.environ, "_data", os.environ)
"""The same variables, undecoded, and far quicker to count and compare."""


class Environment(NamedTuple):
    secrets: dict[str, str]
    kept: dict[str, str]
    """What a replay needs in order to start. It is masked when written, like any other value."""


_latest: tuple[Any, Environment] = None, Environment({}, {})


def read() -> Environment:
    """Return the environment as it is now. A server asks for each run."""
    global _latest
    if _latest[0] != VARIABLES:
        _latest = VARIABLES.copy(), _sift(os.environ.copy())
    return _latest[1]


def _sift(variables: dict[str, str]) -> Environment:
    secrets, others = {}, {}
    for name, value in variables.items():
        if names_secret_variable(name, value) and value.isprintable():
            secrets[name] = value
        elif name.endswith(ADDRESSES) or (names_secret(name, value) and value[:1] not in "/.~"):
            others[name] = value
    return Environment(secrets, secrets | others)
