"""Pydantic's `ValidationError`, which keeps its content where no attribute shows it."""

from typing import Any

from agtrace.values.special import Special, register


def install(core: Any) -> None:
    def describe(error: Any) -> dict[str, Any]:
        return {"title": error.title, "errors": error.errors(include_url=False)}

    def rebuild(parts: dict[str, Any]) -> Any:
        make = core.ValidationError.from_exception_data
        return make(parts["title"], [*map(line, parts["errors"])])

    def line(error: dict[str, Any]) -> dict[str, Any]:
        try:
            core.PydanticKnownError(error["type"], error.get("ctx"))
        except KeyError:
            custom = core.PydanticCustomError(error["type"], error["msg"], error.get("ctx"))
            return error | {"type": custom}
        return error

    register(core.ValidationError, Special(describe, rebuild))
