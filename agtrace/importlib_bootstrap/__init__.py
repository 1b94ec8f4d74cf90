"""Keeps agtrace's wrappers from being taken for the caller of the code that they wrap.

Where `warnings` and `logging` count a `stacklevel`, they skip each frame whose file has both
"importlib" and "_bootstrap" in its path. Python has no other way to mark a frame for them, and
this one reaches warnings raised in C too. So the packages that wrap load by way of this folder.
"""

import os


def by_way_of_here(init_file: str) -> list[str]:
    """Return a `__path__` for a package beside this one, whose frames are then skipped."""
    package = os.path.dirname(init_file)
    detour = os.path.join(os.path.dirname(__file__), os.pardir, os.path.basename(package))
    return [detour if os.path.isdir(detour) else package]  # in a zip file, there is no way back up
