"""Starts agtrace in a Python that `agtrace run` or `agtrace replay` launched.

This folder is on PYTHONPATH, so any Python imports this file: it must work in old ones too.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this file hides, if there is one
    except ModuleNotFoundError as error:
        sys.modules[__name__] = this
        if error.name != __name__:
            raise
    finally:
        _start_agtrace()


def _start_agtrace() -> None:
    scratch = os.environ.get("AGTRACE_SCRATCH", "")
    replaying = os.environ.get("AGTRACE_REPLAY")
    try:
        if os.path.isdir(scratch):
            _boot(scratch)
        elif replaying:
            os._exit(2)  # the replay that started it has ended, and it would run live
    except Exception:
        if not replaying:
            raise
        if os.path.isdir(scratch):
            sys.excepthook(*sys.exc_info())
        os._exit(2)


def _boot(scratch: str) -> None:
    try:
        from agtrace.replay.program.boot import boot
    except ImportError as error:
        with open(os.path.join(scratch, "missing"), "w") as note:
            note.write(sys.executable + " (" + str(error) + ")")
        if os.environ.get("AGTRACE_REPLAY") and not os.path.exists(os.path.join(scratch, "first")):
            os._exit(2)  # it would run live
    else:
        boot()


_start()
