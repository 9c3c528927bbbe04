"""The evidence that a feature needs, in nats."""

import math
from collections.abc import Sequence

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._search.problem import Problem

FALSE_ALARM_RATE = 0.01  # bounds the chance that pure noise yields any feature


class Costs:
    """A feature's cost is the log of the number of features like it, over FALSE_ALARM_RATE.

    By Chernoff's bound, chance saves t nats with probability below 2 exp(-t), however rare the events. The costs
    so cover every conjunction that there is, and a search may look wherever it likes. A `strictness` below 1 scales
    them down, and gives that guarantee up.
    """

    def __init__(self, problem: Problem, strictness: float) -> None:
        self._vocabulary = problem.vocabulary
        self._strictness = strictness
        self.n_lagged_channels = max(len(np.unique(self._vocabulary.lagged_channels(problem.basis))), 1)
        # The factor 2 gives each size of conjunction half the false alarms of the size before.
        self._of_channel_and_lag = math.log(2 * self.n_lagged_channels)
        self._of_outcome = math.log(2 * problem.n_targets * max(len(problem.terms), 1) / FALSE_ALARM_RATE)

    def __call__(self, ids: Ids) -> float:
        of_conditions = len(ids) * self._of_channel_and_lag + sum(map(self._vocabulary.cost, ids))
        log_orderings = math.lgamma(len(ids) + 1)
        return self._strictness * (self._of_outcome + of_conditions - log_orderings)

    def of_extensions(self, parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
        """The cost of each conjunction parents[number] AND added, where -1 adds nothing."""
        of_parents = np.array([self(parent) for parent in parents])[numbers]
        of_added = np.array([self._of_channel_and_lag - math.log(len(parent) + 1) for parent in parents])[numbers]
        of_added += self._vocabulary.plain_costs[added]
        return of_parents + self._strictness * np.where(added >= 0, of_added, 0)
