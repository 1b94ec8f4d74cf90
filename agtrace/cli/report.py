"""Prints the findings of a check, and what it could not see."""

from collections import Counter

from agtrace.audit.check import Checked, Policy
from agtrace.audit.finding import Finding
from agtrace.audit.report import Span, lay_out
from agtrace.cli.terminal import Styled, count, say
from agtrace.recording import RunInfo

_COLOURS = {"error": "red", "warning": "yellow", "faint": "blue"}


def say_finding(finding: Finding, run: RunInfo, runs: int = 1) -> None:
    for line in lay_out(finding, run, runs):
        say(*map(_coloured, line))


def say_report(checked: Checked, policy: Policy, accepted: int = 0) -> None:
    """Print each finding once, then the totals, then the blind spots."""
    for group in checked.grouped():
        say_finding(group[0], checked.runs[group[0].run], len(group))
        say()
    say(Styled(_totals(checked, accepted), "red" if checked.failed(policy) else None, True))
    if checked.only_older_runs_fail(policy):
        say("Only older runs fail. `agtrace check --latest` judges the newest of each name.")
    if spots := checked.blind_spots():
        say(Styled("\nNot seen:", bold=True))
    for note, runs in spots.items():
        others = f" and {count(len(runs) - 1, 'other run')}" if len(runs) > 1 else ""
        say(f"  {runs[0].name} ({runs[0].id}){others}: {note}")


def _totals(checked: Checked, accepted: int) -> str:
    severities = Counter(group[0].severity for group in checked.grouped())
    found = " and ".join(count(number, severity) for severity, number in severities.items())
    suppressed = len({finding.id for finding in checked.suppressed})
    hidden = {"suppressed": suppressed, "accepted by the baseline": accepted}
    aside = ", ".join(f"{number:,} {how}" for how, number in hidden.items() if number)
    runs = count(len(checked.runs), "run")
    if not found and any(checked.coverage.values()):
        runs = f"what could be seen of {runs}"
    found = found or ("No other findings" if aside else "No findings")
    return f"{found} in {runs}" + (f" ({aside})." if aside else ".")


def _coloured(span: Span) -> Styled:
    return Styled(span.text, _COLOURS.get(span.style), span.style not in ("plain", "faint"))
