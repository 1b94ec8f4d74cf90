"""Two kinds of hook that several frameworks need."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.tracer import launch, process
from agtrace.values.encode import inspection

Method = Callable[..., Any]


def patch_subclasses(
    base: Any, name: str, make: Callable[[Method], Method], wanted: Callable[[type], bool] = bool
) -> None:
    """Patch a method wherever a wanted subclass defines it, those of the future too."""
    inherited = vars(base).get("__init_subclass__")

    def hook(cls: type) -> None:
        if inspect.isfunction(vars(cls).get(name)) and wanted(cls):
            patch(cls, name)(make)

    def __init_subclass__(cls: Any, /, **options: Any) -> None:
        if inherited:
            inherited.__func__(cls, **options)
        else:
            super(base, cls).__init_subclass__(**options)
        try:
            hook(cls)
        except Exception as error:
            process.cannot_see(f"{cls.__name__}.{name} cannot be traced ({error})")

    getattr(base, name)  # a version without it must give a gap
    for cls in _descendants(base):
        hook(cls)
    base.__init_subclass__ = classmethod(__init_subclass__)


def leave_out(owner: Any, name: str) -> None:
    """Keep a framework's calls to its vendor out of the recording. A replay does not make them."""

    @patch(owner, name)
    def _(original: Method) -> Method:
        def unrecorded(*args: Any, **kwargs: Any) -> Any:
            if os.environ.get(launch.REPLAY_VARIABLE):
                return None
            before, inspection.active = inspection.active, True
            try:
                return original(*args, **kwargs)
            finally:
                inspection.active = before

        return unrecorded


def _descendants(cls: type) -> set[type]:
    children = type.__subclasses__(cls)
    return set(children).union(*map(_descendants, children))
