"""Makes the moment at which a client library returns to an act's own code part of the schedule.

A client works on a reply for a while, so threads come back from it in another order than their
requests ended in. That order decides what they then do, unseen, to the objects that they share.
"""

import sys
import threading
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import FrameType

from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.usercode import is_users_file

_TURN = "return"
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_IS_SAFE = sys.version_info >= (3, 11, 1)
"""Before that, a finaliser could see a frame that was half gone."""


def await_return(act: Scope) -> None:
    """Have the library call that is making a request take a turn as it returns."""
    # An interrupt in the main thread would be lost, if it came during a finaliser.
    if not _IS_SAFE or act.strand() is not act.home or _is_main_or_traced():
        return
    call = sys._getframe()
    while call.f_back and not is_users_file(call.f_back.f_code.co_filename):
        call = call.f_back
    if call.f_back and call.f_trace is None and not call.f_code.co_flags & _RESUMABLE:
        call.f_trace, act.is_away = _Return(act, call.f_back), True


class _Return:
    """Lies where a frame would keep a debugger's hook, and so is finalised with the frame."""

    def __init__(self, act: Scope, caller: FrameType) -> None:
        self._act, self._site = act, (id(caller), caller.f_lasti)

    def __call__(self, *event: object) -> None:
        """Do nothing for a debugger that starts meanwhile."""

    def __del__(self) -> None:
        act, caller = self._act, sys._getframe().f_back
        # A traceback can keep the frame until much later.
        if caller and (id(caller), caller.f_lasti) == self._site and not act.home.muted:
            with lock, shield(act):
                act.run.source.wait(act.home, _TURN)
                act.settle()
                act.run.turn(act.home, _TURN)
                act.run.just_back = act
        act.is_away = False


def _is_main_or_traced() -> bool:
    return threading.current_thread() is threading.main_thread() or sys.gettrace() is not None
