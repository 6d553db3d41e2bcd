"""Runs a function once another package's module is imported, without importing it."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeAlias

Action: TypeAlias = Callable[[ModuleType], None]


class _NotifyingLoader(Loader):
    def __init__(self, spec: ModuleSpec, action: Action) -> None:
        self._loader: Any = spec.loader
        self._spec, self._action = spec, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)


class _Watcher(MetaPathFinder):
    def __init__(self) -> None:
        self.actions: dict[str, Action] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _NotifyingLoader(spec, self.actions[name])
                return spec
        return None


_watcher = _Watcher()


def after_import(name: str, action: Action) -> None:
    """Gives `action` the module: now if it is imported, or else as the last step of its import."""
    if sys.modules.get(name) is not None:
        action(importlib.import_module(name))  # Waits, if another thread is still importing it.
        return
    _watcher.actions[name] = action
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
