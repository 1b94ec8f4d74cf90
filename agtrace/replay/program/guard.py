"""Keeps a replay off the network, and notes what else it does to the world."""

import os
import shlex
import socket
import sys
import traceback
from typing import TYPE_CHECKING, Any

from agtrace import usercode
from agtrace.adapters.imports import when_imported
from agtrace.adapters.runtime import children, ids
from agtrace.replay import roll
from agtrace.replay.made_up import ID_ENDING, new_ids, new_temporaries
from agtrace.replay.protocol import DEBUGGED, HELPER_SOCKETS, USE_A_TOOL, Divergence
from agtrace.summary import short_location
from agtrace.tracer import launch
from agtrace.tracer.process import observing

if TYPE_CHECKING:
    from agtrace.replay.program.session import ReplayProcess

_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKS_UP = ("socket.getaddrinfo", "socket.gethostbyname")
_TEMPORARIES = ("tempfile.mkdtemp", "tempfile.mkstemp")
_SIGNALS = ("os.kill", "os.killpg")
_LOCAL = (None, "", "localhost", "127.0.0.1", "0.0.0.0", "::", "::1")
_INQUIRERS = ("platform", "ctypes.util", "uuid", "importlib._bootstrap")
_WRITES = os.O_WRONLY | os.O_RDWR


def install(replay: "ReplayProcess") -> None:
    ours = (str(replay.scratch), os.environ.get("AGTRACE_DIR", "\0"), "/dev/")
    stale_pids = {process.pid for process in replay.recording.processes if process.pid}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            file, _, flags = arguments
            if flags & _WRITES and not isinstance(file, int) and _is_users_doing():
                path = os.path.abspath(os.fsdecode(file))
                if not path.startswith(ours) and "__pycache__" not in path:
                    replay.report.note(replay.report.verdict.wrote, path)
        elif event in _TEMPORARIES:
            new_temporaries.append(os.path.basename(os.fsdecode(arguments[0])))
        elif event == ids.MADE_UP:
            new_ids.add(arguments[0].hex()[-ID_ENDING:])
        elif event == "pdb.Pdb":
            launch.mark(DEBUGGED)
        elif event == "sqlite3.connect":  # which opens its file in C
            file = os.fsdecode(arguments[0]).removeprefix("file:").partition("?")[0]
            replay.report.note(replay.report.verdict.wrote, os.path.abspath(file))
        elif event in _SENDS and (address := _address(*arguments[:2])):
            refuse(replay, address)
        elif event in _LOOKS_UP and _text(arguments[0]) not in (*_LOCAL, socket.gethostname()):
            refuse(replay, str(_text(arguments[0])))
        elif event in ("subprocess.Popen", "os.system") and _started_by_user():
            words = arguments[-1 if event == "os.system" else 1]
            command = shlex.join(map(os.fsdecode, words)) if isinstance(words, list) else words
            origin = children.starting.origin
            if not (origin and replay.cast.started_by(origin.strand)):
                replay.report.note(replay.report.verdict.started, str(_text(command)))
        elif event in _SIGNALS and arguments[1] and abs(arguments[0]) in children.started:
            # With no time spent on effects, a parent gets here long before its child is done.
            awaited = replay.cast.started_by(children.started[abs(arguments[0])])
            roll.wait_for(replay.scratch, awaited, signals=True)
        elif event in _SIGNALS and arguments[1] and abs(arguments[0]) in stale_pids - {os.getpid()}:
            # The number was served from the recording, and may be a stranger's by now.
            because = "The program signals a process by an id that it had only when recorded."
            replay.report.stop(Divergence(because))

    sys.addaudithook(audit)
    when_imported("uvloop", f"{__package__}.uvloop")


def refuse(replay: "ReplayProcess", address: str) -> None:
    """End the replay or raise, unless the program may reach the outside world by now."""
    report, player, scope = replay.report, replay.player, observing()
    inside = player is not None and scope is not None and scope.run is player.run
    if replay.plan.may_go_live and (not inside or (player and player.is_live)):
        return
    report.note(report.verdict.refused, address)
    if player and inside and (location := short_location(usercode.here())):
        message = (
            f"The program tried to connect to {address} at {location}, which has no recording. "
            f"{USE_A_TOOL}"
        )
        player.depart(Divergence(message, agent=scope.agent if scope else None))
        return
    raise ConnectionRefusedError(f"agtrace replay is offline, and refused {address}")


def _is_users_doing() -> bool:
    """An agent may have a thread do its writing, where none of the user's code is on the stack."""
    return bool(usercode.here() or ((scope := observing()) and scope.agent))


def _started_by_user() -> bool:
    """Say whether a program is the user's to start, and not one that Python asks about itself."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    asked = any(frame.f_globals.get("__name__") in _INQUIRERS for frame in frames)
    return not asked and bool(usercode.here() or observing())


def _address(connection: Any, address: Any) -> str | None:
    if isinstance(address, tuple):
        return ":".join(str(_text(part)) for part in address[:2])
    text = str(_text(address))
    return None if address is None or HELPER_SOCKETS.search(text) else text


def _text(value: Any) -> Any:
    return os.fsdecode(value) if isinstance(value, bytes) else value
