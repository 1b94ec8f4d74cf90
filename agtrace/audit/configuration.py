"""Reads `[tool.agtrace]`, and says exactly what is wrong where it cannot."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from agtrace import pyproject
from agtrace.audit.kinds import KINDS, require_kind
from agtrace.audit.settings import AgentSettings, Settings, Suppression
from agtrace.errors import AgtraceError
from agtrace.summary import preview

S = TypeVar("S", bound=Struct)

_TOP = "tool.agtrace"
_KIND_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


def load_settings(start: Path | None = None) -> Settings:
    """Return the settings of the project in or above a folder, by default the current one."""
    file = pyproject.nearest(start)
    if file is None:
        return Settings()
    table = pyproject.read_table(file)
    try:
        return _settings(table, file.parent)
    except AgtraceError as error:
        raise AgtraceError(f"{file}: {error}") from None


def known_kinds(settings: Settings) -> list[str]:
    """Return agtrace's kinds of finding, and the project's own."""
    return [*KINDS, *settings.detectors]


def named_kinds(given: Iterable[str], settings: Settings) -> list[str]:
    """Return the kinds in the values of an option, each of which may list several with commas."""
    names = [name.strip() for value in given for name in value.split(",")]
    return [require_kind(name, known_kinds(settings)) for name in names]


def _settings(table: dict[str, Any], root: Path) -> Settings:
    nested = ("agents", "suppress")
    flat = {key: value for key, value in table.items() if key not in nested}
    agents = _expect(table.get("agents", {}), dict, "agents", f"[{_TOP}.agents.NAME]")
    suppress = _expect(table.get("suppress", []), list, "suppress", f"[[{_TOP}.suppress]]")
    settings = _struct(Settings, flat, f"[{_TOP}]", hidden=("root", "loaded"))
    for kind in settings.detectors:
        if kind in KINDS or not _KIND_NAME.fullmatch(kind):
            raise AgtraceError(
                f"{kind!r} in [{_TOP}.detectors] must name a new kind, in lower case with hyphens."
            )
    for pattern in settings.secret_patterns:
        _require_pattern(pattern)
    for kind in settings.severity:
        _require_kind(kind, settings, f"[{_TOP}.severity]")
    return msgspec.structs.replace(
        settings,
        root=root,
        agents={
            name: _struct(AgentSettings, contract, f"[{_TOP}.agents.{name}]")
            for name, contract in agents.items()
        },
        suppress=tuple(
            _suppression(entry, settings, f"[[{_TOP}.suppress]] number {number}")
            for number, entry in enumerate(suppress, 1)
        ),
    )


def _suppression(table: Any, settings: Settings, where: str) -> Suppression:
    suppression = _struct(Suppression, table, where)
    if suppression == Suppression(reason=suppression.reason):
        raise AgtraceError(f"{where} would hide everything. Give an id, kind, agent or subject.")
    if suppression.kind is not None:
        _require_kind(suppression.kind, settings, where)
    return suppression


def _require_kind(kind: str, settings: Settings, where: str) -> None:
    try:
        require_kind(kind, known_kinds(settings))
    except AgtraceError as error:
        raise AgtraceError(f"{where}: {error}") from None


def _require_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise AgtraceError(
            f"{pattern!r} in `secret-patterns` is not a regular expression: {error}."
        ) from None


def _expect(value: Any, form: type, key: str, heading: str) -> Any:
    if not isinstance(value, form):
        raise AgtraceError(f"`{key}` in [{_TOP}] takes one {heading} table for each entry.")
    return value


def _struct(form: type[S], table: Any, where: str, hidden: Collection[str] = ()) -> S:
    """Return a table as a struct. Messages spell its keys with hyphens, as the docs do."""
    if not isinstance(table, Mapping):
        raise AgtraceError(f"{where} must be a table, and is {preview(table, 60)}.")
    fields = {
        field.name.replace("_", "-"): field
        for field in msgspec.structs.fields(form)
        if field.name not in hidden
    }
    values = {}
    for name, value in table.items():
        field = fields.get(key := name.replace("_", "-"))
        if field is None:
            raise AgtraceError(f"{where} has no key {key!r}. {_suggest(key, fields)}")
        values[field.name] = _value(field.type, value, key, where)
    for key, field in fields.items():
        if field.required and field.name not in values:
            raise AgtraceError(f"{where} needs a `{key}`.")
    return form(**values)


def _value(form: Any, value: Any, key: str, where: str) -> Any:
    if getattr(form, "__origin__", None) is dict and isinstance(value, dict):
        inner = f"[{_TOP}.{key}]"
        return {name: _value(form.__args__[1], item, name, inner) for name, item in value.items()}
    try:
        return msgspec.convert(value, form)
    except msgspec.ValidationError:
        wanted = _describe(inspect.type_info(form))
        raise AgtraceError(
            f"`{key}` in {where} must be {wanted}, and is {preview(value, 60)}."
        ) from None


def _describe(form: inspect.Type) -> str:
    match form:
        case inspect.Metadata(extra_json_schema={"description": str(description)}):
            return description
        case inspect.UnionType():  # only ever with None, which TOML cannot write
            return _describe(form.types[0])
        case inspect.LiteralType():
            return " or ".join(f'"{choice}"' for choice in form.values)
        case inspect.VarTupleType():
            return 'a list of strings, like ["one", "two"]'
        case inspect.DictType():
            return "a table"
        case inspect.StrType():
            return "text"
    return "a number"


def _suggest(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
