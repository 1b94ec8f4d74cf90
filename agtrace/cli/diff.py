"""`diff`."""

from typing import TYPE_CHECKING

import typer

from agtrace.cli.terminal import JsonOption, RunArgument, Styled, count, say, say_json

if TYPE_CHECKING:
    from agtrace.replay.diff import Difference

_LISTED = 30


def diff(first: RunArgument, second: RunArgument, as_json: JsonOption = False) -> None:
    """Show where two runs first differ, and what followed."""
    from agtrace.replay.diff import diff as compare
    from agtrace.store import Store
    from agtrace.store.references import open_run

    store = Store()
    found = compare(open_run(store, first), open_run(store, second))
    if as_json:
        differences = [difference.to_json() for difference in found.differences]
        say_json({"identical": found.identical, "differences": differences})
    elif found.identical:
        say(Styled("identical", "green", True), ", apart from ids and times.")
    else:
        _tell(found.differences)
    raise typer.Exit(0 if found.identical else 1)


def _tell(differences: list["Difference"]) -> None:
    first, *rest = differences
    later = [difference for difference in rest if difference.left or difference.right]
    overall = [difference for difference in rest if not (difference.left or difference.right)]
    for title, listed in (("First difference", [first]), ("Then", later), ("In the end", overall)):
        if listed:
            say(Styled(title, bold=True))
        for difference in listed[:_LISTED]:
            seqs = [
                f"#{event.seq}" if event else "-" for event in (difference.left, difference.right)
            ]
            say("  ", "" if seqs == ["-", "-"] else f"{'/'.join(seqs)} ", difference.message)
        if len(listed) > _LISTED:
            say(f"  and {count(len(listed) - _LISTED, 'other')}, which --json lists")
