"""Refuses the connections that a replay makes in native code, where its own guard is blind."""

import errno
import os
import re
import select
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from agtrace.replay import roll, seccomp
from agtrace.replay.protocol import DEBUGGED, HELPER_SOCKETS, USE_A_TOOL, Divergence, Verdict

T = TypeVar("T")

_SYSTEM_SOCKETS = re.compile(r"/(nscd|sss|systemd|\.X11-unix)/|^/dev/log$")
_DNS = 53
_PATIENCE = 10.0


class Fence(ExitStack):
    """Watches, from outside, the processes that play a recording. Other programs are let be."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch
        self._verdict = Verdict()
        self._first_refusal = 0.0

    def around(self, start: Callable[[], T]) -> T:
        """Start a process inside the fence."""
        with ThreadPoolExecutor(1) as starter:  # a thread cannot leave the fence again
            if (listener := starter.submit(seccomp.listen).result()) is None:
                self._lose_sight()
            else:
                self._keep_watch(listener)
            return starter.submit(start).result()

    def _keep_watch(self, listener: int) -> None:
        ended, end = os.pipe()

        def watch() -> None:
            waiting = select.poll()
            for descriptor in (listener, ended):
                waiting.register(descriptor, select.POLLIN)
            with open(listener), open(ended):
                while waiting.poll() == [(listener, select.POLLIN)]:
                    seccomp.answer(listener, self._error_for)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        self.callback(watcher.join)
        self.callback(os.close, end)

    def _error_for(self, attempt: seccomp.Attempt) -> int:
        players = roll.attendees(self._scratch)
        if not any(os.path.exists(f"/proc/{pid}/task/{attempt.thread}") for pid in players):
            return 0
        try:
            address, is_udp = attempt.address(), attempt.is_udp
        except PermissionError:
            self._lose_sight()
            return 0
        except OSError as error:  # the thread has gone, or its call is not valid
            return error.errno or errno.EINVAL
        if isinstance(address, tuple) and address[1] != _DNS:  # a host may look up its own name
            # The C library also connects datagram sockets, and sends nothing, to rank addresses.
            if not is_udp or not attempt.connects:
                self._refuse("{}:{}".format(*address), attempt.thread in players and not is_udp)
        elif isinstance(address, str) and address and _is_service(address, attempt.thread):
            self._refuse(address, attempt.thread in players)
        else:
            return 0
        return errno.ECONNREFUSED

    def _refuse(self, address: str, by_main_thread: bool) -> None:
        """List an address, and end the replay if the program itself depends on it.

        A client's own thread may connect although only tools use it, and those are served. So it
        is left to try again, for as long as the replay gets on.
        """
        verdict, now = self._verdict, time.time()
        self._first_refusal = self._first_refusal or now
        if address not in verdict.refused:
            verdict.refused.append(address)
            self._save()
        waited = now - max(self._first_refusal, roll.last_step(self._scratch))
        if by_main_thread or (waited > _PATIENCE and not (self._scratch / DEBUGGED).exists()):
            verdict.divergence = Divergence(
                f"The program tried to connect to {address} from native code, which has no "
                f"recording. {USE_A_TOOL}"
            )
            verdict.stopped, verdict.diverged_at = True, time.monotonic()
            self._save()
            roll.end_others(self._scratch)

    def _lose_sight(self) -> None:
        self._verdict.unfenced = True
        self._save()

    def _save(self) -> None:
        self._verdict.save(self._scratch, "fence")


def _is_service(file: str, thread: int) -> bool:
    is_there = os.path.exists(os.path.join(f"/proc/{thread}/cwd", file))
    return is_there and not (HELPER_SOCKETS.search(file) or _SYSTEM_SOCKETS.search(file))
