"""`check`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agtrace.cli.terminal import JsonOption, count, say, say_json
from agtrace.errors import AgtraceError


class Format(StrEnum):
    SARIF = "sarif"
    JUNIT = "junit"
    GITHUB = "github"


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
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept the findings in this file.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept today's findings, in this file.")
    ] = None,
    form: Annotated[Format | None, typer.Option("--format", help="Print for a CI system.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find where agents lost, missed or contradicted each other's work."""
    from agtrace.audit import check as checking
    from agtrace.audit.ci import baseline as baselines
    from agtrace.audit.ci import formats
    from agtrace.audit.configuration import load_settings, named_kinds
    from agtrace.cli.report import say_report
    from agtrace.store import Store

    if form and as_json:
        raise AgtraceError("Give either --json or --format, not both.")
    settings = load_settings()
    policy = checking.Policy(named_kinds(fail_on or (), settings), strict)
    known = baselines.read(baseline) if baseline else None
    checked = checking.check(checking.select(Store(), runs or (), latest), settings)
    if write_baseline:
        written = baselines.write(write_baseline, checked.findings)
        say(f"Accepted {count(written, 'finding')} in {write_baseline}.", error=True)
        known = baselines.read(write_baseline)
    checked, accepted = known.sift(checked) if known else (checked, 0)
    if form:
        typer.echo(formats.render(form, checked, policy, settings))
    elif as_json:
        say_json(checked.to_json() | {"accepted": accepted})
    else:
        say_report(checked, policy, accepted)
    raise typer.Exit(int(checked.failed(policy)))


def check_launch(launch_id: str) -> bool:
    """Report on the runs of one `agtrace run`, and say whether they failed."""
    from agtrace.audit import check as checking
    from agtrace.audit.configuration import load_settings
    from agtrace.cli.report import say_report
    from agtrace.store import Store

    store, policy = Store(), checking.Policy()
    if not (runs := store.runs(launch=launch_id)):
        raise AgtraceError("There is nothing to check: the command recorded no run.")
    checked = checking.check(store.recordings(runs), load_settings())
    say_report(checked, policy)
    return checked.failed(policy)
