"""Figures as people read them."""

from datetime import date, datetime

NOBODY = "program"
"""Stands for the agent of an event outside every act."""


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def money(dollars: float | None) -> str:
    if not dollars:
        return ""
    return "<$0.0001" if dollars < 0.0001 else f"${dollars:,.{2 if dollars >= 1 else 4}f}"


def size(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:.1f} MB"


def moment(timestamp: float) -> str:
    when = datetime.fromtimestamp(timestamp)
    return f"{when:%H:%M:%S}" if when.date() == date.today() else f"{when:%Y-%m-%d %H:%M}"


def cut(text: str, width: int) -> str:
    """Return text on one line, no longer than a width."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"
