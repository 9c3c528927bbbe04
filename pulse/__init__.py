"""Finds which past events predict an outcome, and with what delay.

Names are imported on first use. The command starts here too, and cannot answer Ctrl-C before this file has run.
"""

from pulse._env_ids import register_with_gymnasium as _register_with_gymnasium

_register_with_gymnasium()

TYPE_CHECKING = False  # type checkers take it to be true, and `typing` is slow to import
if TYPE_CHECKING:
    from pulse._public import *  # noqa: F403
    from pulse._public import __all__ as __all__
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            import pulse._public as public

            for each in ["__all__", *public.__all__]:
                globals().setdefault(each, getattr(public, each))
        if name not in globals():
            raise AttributeError(f"module 'pulse' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
