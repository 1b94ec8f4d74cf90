"""A fault inside agtrace gives one warning and a gap, and the program goes on."""

import sys
from contextlib import suppress

_warned = False


def warn(problem: str) -> None:
    warn_of(f"{problem}. The program goes on; its run has a gap.")


def warn_of(text: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        # Not `warnings.warn`, which a filter can turn into an exception.
        with suppress(Exception):
            print(f"agtrace: {text}", file=sys.stderr)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"cannot write to the store ({error.strerror})"
    return f"tracing failed ({type(error).__name__}: {error})"
