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
        """Choose the features to try in this round.

        Parameters
        ----------
        weights
            The features that are kept so far, as a mapping from `Feature` to weight.
        n_plus
            A function from a list of conjunctions, usually those of the kept features, to the pairs of
            `(parent, conditions)` that `Expansion.expand` gives for them.

        Returns
        -------
        iterable of Feature
            The candidates that could earn a weight. Returning all of them is right, but slow.
        """
        ...

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        """Fit the weights of the given features.

        Parameters
        ----------
        weights
            A mapping from each `Feature` to the weight to start from, which is 0 for a new one.

        Returns
        -------
        weights : mapping of Feature to float
            The best weights. A feature whose weight is exactly 0 is dropped.
        value : float
            The objective's value at those weights.
        """
        ...


@runtime_checkable
class Objective(PreparedObjective, Protocol):  # numpydoc ignore=PR01
    """The protocol for what `discover` minimises, such as a penalised loss.

    Any object with the three methods `prepare`, `screen` and `optimize` will do. `CRFObjective` is the one that
    `CRF` uses.

    Notes
    -----
    The optimum should be sparse, as it is under an L1 penalty. A feature of zero weight must not change the value.
    Then the value never rises from one round to the next.
    """

    def prepare(self, history: History) -> Basis:
        """Take the data, once, before the first round.

        Parameters
        ----------
        history
            The log that was given to `discover`.

        Returns
        -------
        Basis
            The conditions that the expansion may offer.
        """
        ...


class Round(NamedTuple):
    """What one round tried and kept. `discover` describes the fields."""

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
    """Find a sparse set of features, with an expansion and an objective of your choice.

    This is Algorithm 1 of Lieck and Toussaint's PULSE paper. Each round adds candidates to the features, optimises
    the weights, and drops those that are zero. It ends when a round changes nothing. `CRF` and `Regressor` run this
    loop for you; call it yourself to minimise another objective.

    Parameters
    ----------
    history
        The log, which is passed to `objective.prepare`.
    expansion
        Says which conjunctions to try next: `AllLags()`, `Gradual()` or any other `Expansion`.
    objective
        Says what to minimise: a `CRFObjective` or any other `Objective`.
    start
        The weights to resume from, as a mapping from `Feature` to weight. None starts without any feature.
    on_round
        A function that is called after each round, with that round's entry of `rounds`.

    Returns
    -------
    weights : dict of Feature to float
        The features that were kept, with their weights. The result is a named tuple of this and `rounds`.
    rounds : list of named tuples
        For each round: `n_candidates`, the number of new features that it tried; `n_features`, the number of
        features that were left after it; and `objective`, the objective's value then.

    Examples
    --------
    An alarm follows a restart by three steps.

    >>> import numpy as np
    >>> import pulse
    >>> event = np.random.default_rng(0).choice(["idle", "load", "restart"], 1_000)
    >>> history = pulse.History({"event": event, "alarm": np.roll(event == "restart", 3)})
    >>> weights, rounds = pulse.discover(history, pulse.AllLags(), pulse.CRFObjective("alarm", horizon=5))
    >>> [feature.conditions for feature in weights]
    [(Condition(channel='event', lag=3, value='restart'),)]
    >>> rounds[-1].n_features
    1
    """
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
