"""The paper's objective: a loss plus an L1 penalty, solved on a working set."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pulse._data.vocabulary import Slots
from pulse._discovery import NPlus, Weights
from pulse._features import Feature
from pulse._search.batches import NOTHING, Offers, Sweep, extended
from pulse._search.problem import Key, Problem
from pulse._search.search import Extend, Search
from pulse._search.vectors import RowVectors
from swar._kernels.expansion import steepest_terms

EXACT = 1e-6  # the solver's tolerance at the end, in standard errors
MIN_ADMITTED = 24


class Lasso(Search):
    """A candidate whose gradient is below its penalty would stay at zero, so only violators are ever built.

    `penalty` is in nats per unit of weight, against the loss summed over the rows. The search ends at the optimum
    over all of N+(F).
    """

    exact = True

    def __init__(self, problem: Problem, penalty: float, ridge: float = 0) -> None:
        super().__init__(problem, ridge)
        self.penalty = penalty
        self._settled = False  # whether fits are made to the final tolerance
        self._solved: tuple[list[Key], float] | None = None  # the features and penalty of a fit that needs no more work
        self._last_admitted: set[Key] = set()
        self._value = math.nan

    def _factors(self, parents: Sequence[Slots], owners: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The multiple of the penalty that parents[owners] AND slots pay; a slot of -1 adds nothing. At least 1."""
        return np.ones(len(slots))

    def _residuals(self) -> RowVectors:
        return self.loss(self.keys).gradients(self.x, exact=self._settled)

    def _propose(self, offers: Offers, extend: Extend) -> list[Key]:
        if self._unions and not isinstance(offers, Sweep):
            offers = {slots: NOTHING for _, (slots, _) in self._unions.reshapings(self.keys)} | dict(offers)
        admitted = self._admit(offers)
        if self.exact and not self._settled and set(admitted) <= self._last_admitted:
            self._settled = True  # the search may be about to end, which only exact gradients can tell
            admitted = self._admit(offers)
        self._last_admitted = set(admitted)
        return admitted

    def _threshold(self) -> float:
        """A rough fit leaves gradients that are a little off, and that alone should admit nothing."""
        return self.penalty * (1 if self._settled else 1.05) + 2 * EXACT * math.sqrt(self.n_rows)

    def _admit(self, offers: Offers) -> list[Key]:
        parents, ranked = self._violators(offers, self._threshold())
        quota = max(MIN_ADMITTED, len(self.keys))
        n_seen = 2 * quota
        while True:
            keys = [(extended(parents[owner], slot), term) for owner, slot, term in ranked[:n_seen].tolist()]
            admitted = self._distinct([key for key in keys if key[0]])
            if len(admitted) >= quota or n_seen >= len(ranked):
                return admitted[:quota] if self.exact or len(admitted) > 0.02 * len(self.keys) else []
            n_seen *= 4

    def _violators(self, offers: Offers, threshold: float) -> tuple[list[Slots], np.ndarray]:
        """The parents, and a row of (parent's number, slot, term) per violator, steepest first."""
        parents: list[Slots] = []
        violators, steepness = [np.empty((0, 3), int)], [np.empty(0)]
        residuals = self._residuals()
        for batch, table in self._candidates.sums(offers, residuals, self.penalty / residuals.bound):
            terms, slopes = steepest_terms(table)
            children = np.flatnonzero((np.abs(slopes) > threshold) & (batch.slots >= 0))
            # A parent's own terms are all tried, since its steepest is often one that is already kept.
            own, own_terms = np.nonzero(np.abs(table[batch.starts[:-1]]) > threshold)
            rows, terms = np.r_[children, batch.starts[own]], np.r_[terms[children], own_terms]
            owners, slots = batch.owners(rows), batch.slots[rows]
            slopes = np.abs(table[rows, terms]) / self._factors(batch.parents, owners, slots)
            violators.append(np.column_stack([len(parents) + owners, slots, terms])[slopes > threshold])
            steepness.append(slopes[slopes > threshold])
            parents += batch.parents
        return parents, np.concatenate(violators)[np.argsort(-np.concatenate(steepness), kind="stable")]

    def _fit(self, keys: list[Key], x: np.ndarray) -> tuple[list[Key], np.ndarray, float]:
        if self._solved == (keys, self.penalty):
            return keys, x, self._value
        n_classes, loss = self._terms.n_classes, self.loss(keys)
        factors = self._factors([slots for slots, _ in keys], np.arange(len(keys)), np.full(len(keys), -1))
        penalty = np.r_[np.zeros(n_classes), self.penalty * factors]

        def survivors() -> list[Key]:
            return [key for key, weight in zip(keys, x[n_classes:], strict=True) if weight]

        if not self._settled:  # while new features still earn weights, a rough fit will do
            x, self._value = loss.solve(x, penalty, min(max(0.02 * self.penalty, EXACT), 0.05))
            self._settled = self.exact and set(survivors()) <= set(self.keys)
        if self._settled:
            x, self._value = loss.solve(x, penalty, EXACT)
        self._solved = (survivors(), self.penalty) if self._settled or not self.exact else None
        return keys, x, self._value


class FavouringLasso(Lasso):
    """Conjunctions other than the favoured ones pay double, so that of equal explanations the favoured one stays."""

    def __init__(self, problem: Problem, penalty: float, favoured: Iterable[Key]) -> None:
        super().__init__(problem, penalty)
        self._favoured = {slots for slots, _ in favoured}

    def _factors(self, parents: Sequence[Slots], owners: np.ndarray, slots: np.ndarray) -> np.ndarray:
        pairs = zip(owners.tolist(), slots.tolist(), strict=True)
        return np.array([1.0 if extended(parents[owner], slot) in self._favoured else 2.0 for owner, slot in pairs])


class ShapedLasso(Lasso):
    """For prediction: longer features, and those at less useful lags, pay more.

    A feature pays (the sum of its lags' ranks) ** GROWTH times the penalty. The search ends once held-out loss
    could not tell it from the optimum. It does not look ahead: the `seeds` that a search which did has found stay
    on offer.
    """

    exact = False
    GROWTH, RIDGE = 0.7, 0.1

    def __init__(self, problem: Problem, lag_ranks: np.ndarray, seeds: Iterable[Feature]) -> None:
        super().__init__(problem.but(lookahead=1), math.inf, self.RIDGE)
        self._seeds = [feature.conditions for feature in seeds]
        self._slot_ranks = np.append(np.repeat(lag_ranks, self._vocabulary.n_atoms), 0)

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        return super().screen(weights, lambda kept: n_plus([*kept, *self._seeds]))

    def steepest_slope(self) -> float:
        """A penalty above which no single condition would enter."""
        tables = self._candidates.sums({(): self.problem.basis._slots}, self._residuals(), 0)
        return max(float(np.abs(table).max(initial=0)) for _, table in tables)

    def _factors(self, parents: Sequence[Slots], owners: np.ndarray, slots: np.ndarray) -> np.ndarray:
        n_slots = self._vocabulary.n_slots
        ranks = np.array([sum(self._slot_ranks.item(slot % n_slots) for slot in parent) for parent in parents], float)
        return np.maximum(ranks[owners] + self._slot_ranks[slots], 1) ** self.GROWTH
