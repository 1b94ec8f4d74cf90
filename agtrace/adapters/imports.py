"""Installs an adapter the moment that the program has imported its subject, and not before."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from agtrace.tracer import process

_waiting: dict[str, list[str]] = {}


def when_imported(module: str, adapter: str) -> None:
    """Call `install(module)` of the module named `adapter`, now or once `module` is imported."""
    if module in sys.modules:
        _install(adapter, sys.modules[module])
        return
    _waiting.setdefault(module, []).append(adapter)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _install(adapter: str, module: ModuleType) -> None:
    try:
        import_module(adapter).install(module)
    except Exception as error:
        process.cannot_see(f"this version of {module.__name__} cannot be traced ({error})")


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for adapter in _waiting.pop(name, ()):
            _install(adapter, module)
