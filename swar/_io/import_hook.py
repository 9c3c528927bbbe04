"""Acts on another package when a program imports it, so that programs which never do are spared its import."""

import sys

TYPE_CHECKING = False  # this file runs before a command can answer Ctrl-C, so it imports next to nothing
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def after_import(name: str, action: "Callable[[], None]") -> None:
    """Call `action` as soon as the top-level package `name` has been imported: now, if it has."""
    if sys.modules.get(name) is None:
        sys.meta_path.insert(0, _Finder(name, action))
    else:
        action()


class _Finder:
    """Leaves the search to the finders after it. It stays, since a removal would disturb other threads' imports."""

    def __init__(self, name: str, action: "Callable[[], None]") -> None:
        self._name = name
        self._action = action

    def find_spec(self, name: str, path: "Any" = None, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        is_reload = target is not None
        if name != self._name or is_reload:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _Loader(spec, self._action)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Stands in for the package's own loader until the package runs."""

    def __init__(self, spec: "ModuleSpec", action: "Callable[[], None]") -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._action = action

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._action()
