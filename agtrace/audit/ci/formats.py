"""The formats of `check --format`."""

from pathlib import Path

from agtrace.audit.checked import Checked, Policy
from agtrace.audit.ci import github, junit, sarif
from agtrace.audit.ci.report import Report
from agtrace.audit.settings import Settings

FORMATS = {"sarif": sarif.render, "junit": junit.render, "github": github.render}


def render(name: str, checked: Checked, policy: Policy, settings: Settings) -> str:
    """Return a check in one of `FORMATS`, safe to print as it is."""
    return FORMATS[name](Report(checked, policy, settings.root or Path.cwd()))
