"""Proves that no conjunction is left that would lower the L1 objective."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._discovery import NPlus, Weights
from pulse._features import Feature
from pulse._search.admission import MIN_QUOTA
from pulse._search.batches import Batch, Offers
from pulse._search.certificate import Certificate
from pulse._search.frontier import Frontier
from pulse._search.lasso import Lasso
from pulse._search.problem import Fit, Key
from pulse._search.search import Search
from pulse._shards.vectors import RowVectors, ShardVectors

SECONDS_PER_PASS = 0.1  # the clock is read between passes, which grow to about this length
MAX_VIOLATORS_PER_BATCH = 8 * MIN_QUOTA  # far more than a round admits, since many will hold on the same rows


class CertifiedSearch(Search):
    """Once N+ offers nothing new, every conjunction is searched, for `seconds` in all."""

    certificate: Certificate

    def __init__(self, lasso: Lasso, seconds: float) -> None:
        super().__init__(lasso)
        self._lasso = lasso
        self._seconds = seconds
        self.certificate = Certificate(
            proven=False, proven_order=0, max_order=self.problem.settings.max_order, n_scored=0, seconds=0.0
        )
        if not len(self.problem.terms):  # with one class, no feature can matter
            self.certificate = replace(self.certificate, proven=True, proven_order=self.certificate.max_order or 1)

    def propose(self, fit: Fit, frontier: Frontier) -> list[Key]:
        proposed = super().propose(fit, frontier)
        if not self._lasso.last_tried.issuperset(proposed):
            self.certificate = replace(self.certificate, proven=False, proven_order=0)
            return proposed
        began = time.monotonic()
        proof = _BranchAndBound(self._lasso, fit, deadline=began + self._seconds - self.certificate.seconds)
        violators = proof.violators()
        self.certificate = replace(
            self.certificate,
            proven=proof.is_complete,
            proven_order=proof.proven_order,
            n_scored=self.certificate.n_scored + proof.n_scored,
            seconds=self.certificate.seconds + time.monotonic() - began,
        )
        return violators or proposed

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        if len(weights) >= self.problem.settings.max_features:  # an earlier proof was of another fit
            self.certificate = replace(self.certificate, proven=False, proven_order=0)
        return super().screen(weights, n_plus)


class _BranchAndBound:
    """Searches the conjunctions in order of length, for one fit.

    An extension holds on some of a conjunction's rows, so its gradient lies between the sums of their negative and
    of their positive residuals. If both are within the penalty, all extensions are ruled out (Nakagawa et al. 2016).
    """

    def __init__(self, lasso: Lasso, fit: Fit, deadline: float) -> None:
        self._problem = lasso.problem
        self._candidates = lasso.candidates
        self._threshold = lasso.threshold(exact=True)
        self._fit = fit
        self._deadline = deadline
        gradients = lasso.loss(fit.keys).gradients(fit.x, exact=True)
        by_sign = self._problem.labels.encoded.workers.hold_map(ShardVectors.by_sign, gradients.shards)
        self._vectors = RowVectors(by_sign, 2 * gradients.width)
        self._may_go_deeper = False
        self.is_complete = False
        self.proven_order = 0
        self.n_scored = 0

    def violators(self) -> list[Key]:
        """Some of the shortest features whose gradient passes the penalty, if any is found before the deadline."""
        max_order = self._problem.settings.max_order
        for order in count(1):
            self._may_go_deeper = False
            violators: list[Key] = []
            try:
                for some in self._descend({(): self._problem.basis}, order):
                    violators = self._candidates.distinct(violators + some, self._fit.keys)
                    if len(violators) >= MIN_QUOTA:
                        break
            except TimeoutError:
                return violators
            if violators:
                return violators
            self.is_complete = order == max_order or not self._may_go_deeper
            self.proven_order = max_order if self.is_complete and max_order else order
            if self.is_complete:
                break
        return []

    def _descend(self, offers: Offers, levels: int) -> Iterator[list[Key]]:
        """The violators `levels` conditions below these parents. A conjunction only ever gains lower ids."""
        pending = list(offers.items())
        n_parents = 1
        while pending:
            began = time.monotonic()
            if began > self._deadline:
                raise TimeoutError
            some = dict(pending[:n_parents])
            pending = pending[n_parents:]
            tables = list(self._candidates.tables(some, self._vectors))
            if time.monotonic() - began < SECONDS_PER_PASS / 2:
                n_parents *= 2
            unbounded: dict[Ids, list[np.ndarray]] = {parent: [] for parent in some}
            for batch, table in tables:
                positive, negative = np.hsplit(table * (batch.added >= 0)[:, None], 2)
                may_lead_on = np.maximum(positive, negative).max(axis=1) > self._threshold
                for parent, span in batch.spans():
                    unbounded[parent].append(batch.added[span][may_lead_on[span]])
                if levels == 1:
                    self.n_scored += len(table) - len(batch.parents)
                    yield self._steepest(batch, np.abs(positive - negative))
            for parent, pieces in unbounded.items():
                siblings = np.concatenate(pieces)  # both parts of a longer conjunction must lead on
                if levels == 1:
                    self._may_go_deeper |= len(siblings) > 1
                else:
                    children = {(added, *parent): siblings[:i] for i, added in enumerate(siblings.tolist()) if i}
                    yield from self._descend(children, levels - 1)

    def _steepest(self, batch: Batch, slopes: np.ndarray) -> list[Key]:
        rows, terms = np.nonzero(slopes > self._threshold)
        steepest = np.argsort(-slopes[rows, terms], kind="stable")[:MAX_VIOLATORS_PER_BATCH]
        return list(zip(batch.conjunctions(rows[steepest]), terms[steepest].tolist(), strict=True))
