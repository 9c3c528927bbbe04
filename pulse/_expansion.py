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


class Expansion(Protocol):  # numpydoc ignore=PR01
    """The protocol for which conjunctions a search may try next: the PULSE paper's N+.

    Any object with an `expand` method will do, as the `expansion` of a model, of an agent or of `discover`.
    `AllLags` and `Gradual` are built in.

    Notes
    -----
    A `CRF` pairs each conjunction with every outcome. To look ahead, a model also calls `expand` with promising
    conjunctions that it has not kept.

    An expansion guides the search, but does not bound its result. A model also tries small changes to the rules that
    it has kept: a condition left out, the end of a window moved, or two rules joined into one. For a strict limit on
    the number of conditions in a rule, use the model's `max_order`.

    Examples
    --------
    In a daily log, this one looks back only by whole weeks.

    >>> import numpy as np
    >>> import pulse
    >>> class WholeWeeks:
    ...     def expand(self, kept, basis):
    ...         weekly = basis.where(lags=range(7, basis.horizon + 1, 7))
    ...         for parent in [(), *kept]:
    ...             yield parent, weekly
    >>> sale, faulty = np.random.default_rng(0).random((2, 1_000)) < 0.3
    >>> log = {"sale": sale, "refund": np.roll(sale & faulty, 14)}
    >>> model = pulse.CRF("refund", horizon=28, expansion=WholeWeeks()).fit(log)
    >>> [condition.lag for rule in model.features_ for condition in rule.conditions]
    [14]
    """

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterable[Extension]:
        """Say which conjunctions to try beside the kept ones.

        Parameters
        ----------
        kept
            The conjunctions of the features that are kept so far. Each is a tuple of `Condition`.
        basis
            All the conditions that there are.

        Returns
        -------
        iterable of (parent, conditions)
            Each pair stands for the parent alone, and for the parent AND each of the conditions. The parent is a
            tuple of `Condition`, and `()` offers the conditions by themselves. The conditions may be any iterable.
            `basis` and `basis.where(...)` are the quickest, since they are scored without being listed.
        """
        ...


@dataclass(frozen=True)
class AllLags:
    """The default expansion: any condition within the horizon, alone or added to a kept rule.

    Unlike `Gradual`, it finds a far cause that has no nearer signal.
    """

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterator[Extension]:
        """Offer the whole basis, alone and beside each kept conjunction.

        Parameters
        ----------
        kept
            The conjunctions of the features that are kept so far. Each is a tuple of `Condition`.
        basis
            All the conditions that there are.

        Yields
        ------
        tuple
            A parent conjunction, and the `Basis` of the conditions that may extend it.
        """
        for parent in [(), *kept]:
            yield parent, basis


@dataclass(frozen=True)
class Gradual:
    """The PULSE paper's expansion, which looks a little further back in each round.

    It is like `AllLags`, but offers only the lags up to `stride` steps past the furthest that a kept rule uses.
    So it misses a far cause that has no nearer signal. It needs a horizon in steps, not a duration.

    Parameters
    ----------
    stride
        The number of steps by which a round may look further back.
    """

    stride: int = 1

    def __post_init__(self) -> None:
        check_count("stride", self.stride, 1, MAX_HORIZON)

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterator[Extension]:
        """Offer the lags that are in reach, alone and beside each kept conjunction.

        Parameters
        ----------
        kept
            The conjunctions of the features that are kept so far. Each is a tuple of `Condition`.
        basis
            All the conditions that there are.

        Returns
        -------
        iterator of (parent, conditions)
            Each parent conjunction, with the `Basis` of the conditions that may extend it.
        """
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
