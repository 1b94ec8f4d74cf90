"""`verify` and `prune`."""

import re
from typing import Annotated

import typer

from agtrace.cli.terminal import JsonOption, Styled, count, say, say_json
from agtrace.errors import AgtraceError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def verify(as_json: JsonOption = False) -> None:
    """Check that no record is changed, missing or cut short."""
    from agtrace.store import Store, upkeep

    problems = list(upkeep.verify(Store()))
    if as_json:
        say_json({"whole": not problems, "problems": problems})
    else:
        say("\n".join(problems) or Styled("The store is whole.", "green"))
    raise typer.Exit(int(bool(problems)))


def prune(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN...]")] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Such as 12h, 30d or 2w.")
    ] = None,
    keep: Annotated[int | None, typer.Option(min=0, help="Keep this many of the newest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Delete runs by id, age or count, and free their disk. Running runs are spared."""
    from agtrace.store import Store, upkeep

    if bool(runs) == (older_than is not None or keep is not None):
        raise AgtraceError("Name the runs to delete, or else give --older-than or --keep.")
    age = None if older_than is None else _seconds(older_than)
    deleted, spared = upkeep.prune(Store(), runs or (), age, keep)
    if as_json:
        say_json({"deleted": [run.id for run in deleted], "spared": [run.id for run in spared]})
    else:
        still = f" Spared {len(spared)} still running." if spared else ""
        say(f"Deleted {count(len(deleted), 'run')}.{still}")


def _seconds(age: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age.strip())
    if match is None:
        raise AgtraceError(
            f"--older-than takes a number and s, m, h, d or w, as in 30d: not {age!r}."
        )
    return float(match[1]) * _SECONDS[match[2]]
