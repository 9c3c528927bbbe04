"""How the lasso's penalty differs between features."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pulse._conditions.vocabulary import Ids, Vocabulary
from pulse._search.batches import extended
from pulse._search.costs import Costs
from pulse._search.problem import Key, Problem

UNFAVOURED_FACTOR = 2  # so that of two equal explanations, the favoured one stays
# Without this growth, long features at far lags fit noise. It was chosen, with the ridge, on three folds each of the
# benchmarks' sepsis log and chorales.
RANK_EXPONENT = 0.7

PenaltyFactors = Callable[[Sequence[Ids], np.ndarray, np.ndarray], np.ndarray]
"""From (parents, numbers, added), a factor of at least 1 for each parents[number] AND added, where -1 adds nothing."""


def equal_penalties(parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
    return np.ones(len(added))


def favouring(keys: Iterable[Key]) -> PenaltyFactors:
    """Other conjunctions than those of these features pay more."""
    favoured = {ids for ids, _ in keys}

    def factors(parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
        pairs = zip(numbers.tolist(), added.tolist(), strict=True)
        is_favoured = [extended(parents[number], condition) in favoured for number, condition in pairs]
        return np.where(is_favoured, 1.0, UNFAVOURED_FACTOR)

    return factors


def by_cost(problem: Problem) -> PenaltyFactors:
    """The steepest of N slopes that chance gives grows as the root of log N, and so does a feature's penalty.

    With equal penalties, rich conditions trim noise off the true rules, a sliver a round, almost without end.
    """
    costs = Costs(problem, strictness=1)
    of_basis = costs.of_extensions([()], np.zeros(len(problem.basis), int), problem.basis).max(initial=1)

    def factors(parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(costs.of_extensions(parents, numbers, added) / of_basis, 1))

    return factors


def product(one: PenaltyFactors, other: PenaltyFactors) -> PenaltyFactors:
    return lambda parents, numbers, added: one(parents, numbers, added) * other(parents, numbers, added)


def by_lag_ranks(vocabulary: Vocabulary, lag_ranks: np.ndarray) -> PenaltyFactors:
    """Longer features, and those at less useful lags, pay more: by the sum of their lags' ranks."""
    ranks = np.append(lag_ranks[vocabulary.templates(np.arange(vocabulary.n_plain))], 0)

    def factors(parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
        of_parents = np.array([sum(ranks.item(vocabulary.plain_part(each)) for each in ids) for ids in parents], float)
        return np.maximum(of_parents[numbers] + ranks[added], 1) ** RANK_EXPONENT

    return factors
