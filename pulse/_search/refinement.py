"""Proposing, on intervals: moves a feature's ends, cuts and counts from the grid to where the errors want them.

There are too many neighbours to fit them all, but their sums are cheap. A candidate *climbs* by moving to its best
neighbour, again and again. A *sliver* is the steps on which a feature and its neighbour differ.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._dependence.witnesses import bennett_nats
from pulse._search.batches import NOTHING, extended
from pulse._search.candidates import Candidates
from pulse._search.costs import Costs
from pulse._search.moves import each_with_the_rest
from pulse._search.problem import Fit, Key
from pulse._search.redundancy import Estimate, Redundancy, ranked
from pulse._shards.vectors import RowVectors

MAX_CLIMBERS = 8  # on a beam's first level, and half as many on each next. The others move once they are fitted
MAX_CLIMBS = 4  # each brings one end about four times nearer to its best place
MOVES_PER_CONDITION = 2  # so that both ends of a window can move in one round
MIN_SLIVER_NATS = 2  # below this, what a sliver would gain with a weight of its own is chance


class Refinement:
    """Compares features with their neighbours, by the residuals of one fit."""

    def __init__(self, candidates: Candidates, costs: Costs, residuals: RowVectors, variances: np.ndarray) -> None:
        self._candidates = candidates
        self._costs = costs
        self._residuals = residuals
        self._variances = variances
        self._sums: dict[Ids, np.ndarray] = {}  # the gradients, and below them the variances

    def refined(self, estimates: Sequence[Estimate], depth: int) -> list[Estimate]:
        """Best first, with the leading ones moved from neighbour to neighbour while they promise more.

        Fitted as it comes from the grid, a feature would be patched with further rules, or lose to a proxy.
        """
        best = list(estimates)
        climbing = list(islice(self._leading(estimates), MAX_CLIMBERS // 2**depth))
        for _ in range(MAX_CLIMBS):
            choices = {nth: [best[nth].key[0], *self._neighbours(best[nth].key[0])] for nth in climbing}
            self._measure(ids for options in choices.values() for ids in options)
            moved = {nth: self._best_of(options, best[nth]) for nth, options in choices.items()}
            climbing = [nth for nth in moved if moved[nth].key != best[nth].key]
            best = [moved.get(nth, estimate) for nth, estimate in enumerate(best)]
        return ranked(best)

    def moves(self, fit: Fit, explored: Container[Key]) -> dict[Key, list[Key]]:
        """For each condition of the fitted features that are not `explored`, its best neighbours.

        A neighbour holds on a sliver of steps more, or fewer. The errors there tell whether the weight belongs there.
        """
        neighbours = self._candidates.vocabulary.neighbours
        choices = [
            (key, weight, [extended(rest, other) for other in neighbours(condition)])
            for key, weight in fit.weights_by_key().items()
            if key not in explored
            for condition, rest in each_with_the_rest(key[0])
        ]
        self._measure(ids for (own, _), _, options in choices for ids in (own, *options))
        moves: dict[Key, list[Key]] = {key: [] for key, _, _ in choices}
        for (own, term), weight, options in choices:
            gradients, variances = self._of_term(options, term) - self._of_term([own], term)
            margins = _sliver_gains(gradients, variances, weight) + self._costs(own) - self._costs_of(options)
            best = np.argsort(-margins, kind="stable")[:MOVES_PER_CONDITION]
            moves[own, term] += [(options[move], term) for move in best if margins[move] > 0]
        return moves

    def _leading(self, estimates: Sequence[Estimate]) -> Iterator[int]:
        """The positions of those that are promising, and do not repeat a better one."""
        redundancy = Redundancy(self._candidates.vocabulary)
        for nth, estimate in enumerate(estimates):
            if estimate.is_promising and not redundancy.covers(estimate):
                redundancy.add(estimate)
                yield nth

    def _neighbours(self, ids: Ids) -> list[Ids]:
        neighbours = self._candidates.vocabulary.neighbours
        return [extended(rest, other) for condition, rest in each_with_the_rest(ids) for other in neighbours(condition)]

    def _best_of(self, options: list[Ids], estimate: Estimate) -> Estimate:
        """The first option is the estimate's own. Each is judged as a split of all rows."""
        _, term = estimate.key
        gradients, variances = self._of_term(options, term)
        scores = np.maximum(-gradients if estimate.raises else gradients, 0)
        gains = _best_gains(scores, variances * (1 - variances / self._variances[term]))
        costs = self._costs_of(options)
        best = int(np.argmax(gains - costs))
        return Estimate((options[best], term), estimate.gain + gains[best] - gains[0], costs[best], estimate.raises)

    def _measure(self, conjunctions: Iterable[Ids]) -> None:
        new = {ids: NOTHING for ids in conjunctions if ids not in self._sums}
        for batch, table in self._candidates.tables(new, self._residuals):
            self._sums.update(zip(batch.parents, table.reshape(len(table), 2, -1), strict=True))

    def _of_term(self, conjunctions: Sequence[Ids], term: int) -> np.ndarray:
        return np.reshape([self._sums[ids][:, term] for ids in conjunctions], (-1, 2)).T

    def _costs_of(self, conjunctions: Sequence[Ids]) -> np.ndarray:
        return np.array([self._costs(ids) for ids in conjunctions])


def _best_gains(scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The nats that the best weight would gain, as `likeliest_terms` estimates them."""
    return bennett_nats(scores, np.maximum(variances, 1e-6))


def _sliver_gains(gradients: np.ndarray, variances: np.ndarray, weight: float) -> np.ndarray:
    """The nats that a feature of this weight gains by taking on each sliver, or by giving it up.

    The sums are a neighbour's less the feature's own, so both are negated for a sliver that is given up.
    """
    shifts = weight * np.sign(variances)
    at_own_weight = -gradients * weight - np.abs(variances) * (np.expm1(shifts.clip(max=50)) - shifts)
    at_best_weight = _best_gains(np.maximum(-gradients * np.sign(weight), 0), np.abs(variances))
    return np.where(at_best_weight > MIN_SLIVER_NATS, at_best_weight, at_own_weight)
