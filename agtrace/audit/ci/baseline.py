"""A file of accepted findings, so that only new ones fail."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from agtrace.audit.finding import Finding, Severity
from agtrace.errors import AgtraceError

_VERSION = 1
_MAKE_ONE = "`agtrace check --write-baseline FILE` makes one."


class _Entry(Struct, frozen=True, order=True, kw_only=True):
    """The id and the severity decide. The rest is for whoever reviews the file."""

    kind: str = ""
    agents: tuple[str, ...] = ()
    subject: str = ""
    severity: Severity
    id: str


class _Header(Struct):
    agtrace_baseline: int


class _File(_Header):
    findings: list[_Entry]


@dataclass(frozen=True)
class Baseline:
    """The accepted findings."""

    severities: dict[str, Severity]

    def accepts(self, finding: Finding) -> bool:
        """Say whether a finding is known. A warning that has become an error is new."""
        return self.severities.get(finding.id) in ("error", finding.severity)


def write(file: Path, findings: Iterable[Finding]) -> int:
    """Accept these findings and no others, and return how many those are.

    Nothing in the file changes from run to run, so its diff shows only what is new or fixed.
    """
    _require_replaceable(file)
    errors_last = sorted(findings, key=lambda finding: finding.severity == "error")
    entries = {finding.id: _entry(finding) for finding in errors_last}
    encoded = msgspec.json.encode(_File(_VERSION, sorted(entries.values())))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.format(encoded) + b"\n")
    except OSError as error:
        raise AgtraceError(f"Cannot write the baseline {file}: {error.strerror}.") from None
    return len(entries)


def read(file: Path) -> Baseline:
    try:
        text = file.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Header).agtrace_baseline) > _VERSION:
            raise AgtraceError(
                f"The baseline {file} has version {version}, and this agtrace reads up to "
                f"{_VERSION}. Upgrade agtrace."
            )
        entries = msgspec.json.decode(text, type=_File).findings
    except OSError as error:
        message = f"Cannot read the baseline {file}: {error.strerror}. {_MAKE_ONE}"
        raise AgtraceError(message) from None
    except UnicodeDecodeError:
        raise AgtraceError(f"The baseline {file} is not UTF-8. Save it as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise AgtraceError(f"{file} is not a baseline: {error}. {_MAKE_ONE}") from None
    entries.sort(key=lambda entry: entry.severity == "error")
    return Baseline({entry.id: entry.severity for entry in entries})


def _entry(finding: Finding) -> _Entry:
    subject = finding.subject if finding.stable_subject is None else finding.stable_subject
    kind, subject, *agents = (
        text.encode(errors="backslashreplace").decode()
        for text in (finding.kind, subject, *sorted(set(finding.agents)))
    )
    return _Entry(
        kind=kind, agents=tuple(agents), subject=subject, severity=finding.severity, id=finding.id
    )


def _require_replaceable(file: Path) -> None:
    """Keep `check --write-baseline run.jsonl`, with the file name forgotten, from losing a run."""
    try:
        with file.open("rb") as existing:
            beginning = existing.read(1 << 12).strip()
    except OSError:  # there is nothing to lose, or writing will fail and say why
        return
    if beginning and b'"agtrace_baseline"' not in beginning:
        raise AgtraceError(f"{file} exists and is not a baseline. Name another file, or delete it.")
