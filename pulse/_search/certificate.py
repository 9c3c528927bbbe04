"""Proves that no conjunction is left that would lower the L1 objective, by branch and bound."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from pulse._data.vocabulary import Slots
from pulse._discovery import NPlus, Weights
from pulse._features import Feature
from pulse._search.batches import Offers
from pulse._search.lasso import MIN_ADMITTED, Lasso
from pulse._search.problem import Key, Problem
from pulse._search.vectors import RowVectors, ShardVectors

FIRST_PARENTS, SECONDS_PER_PASS = 4, 0.1  # the clock is read between passes, which grow to about this length


@dataclass(frozen=True)
class Certificate:
    """No conjunction of up to `proven_order` conditions, within the horizon, would lower the objective."""

    proven: bool  # whether that is all that was asked: up to `max_order`, or with None, of any order
    proven_order: int
    max_order: int | None
    n_scored: int  # conjunctions whose gradient was computed. Bounds ruled out the others.
    seconds: float

    def __str__(self) -> str:
        kind = "single condition" if self.proven_order == 1 else f"conjunction of up to {self.proven_order} conditions"
        claim = f"no {kind} would improve the objective"
        if self.proven:
            return f"Proven: {claim if self.max_order else 'no conjunction of any order would improve the objective'}."
        if not self.proven_order:
            return "Nothing was proven within the time budget and max_features."
        return f"Proven: {claim}. Longer ones were not ruled out within the time budget."


class CertifiedLasso(Lasso):
    """Once N+ offers nothing more, every conjunction is searched, in order of length.

    An extension holds on some of a conjunction's rows, so its gradient lies between the sums of their negative and
    of their positive residuals. If both are within the penalty, all extensions are ruled out (Nakagawa et al. 2016).
    """

    def __init__(self, problem: Problem, penalty: float, budget: float) -> None:
        super().__init__(problem, penalty)
        self._budget, self._spent, self._n_scored = budget, 0.0, 0
        self._proven, self._proven_order, self._deeper = False, 0, False
        self._offered: set[Feature] = set()

    @property
    def certificate(self) -> Certificate:
        max_order = self.problem.settings.max_order
        return Certificate(self._proven, self._proven_order, max_order, self._n_scored, self._spent)

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        proposed, self._proven, self._proven_order = super().screen(weights, n_plus), False, 0
        stalled, self._offered = set(proposed) <= self._offered, set(proposed)
        if not stalled or self.is_full:
            return proposed
        self._began, self._settled = time.monotonic() - self._spent, True
        violators = self._search()[: self.problem.settings.max_features - len(self.keys)]
        self._spent = time.monotonic() - self._began
        return [self.feature(key) for key in violators] or proposed

    def _search(self) -> list[Key]:
        gradients, max_order = self._residuals(), self.problem.settings.max_order
        by_sign = self.problem.basis._encoded.workers.keep(ShardVectors.by_sign, gradients.shards)
        vectors, slots = RowVectors(by_sign, 2 * gradients.width), self.problem.basis._slots
        for order in count(1):
            self._deeper, violators = False, list[Key]()
            try:
                for some in self._descend({(): slots}, vectors, order) if vectors.width else ():
                    if len(violators := self._distinct(violators + some)) >= MIN_ADMITTED:
                        break
            except TimeoutError:
                return violators
            if violators:
                return violators
            self._proven = order == max_order or not self._deeper
            self._proven_order = max_order if self._proven and max_order else order
            if self._proven:
                break
        return []

    def _descend(self, offers: Offers, vectors: RowVectors, levels: int) -> Iterator[list[Key]]:
        """The violators `levels` conditions below these parents. A conjunction only ever gains nearer slots."""
        pending, size = list(offers.items()), FIRST_PARENTS
        while pending:
            if (began := time.monotonic()) - self._began > self._budget:
                raise TimeoutError
            some, pending = dict(pending[:size]), pending[size:]
            tables = list(self._candidates.tables(some, vectors))
            size *= 2 if time.monotonic() - began < SECONDS_PER_PASS / 2 else 1
            alive: dict[Slots, list[np.ndarray]] = {parent: [] for parent in some}
            for batch, table in tables:
                positive, negative = np.hsplit(table * (batch.slots >= 0)[:, None], 2)
                may_lead_on = np.maximum(positive, negative).max(axis=1) > self._threshold()
                for parent, begin, end in zip(batch.parents, batch.starts[:-1], batch.starts[1:], strict=True):
                    alive[parent].append(batch.slots[begin:end][may_lead_on[begin:end]])
                if levels == 1:
                    self._n_scored += len(table) - len(batch.parents)
                    slopes = np.abs(positive - negative)
                    rows, terms = np.nonzero(slopes > self._threshold())
                    steepest = np.argsort(-slopes[rows, terms], kind="stable")[: 8 * MIN_ADMITTED]
                    yield list(zip(batch.conjunctions(rows[steepest]), terms[steepest].tolist(), strict=True))
            for parent, pieces in alive.items():
                siblings = np.concatenate(pieces)  # both parts of a longer conjunction must lead on
                self._deeper |= levels == 1 and len(siblings) > 1
                if levels > 1:
                    children = {(slot, *parent): siblings[:i] for i, slot in enumerate(siblings.tolist()) if i}
                    yield from self._descend(children, vectors, levels - 1)
