"""Whether a recorded program can be started again, and with which command."""

import sys

from agtrace.errors import AgtraceError
from agtrace.recording import Recording
from agtrace.replay.cast import Cast
from agtrace.store import Store
from agtrace.tracer.secrets.masking import Masker


def require_replayable(recording: Recording, cast: Cast) -> None:
    info = recording.info
    if info.opened.source in ("transcript", "otel"):
        raise AgtraceError(
            f"Run {info.id} was imported, and cannot be replayed: it holds what was said, "
            "but not the program or the effects to serve it."
        )
    if info.status == "running":
        raise AgtraceError(f"Run {info.id} is still running. Replay it when it has ended.")
    if reason := cast.obstacle():
        raise AgtraceError(f"Run {info.opened.run} cannot be replayed as a whole: {reason}")
    if recording.lost:
        raise AgtraceError(f"Run {info.id} cannot be replayed: {recording.lost} events are lost.")


def command_for(store: Store, recording: Recording) -> list[str]:
    opened = recording.info.opened
    # A secret that was an argument comes back as a stand-in, which the program then masks alike.
    command: list[str] = Masker(store.folder.key).unmask(list(opened.command))
    python = command[0] if command else sys.executable
    runs = [] if opened.is_command else store.runs(process=opened.process)
    siblings = [p.opened for run in runs for p in run.parts if p.opened.process == opened.process]
    alone = all(other.run == opened.run and not other.ordinal for other in siblings)
    if opened.test and not opened.implicit and (alone or not opened.entry):
        return [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", opened.test]
    served = bool(recording.info.joined and (recording.info.joined.request or not command))
    if command and (alone or opened.is_command) and not (opened.forked or served):
        return command
    if opened.entry and "<locals>" not in opened.entry:
        return [python, "-m", "agtrace.replay.program.entry"]
    info = recording.info
    whose = f"Part {opened.run} of run {info.id}" if info.joined else f"Run {info.id}"
    why = "shared its process with other runs" if command else "began in an interactive session"
    why = "began in a worker that another process started" if opened.forked else why
    why = "is the work of a server on one request or message" if served else why
    raise AgtraceError(
        f"{whose} {why}, so no command line repeats it alone. Put `@agtrace.trace` on "
        "a top-level function that does the work, and each call of it will replay by itself."
    )
