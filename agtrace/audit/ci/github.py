"""GitHub Actions workflow commands, which put each finding beside its line."""

from agtrace.audit.ci.report import Item, Report
from agtrace.printable import printable

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    items = report.items()
    lines = [_annotation(item, report) for item in items]
    lines += [_command("notice", note, title="agtrace") for note in report.blind_spots()]
    lines += [_command("error", problem, title="agtrace") for problem in report.checked.problems()]
    failing, runs = sum(item.fails for item in items), report.checked.runs
    return "\n".join([*lines, f"agtrace: runs {runs}, findings {len(items)}, failing {failing}"])


def _annotation(item: Item, report: Report) -> str:
    place = report.place(item.finding.location, item.run)
    where = {"file": str(place.path), "line": str(place.line)} if place else {}
    return _command(item.level, item.text, **where, title=f"agtrace {item.finding.kind}")


def _command(level: str, message: str, **properties: str) -> str:
    pairs = (f"{key}={printable(text).translate(_IN_PROPERTY)}" for key, text in properties.items())
    return f"::{level} {','.join(pairs)}::{printable(message).translate(_IN_MESSAGE)}"
