"""`blame`."""

from typing import Annotated

import typer

from agtrace.cli.source import FromOption, reading
from agtrace.cli.terminal import JsonOption, RunArgument, Styled, say, say_json, say_table

SubjectArgument = Annotated[
    str, typer.Argument(metavar="KEY_OR_TEXT", help="A key such as plan.steps[2], or any text.")
]


def blame(
    run: RunArgument,
    subject: SubjectArgument,
    archive: FromOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show who wrote a key and who saw it, or where a fact entered and where it stopped."""
    from agtrace.audit.blame import blame as follow
    from agtrace.audit.configuration import load_settings
    from agtrace.audit.history import History
    from agtrace.store.references import open_run

    with reading(archive) as source:
        trail = follow(History(open_run(source, run), load_settings()), subject)
        if as_json:
            say_json(trail.to_json())
            return
        say_table(("seq", "agent", "location", "what"), (step.to_row() for step in trail.steps))
        if trail.lost_at:
            lost = f"Lost at {trail.lost_at}"
            say("\n", Styled(lost, "red", bold=True), f": it never reached {trail.never_reached}.")
