"""The generating operation N+: which features may be tried next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from pulse._basis import Basis
from pulse._data.timescale import as_duration
from pulse._features import Condition, Conjunction, reach
from pulse._limits import MAX_HORIZON, check_count

Extension = tuple[Conjunction, Iterable[Condition]]
"""(parent, conditions): the parent alone, and the parent AND each of the conditions. None of them is built."""


class Expansion(Protocol):
    """N+, which says what the search may try next."""

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterable[Extension]:
        """N+ of the kept features. Conditions given as `basis` or `basis.where(...)` cost nothing to list."""
        ...


@dataclass(frozen=True)
class AllLags:
    """Any basis feature, alone or joined to a kept feature. It reaches a far cause that has no nearer signal."""

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterator[Extension]:
        for parent in [(), *kept]:
            yield parent, basis


@dataclass(frozen=True)
class Gradual:
    """The paper's N+: like `AllLags`, but at most `stride` steps further back than any kept feature looks."""

    stride: int = 1

    def __post_init__(self) -> None:
        check_count("stride", self.stride, 1, MAX_HORIZON)

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterator[Extension]:
        check_expansion(self, basis.horizon)
        furthest = max(map(reach, kept), default=0)
        return AllLags().expand(kept, basis.where(lags=range(furthest + self.stride + 1)))


def checked_extensions(extensions: Iterable[Extension]) -> Iterator[Extension]:
    for extension in extensions if isinstance(extensions, Iterable) else [extensions]:
        if not isinstance(extension, tuple | list) or len(extension) != 2 or not isinstance(extension[0], Iterable):
            raise TypeError(f"expand must yield pairs of (parent, conditions), such as ((), basis), not {extension!r}.")
        yield extension


def check_expansion(expansion: object, horizon: object = None) -> None:
    if isinstance(expansion, Gradual) and as_duration(horizon):
        raise ValueError("A gradual search reaches one step further at a time. Give the horizon in steps.")
    if not callable(getattr(expansion, "expand", None)) or isinstance(expansion, type):
        raise TypeError(
            f"expansion must be an object with an expand method, such as pulse.Gradual(), not {expansion!r}."
        )
