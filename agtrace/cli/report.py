"""Prints the findings of a check, and what it could not see."""

from collections import Counter

from agtrace.audit.check import Checked, Policy
from agtrace.audit.finding import Finding
from agtrace.audit.report import Span, lay_out
from agtrace.cli.terminal import Styled, count, say
from agtrace.recording import RunInfo

_COLOURS = {"error": "red", "warning": "yellow", "faint": "blue"}


def say_finding(finding: Finding, run: RunInfo, runs: int = 1, error: bool = False) -> None:
    for line in lay_out(finding, run, runs):
        say(*map(_coloured, line), error=error)


def say_report(checked: Checked, policy: Policy, error: bool = False) -> None:
    """Print each finding once, then the totals, then the blind spots."""
    groups = checked.grouped()
    for group in groups:
        say_finding(group[0], checked.runs[group[0].run], len(group), error)
        say(error=error)
    spots = checked.blind_spots()
    totals = Counter(group[0].severity for group in groups)
    found = " and ".join(count(number, severity) for severity, number in totals.items())
    nothing = "No findings in what could be seen of" if spots else "No findings in"
    summary = f"{f'{found} in' if found else nothing} {count(len(checked.runs), 'run')}."
    say(Styled(summary, "red" if checked.failed(policy) else None, True), error=error)
    if checked.only_older_runs_fail(policy):
        say("Only older runs fail. `agtrace check --latest` judges the newest of each name.",
            error=error)  # fmt: skip
    if spots:
        say(Styled("\nNot seen:", bold=True), error=error)
    for note, runs in spots.items():
        which = f"{runs[0].name} ({runs[0].id})"
        others = f" and {count(len(runs) - 1, 'other run')}" if len(runs) > 1 else ""
        say(f"  {which}{others}: {note}", error=error)


def _coloured(span: Span) -> Styled:
    return Styled(span.text, _COLOURS.get(span.style), span.style not in ("plain", "faint"))
