"""A project's say in an audit: its own detectors, its severities and its suppressions."""

import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import msgspec

from agtrace.audit.configuration import known_kinds
from agtrace.audit.finding import Finding, Severity
from agtrace.audit.history import History
from agtrace.audit.settings import Settings, Suppression
from agtrace.errors import AgtraceError
from agtrace.summary import preview, short_location
from agtrace.usercode import is_users_file


def own_findings(history: History) -> Iterator[Finding]:
    """Run the project's own detectors. One that breaks stops the audit, which has no verdict."""
    settings = history.settings
    for reference in dict.fromkeys(settings.detectors.values()):
        detector = settings.loaded.get(reference) or _import(reference, settings.root)
        try:
            found = list(detector(history) or ())
        except (Exception, SystemExit) as error:
            raise AgtraceError(
                f"The detector {reference} failed on run {history.info.id}: {_describe(error)}"
            ) from None
        for finding in found:
            yield _checked(finding, reference, settings)


def with_detectors(settings: Settings) -> Settings:
    """Return the settings with the project's own detectors loaded."""
    loaded = {name: _import(name, settings.root) for name in settings.detectors.values()}
    return msgspec.structs.replace(settings, loaded=loaded)


def apply(findings: Iterable[Finding], settings: Settings) -> tuple[list[Finding], list[Finding]]:
    """Return the findings that stand and those that are suppressed, with the project's severity."""
    standing: list[Finding] = []
    suppressed: list[Finding] = []
    for finding in findings:
        hidden = any(covers(suppression, finding) for suppression in settings.suppress)
        severity = settings.severity.get(finding.kind, finding.severity)
        (suppressed if hidden else standing).append(replace(finding, severity=severity))
    return standing, suppressed


def covers(suppression: Suppression, finding: Finding) -> bool:
    """Say whether a finding matches every field that a suppression gives."""
    return (
        suppression.id in (None, finding.id)
        and suppression.kind in (None, finding.kind)
        and _matches(suppression.agent, finding.agents)
        and _matches(suppression.subject, [finding.subject])
    )


def _matches(pattern: str | None, names: Iterable[str]) -> bool:
    if pattern is None:
        return True
    # Not `fnmatch`, to which the brackets of `steps[2]` mean something.
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return any(re.fullmatch(expression, name, re.DOTALL) for name in names)


def _import(reference: str, root: Path | None) -> Callable[[History], Iterable[Any] | None]:
    if root and str(root) not in sys.path:
        sys.path.append(str(root))  # last, so that no file of the project hides a package
    try:
        detector: Callable[[History], Iterable[Any] | None] = pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        raise AgtraceError(
            f"Cannot load the detector {reference} of [tool.agtrace.detectors]: {_describe(error)}"
        ) from None
    return detector


def _checked(finding: object, reference: str, settings: Settings) -> Finding:
    if not isinstance(finding, Finding):
        raise AgtraceError(
            f"The detector {reference} must yield `Finding` objects, and gave {preview(finding)}."
        )
    if finding.kind not in known_kinds(settings):
        raise AgtraceError(
            f"The detector {reference} found a {finding.kind!r}, which is no key of "
            "[tool.agtrace.detectors]. Give it the name that it has there."
        )
    if finding.severity not in get_args(Severity) or isinstance(finding.agents, str):
        raise AgtraceError(
            f'A finding of {reference} needs the severity "error" or "warning", '
            "and a tuple of names as its agents."
        )
    located = (exhibit.event.location for exhibit in reversed(finding.witness))
    return replace(
        finding,
        agents=tuple(str(agent) for agent in finding.agents if agent is not None),
        subject=str(finding.subject),
        location=finding.location or next(filter(None, located), None),
    )


def _describe(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
    place = f" ({short_location(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
