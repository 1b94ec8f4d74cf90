"""A finding as text, laid out like a compiler's error."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.source import code_at
from agtrace.recording import RunInfo
from agtrace.summary import preview, short_location

Style = Literal["plain", "error", "warning", "strong", "faint"]
_WIDTH = 100


class Span(NamedTuple):
    text: str
    style: Style = "plain"


def render(finding: Finding, run: RunInfo, runs: int = 1) -> str:
    """Return a finding of `run` as plain text. `runs` is how many runs have it."""
    return "\n".join("".join(span.text for span in line) for line in lay_out(finding, run, runs))


def lay_out(finding: Finding, run: RunInfo, runs: int = 1) -> Iterator[Sequence[Span]]:
    """Yield the lines of a finding, in spans that a terminal can colour."""
    heading = f"{finding.severity}[{finding.kind}]"
    first, *rest = _wrap(finding.message, f"{heading}: ", "  ")
    yield Span(heading, finding.severity), Span(first.removeprefix(heading), "strong")
    for line in rest:
        yield (Span(line, "strong"),)
    if finding.location:
        yield Span("  --> ", "faint"), Span(str(short_location(finding.location)))
    gutter = max((len(str(exhibit.event.seq)) for exhibit in finding.witness), default=1) + 3
    for exhibit in finding.witness:
        yield from _exhibit(exhibit, run, gutter)
    for label, text in (("why", finding.why), ("fix", finding.fix)):
        if text:
            first, *rest = _wrap(text, f"  {label}: ", " " * 7)
            yield Span(first[:6], "strong"), Span(first[6:])
            yield from ((Span(line),) for line in rest)
    where = f"in {runs:,} runs, the newest" if runs > 1 else "in run"
    times = f", {finding.times:,} times" if finding.times > 1 else ""
    yield (Span(f"  id {finding.id}, {where} {run.name} ({run.id}){times}", "faint"),)


def _exhibit(exhibit: Exhibit, run: RunInfo, gutter: int) -> Iterator[Sequence[Span]]:
    room = max(_WIDTH - gutter - len(exhibit.label) - 4, 40)
    value = "" if exhibit.value is None else f" {preview(exhibit.value, room)}"
    yield Span(f"#{exhibit.event.seq}".rjust(gutter) + " | ", "faint"), Span(exhibit.label + value)
    if place := short_location(exhibit.event.location):
        code = code_at(exhibit.event.location, run)
        yield Span(f"{' ' * gutter} |   {place}", "faint"), Span(f"  {code}" if code else "")


def _wrap(text: str, first: str, later: str) -> list[str]:
    lines = textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=later,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    return lines or [first]
