"""The paper's objective: negative log-likelihood plus an L1 penalty, solved on a working set."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pulse._candidates import Offers, extended
from pulse._crf.likelihood import Key
from pulse._crf.search import Problem, Search
from pulse._data.encoded import Slots
from swar._kernels.expansion import steepest_terms

EXACT = 1e-6  # the solver's tolerance at the end, in standard errors
MIN_ADMITTED = 24


class Lasso(Search):
    """A candidate whose gradient is below the penalty would stay at zero, so only violators are ever built.

    `penalty` is in nats per unit of weight, summed over the rows. An `exact` search ends at the optimum over
    N+(F); another ends where held-out loss cannot tell it from that.
    """

    def __init__(self, problem: Problem, penalty: float, ridge: float = 0, exact: bool = True) -> None:
        super().__init__(problem, ridge)
        self.penalty, self._exact = penalty, exact
        self._solved: tuple[list[Key], float, float] | None = None  # features, penalty and tolerance of the last fit
        self._value = math.nan

    def steepest_slope(self) -> float:
        """The penalty above which no single condition would enter."""
        tables = self._candidates.sums({(): self.problem.basis._slots}, self._residuals(with_variance=False), 0)
        return max((float(np.abs(table).max()) for _, table in tables), default=0.0)

    def _propose(self, offers: Offers, extend: Callable[[Sequence[Slots]], Offers]) -> list[Key]:
        settled = self._solved is not None and self._solved[2] == EXACT
        # A rough fit leaves gradients that are a little off, and that alone should admit nothing.
        threshold = self.penalty * (1 if settled else 1.05) + 2 * EXACT * math.sqrt(self.n_rows)
        quota = max(MIN_ADMITTED, len(self.keys))
        parents: list[Slots] = []
        found = []
        for batch, table in self._candidates.sums(offers, self._residuals(with_variance=False), self.penalty):
            terms, slopes = steepest_terms(table)
            children = np.flatnonzero((np.abs(slopes) > threshold) & (batch.slots >= 0))
            # A parent's own terms are all tried, since its steepest is often one that is already kept.
            own, own_terms = np.nonzero(np.abs(table[batch.starts[:-1]]) > threshold)
            rows, terms = np.r_[children, batch.starts[own]], np.r_[terms[children], own_terms]
            owners = batch.per_candidate(len(parents) + np.arange(len(batch.parents)))
            found.append((np.abs(table[rows, terms]), owners[rows], batch.slots[rows], terms))
            parents += batch.parents
        if not found:
            return []
        slopes, *violators = map(np.concatenate, zip(*found, strict=True))
        ranked = np.column_stack(violators)[np.argsort(-slopes, kind="stable")]
        n_seen = 2 * quota
        while True:
            keys = [(extended(parents[owner], slot), term) for owner, slot, term in ranked[:n_seen].tolist()]
            admitted = self._distinct([key for key in keys if key[0]])
            if len(admitted) >= quota or n_seen >= len(ranked):
                break
            n_seen *= 4
        return admitted[:quota] if self._exact or len(admitted) > 0.02 * len(self.keys) else []

    def _fit(self, keys: list[Key], x: np.ndarray) -> tuple[list[Key], np.ndarray, float]:
        # While features still arrive a rough fit will do, unless they stopped earning weights.
        rough = min(max(0.02 * self.penalty, EXACT), 0.05)
        finishing = keys == self.keys or (self._solved is not None and self._solved[2] == EXACT)
        tolerance = EXACT if self._exact and finishing else rough
        if self._solved == (keys, self.penalty, tolerance):
            return keys, x, self._value
        n_classes = self._terms.n_classes
        penalty = np.r_[np.zeros(n_classes), np.full(len(keys), self.penalty)]
        x, self._value = self.likelihood(keys).solve(x, penalty, tolerance)
        kept = [key for key, weight in zip(keys, x[n_classes:], strict=True) if weight]
        if self._exact and tolerance > EXACT and kept == self.keys:
            x, self._value = self.likelihood(keys).solve(x, penalty, tolerance := EXACT)
            kept = [key for key, weight in zip(keys, x[n_classes:], strict=True) if weight]
        self._solved = kept, self.penalty, tolerance
        return keys, x, self._value
