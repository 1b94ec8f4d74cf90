"""`check`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agtrace.cli.source import FromOption, SinceOption, open_source
from agtrace.cli.terminal import JsonOption, count, say
from agtrace.errors import AgtraceError

if TYPE_CHECKING:
    from agtrace.audit.checked import Tally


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
    archive: FromOption = None,
    since: SinceOption = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes. Default: all cores, where that pays."),
    ] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Audit on this Dask scheduler's workers.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find where agents lost, missed or contradicted each other's work."""
    from agtrace.audit.check import check as check_runs
    from agtrace.audit.checked import Checked, Policy, Tally
    from agtrace.audit.ci import baseline as baselines
    from agtrace.audit.ci.listing import Listing
    from agtrace.audit.configuration import load_settings, named_kinds
    from agtrace.cli.report import say_report

    if form and as_json:
        raise AgtraceError("Give either --json or --format, not both.")
    if jobs and dask is not None:
        raise AgtraceError("Give either --jobs or --dask, not both.")
    settings = load_settings()
    policy = Policy(named_kinds(fail_on or (), settings), strict)
    known = baselines.read(baseline) if baseline else baselines.Baseline({})
    accepts = (lambda _: True) if write_baseline else known.accepts
    checked = Tally(accepts) if as_json else Checked(accepts)
    source = open_source(archive, since)
    with Listing() as listing:
        outcomes = check_runs(source, settings, runs or (), latest=latest, jobs=jobs, cluster=dask)
        for outcome in map(checked.add, outcomes):
            if as_json:
                listing.add(outcome)
        _say_problems(checked)
        if write_baseline:
            if checked.unreadable:
                raise AgtraceError(f"{write_baseline} was not written, as it would be incomplete.")
            written = baselines.write(write_baseline, checked.accepted.values())
            say(f"Accepted {count(written, 'finding')} in {write_baseline}.", error=True)
        if not isinstance(checked, Checked):
            for block in listing.text(len(checked.accepted)):
                typer.echo(block, nl=False)
        elif form:
            from agtrace.audit.ci import formats

            typer.echo(formats.render(form, checked, policy, settings))
        else:
            say_report(checked, policy)
    raise typer.Exit(checked.status(policy))


def check_launch(launch_id: str) -> int:
    """Report on the runs of one `agtrace run`, and return the status that they give it."""
    from agtrace.audit.check import check_stored
    from agtrace.audit.checked import Checked, Policy
    from agtrace.audit.configuration import load_settings
    from agtrace.cli.report import say_report
    from agtrace.store import Store

    store, policy, checked = Store(), Policy(), Checked()
    if not (runs := store.runs(launch=launch_id)):
        raise AgtraceError("There is nothing to check: the command recorded no run.")
    for outcome in check_stored(store, load_settings(), [run.id for run in runs]):
        checked.add(outcome)
    _say_problems(checked)
    say_report(checked, policy)
    return checked.status(policy)


def _say_problems(checked: "Tally") -> None:
    """Say what could not be checked. If that is everything, there is no report to give."""
    for problem in checked.problems():
        say(f"agtrace: {problem}", error=True)
    if not checked.runs:
        raise typer.Exit(2)
