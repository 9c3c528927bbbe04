"""Algorithm 1 of Lieck and Toussaint: grow, optimise, shrink."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from pulse._basis import Basis
from pulse._data.history import History
from pulse._expansion import Expansion, Extension, check_expansion
from pulse._features import Conjunction, Feature

Weights = Mapping[Feature, float]
NPlus = Callable[[Sequence[Conjunction]], Iterable[Extension]]


class PreparedObjective(Protocol):
    """An objective that has its data."""

    def screen(self, weights: Weights, n_plus: NPlus) -> Iterable[Feature]:
        """The candidates in `n_plus(kept conjunctions)` that could earn a weight. All of them is a valid answer."""
        ...

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        """The best weights for these features, starting from the given ones, and the objective's value there."""
        ...


@runtime_checkable
class Objective(PreparedObjective, Protocol):
    """What PULSE minimises. Its optimum should be sparse, and a feature of zero weight must not change its value."""

    def prepare(self, history: History) -> Basis:
        """Take the data, and say which conditions there are."""
        ...


class Round(NamedTuple):
    n_candidates: int
    n_features: int
    objective: float


OnRound = Callable[[Round], None]


class Discovery(NamedTuple):
    weights: dict[Feature, float]
    rounds: list[Round]


def discover(
    history: History,
    expansion: Expansion,
    objective: Objective,
    *,
    start: Weights | None = None,
    on_round: OnRound | None = None,
) -> Discovery:
    """Find a sparse set of features that no candidate of the expansion improves, from `start` or from none."""
    check_expansion(expansion)
    if not isinstance(objective, Objective) or isinstance(objective, type):
        raise TypeError(f"objective needs prepare, screen and optimize, like pulse.CRFObjective, not {objective!r}.")
    return grow_and_shrink(objective.prepare(history), expansion, objective, start, on_round)


def grow_and_shrink(
    basis: Basis,
    expansion: Expansion,
    objective: PreparedObjective,
    start: Weights | None = None,
    on_round: OnRound | None = None,
    max_rounds: float = math.inf,
) -> Discovery:
    """The one loop behind every model and agent."""

    def n_plus(kept: Sequence[Conjunction]) -> Iterable[Extension]:
        return expansion.expand(kept, basis)

    weights = dict(start or {})
    rounds = []
    last_tried: set[Feature] = set()
    last_value = math.nan
    while True:
        candidates = {feature: 0.0 for feature in objective.screen(weights, n_plus) if feature not in weights}  # grow
        optimum, value = objective.optimize(weights | candidates)  # optimise
        kept = {feature: weight for feature, weight in optimum.items() if weight != 0}  # shrink
        if not math.isfinite(value):
            raise ValueError(f"The objective's value is {value}.")
        rounds.append(Round(len(candidates), len(kept), value))
        if on_round:
            on_round(rounds[-1])
        unchanged = _same(kept, weights) and math.isclose(value, last_value, abs_tol=1e-15)
        if (unchanged and candidates.keys() <= last_tried) or len(rounds) >= max_rounds:
            return Discovery(kept, rounds)
        weights = kept
        last_tried = set(candidates)
        last_value = value


def _same(weights: Weights, others: Weights) -> bool:
    return weights.keys() == others.keys() and all(math.isclose(w, others[f], rel_tol=1e-7) for f, w in weights.items())
