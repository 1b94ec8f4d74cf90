"""Prints the findings of a check, and what it could not see."""

from collections import Counter

from agtrace.audit.checked import Checked, Policy
from agtrace.audit.finding import Finding
from agtrace.audit.report import Span, lay_out
from agtrace.cli.terminal import Styled, count, say
from agtrace.recording import RunInfo

_COLOURS = {"error": "red", "warning": "yellow", "faint": "blue"}


def say_finding(finding: Finding, run: RunInfo, runs: int = 1) -> None:
    for line in lay_out(finding, run, runs):
        say(*map(_coloured, line))


def say_report(checked: Checked, policy: Policy) -> None:
    """Print each finding once, then the totals, then the blind spots."""
    for group in checked.grouped():
        say_finding(*group)
        say()
    say(Styled(_totals(checked), "red" if checked.status(policy) else None, True))
    if checked.only_older_runs_fail(policy):
        say("Only older runs fail. `agtrace check --latest` judges the newest of each name.")
    if checked.blind_spots:
        say(Styled("\nNot seen:", bold=True))
    for note, (run, runs) in checked.blind_spots.items():
        others = f" and {count(runs - 1, 'other run')}" if runs > 1 else ""
        say(f"  {run.name} ({run.id}){others}: {note}")


def _totals(checked: Checked) -> str:
    severities = Counter(group.finding.severity for group in checked.grouped())
    found = " and ".join(count(number, severity) for severity, number in severities.items())
    hidden = {
        "suppressed": len(checked.suppressed),
        "accepted by the baseline": len(checked.accepted),
    }
    aside = ", ".join(f"{number:,} {how}" for how, number in hidden.items() if number)
    runs = count(checked.runs, "run")
    if not found and checked.blind_spots:
        runs = f"what could be seen of {runs}"
    found = found or ("No other findings" if aside else "No findings")
    rest = " More could not be checked." if checked.unreadable else ""
    return f"{found} in {runs}" + (f" ({aside})." if aside else ".") + rest


def _coloured(span: Span) -> Styled:
    return Styled(span.text, _COLOURS.get(span.style), span.style not in ("plain", "faint"))
