"""Skips a test whose program or package is absent, except in CI, where that is a failure."""

import importlib.util
import os
import shutil

import pytest


def missing(what):
    if os.environ.get("AGTRACE_TESTS_COMPLETE"):
        pytest.fail(f"{what} is not installed, and no test may be skipped for that here")
    pytest.skip(f"{what} is not installed")


def need_program(*names):
    """Return the path of the first of these programs that is on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def need_module(name):
    try:
        found = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        found = None
    return found or missing(name)
