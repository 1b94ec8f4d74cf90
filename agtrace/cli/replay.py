"""`replay`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agtrace.cli.terminal import JsonOption, RunArgument, Styled, count, say, say_json
from agtrace.errors import AgtraceError

if TYPE_CHECKING:
    from agtrace.replay.replay import Replayed

CommandArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- CMD...]", help="Run this instead of the recorded command."),
]

AloneOption = Annotated[
    bool, typer.Option("--alone", help="Only the service's part that RUN names, of several.")
]


def replay(
    run: RunArgument,
    command: CommandArgument = None,
    edits: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SEQ=JSON", help="Fork: replace that call's result."),
    ] = None,
    live_from: Annotated[
        int | None, typer.Option(metavar="SEQ", help="Fork: go live from this event on.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Fork: go live from the first divergence.")
    ] = False,
    alone: AloneOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run today's code again against a recording, offline."""
    import msgspec

    from agtrace.replay.protocol import Plan
    from agtrace.replay.replay import Replayer, replay_all
    from agtrace.store import Store

    plan = Plan(live_from=live_from, live=live, edits=dict(map(_edit, edits or ())))
    if command or plan != Plan():
        replayers = [Replayer.of(Store(), run, command or (), alone)]
    else:
        replayers = Replayer.of_parts(Store(), run, alone=alone)
    replayed = replay_all(replayers, plan, sys.stderr if as_json else None)
    verdict = replayed.verdict
    if as_json:
        divergence = msgspec.to_builtins(verdict.divergence)
        fork = {"run": replayed.fork} if plan != Plan() else {}
        told = "wrote", "started", "refused", "unfenced"
        world = {name: getattr(verdict, name) for name in told}
        say_json({"identical": replayed.identical, "divergence": divergence} | fork | world)
    else:
        _tell(replayed)
    raise typer.Exit(0 if replayed.identical else 1)


def _edit(text: str) -> tuple[int, Any]:
    seq, _, value = text.partition("=")
    try:
        return int(seq), json.loads(value)
    except ValueError:
        raise AgtraceError(
            f"--set takes SEQ=JSON, as in --set '7=\"some text\"', and {text!r} is not that."
        ) from None


def _tell(replayed: "Replayed") -> None:
    info, verdict = replayed.original, replayed.verdict
    divergence = verdict.divergence
    if divergence is None:
        say(Styled("identical", "green", True), f": the replay of {info.name} ({info.id}) has ",
            f"the same {count(info.events, 'event')} and the same outcome.")  # fmt: skip
    else:
        say(Styled("diverged", "red", True), f": the replay of {info.name} ({info.id}).")
        say(divergence.message)
        if divergence.stand_ins:
            say(f"These secrets were served as stand-ins: {', '.join(divergence.stand_ins)}")
        if divergence.reordered and not info.opened.hash_seed:
            say("If the order of a set matters here, record with `agtrace run`, which fixes it.")
        if verdict.stopped and not replayed.fork:
            say(f"To go on with live calls from there: agtrace replay {info.id} --live")
    if replayed.fork:
        say(f"Stored as {replayed.fork}. To compare: agtrace diff {info.id} {replayed.fork}")
    for verb, things in (("wrote", verdict.wrote), ("started", verdict.started)):
        if things:
            say(f"Code outside tools ran again, and {verb}: {', '.join(things)}")
            say("Mark that code with @agtrace.tool to keep it out of replays.")
    if verdict.refused:
        say(f"Connections refused: {', '.join(verdict.refused)}")
    if verdict.unfenced:
        say("This system does not let agtrace refuse connections from native code. Any that the "
            "program makes outside tools were made again.")  # fmt: skip
