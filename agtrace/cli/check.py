"""`check`."""

from typing import Annotated

import typer

from agtrace.cli.terminal import JsonOption, say_json
from agtrace.errors import AgtraceError


def check(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN...]", help="Ids, prefixes, `last` or files. Default: all."),
    ] = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="Only the newest run of each name.")
    ] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Also fail on warnings of this kind. Can be repeated."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on every warning.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find where agents lost, missed or contradicted each other's work."""
    from agtrace.audit import check as checking
    from agtrace.audit.kinds import require_kind
    from agtrace.cli.report import say_report
    from agtrace.store import Store

    kinds = [require_kind(kind.strip()) for given in fail_on or () for kind in given.split(",")]
    policy = checking.Policy(kinds, strict)
    checked = checking.check(checking.select(Store(), runs or (), latest))
    if as_json:
        say_json(checked.to_json())
    else:
        say_report(checked, policy)
    raise typer.Exit(int(checked.failed(policy)))


def check_launch(launch_id: str) -> bool:
    """Report on the runs of one `agtrace run`, and say whether they failed."""
    from agtrace.audit import check as checking
    from agtrace.cli.report import say_report
    from agtrace.store import Store

    store, policy = Store(), checking.Policy()
    if not (runs := store.runs(launch=launch_id)):
        raise AgtraceError("There is nothing to check: the command recorded no run.")
    checked = checking.check(store.recordings(runs))
    say_report(checked, policy)
    return checked.failed(policy)
