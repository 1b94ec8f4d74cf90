"""`explore`."""

import sys
from typing import Annotated

import typer

from agtrace.cli.replay import CommandArgument
from agtrace.cli.terminal import JsonOption, RunArgument, Styled, count, say, say_json


def explore(
    run: RunArgument,
    command: CommandArgument = None,
    budget: Annotated[int, typer.Option(min=1, help="How many schedules to try.")] = 30,
    seed: Annotated[int, typer.Option(help="Picks the schedules.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Replay a run under other legal schedules, and keep the first that fails."""
    from agtrace.replay.explore import explore as search
    from agtrace.replay.replay import Replayer
    from agtrace.store import Store

    replayer = Replayer.of(Store(), run, command or ())
    with typer.progressbar(length=budget, label="Schedules", show_pos=True, file=sys.stderr) as bar:
        found = search(replayer, budget, seed, lambda: bar.update(1))
    if as_json:
        say_json(vars(found) | {"findings": [finding.to_json() for finding in found.findings]})
        raise typer.Exit(int(found.run is not None))
    if found.run:
        say(Styled(f"Schedule {found.schedules} fails", "red", True), f", and is run {found.run}.")
        for problem in (*(f"{f.kind}: {f.message}" for f in found.findings), found.raised):
            if problem:
                say(f"  {problem}")
        say(f"Next: agtrace check {found.run}; agtrace replay {found.run}")
    elif found.schedules:
        say(f"No new error in {count(found.schedules - found.unfinished, 'schedule')}.")
    else:
        say("The run has no concurrent work, and so no other schedule.")
    if found.unfinished:
        say(f"{count(found.unfinished, 'schedule')} could not finish: they hung, or led to a call ",
            "that has no recording.")  # fmt: skip
    say("A race inside a tool cannot be seen: its body is served as one step.")
    raise typer.Exit(int(found.run is not None))
