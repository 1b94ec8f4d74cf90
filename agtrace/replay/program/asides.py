"""Answers the Redis commands that a replayed program sends outside its run."""

import threading
from collections import defaultdict, deque
from itertools import islice
from types import ModuleType

import msgspec

from agtrace.adapters import redis
from agtrace.adapters.redis import outside
from agtrace.adapters.redis.outside import Reply
from agtrace.events import Aside, Command
from agtrace.replay.compare import Comparer
from agtrace.replay.program.session import ReplayProcess, this_replay
from agtrace.replay.protocol import Divergence
from agtrace.summary import short_location
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.values.decode import Unfaithful, decode

_AHEAD = 50
"""How far from its recorded place a command is looked for, as threads may take other turns."""


def install(module: ModuleType) -> None:
    """Hook Redis at once, as setup may come before anything that starts the tracer."""
    outside.stand_in = outside.stand_in or AsideServer(this_replay())
    redis.install(module)


class AsideServer:
    """The `StandIn` of one replay. Nothing that it answers is compared: only the run is."""

    def __init__(self, replay: ReplayProcess) -> None:
        self._replay = replay
        self._comparer = Comparer(replay.plan.foreign, replay.recording.info.opened.pid)
        self._unused: dict[str, deque[Aside]] = defaultdict(deque)
        for aside in replay.recording.asides:
            self._unused[aside.name].append(aside)

    def answers(self, scope: Scope | None) -> bool:
        return scope is None or scope.run in self._replay.bystanders

    def reply_to(self, command: Command) -> Reply | None:
        masker, unused = self._replay.masker, self._unused[command.name]
        with lock:
            arguments = masker.mask(msgspec.json.decode(command.arguments or b"null"))
            for at, aside in enumerate(islice(unused, _AHEAD)):
                if not self._comparer.first_difference(aside.arguments, arguments):
                    del unused[at]
                    try:
                        return Reply(
                            *(decode(masker.unmask(v)) for v in (aside.result, aside.error))
                        )
                    except Unfaithful:
                        return None
        return None

    def lacks(self, command: Command) -> None:
        replay, report = self._replay, self._replay.report
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or report.verdict.complete or not (replay.is_first or report.verdict.began):
            raise SystemExit  # the run does not need what is left of this thread or process
        if not report.verdict.began:
            because = (
                f"Before the run began, the program sent Redis {command.name} at "
                f"{short_location(command.location)}, which has no recording. Record it with "
                "`agtrace run`, or send the command inside the `trace`."
            )
            report.stop(Divergence(because))
