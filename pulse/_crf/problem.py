"""The CRF's likelihood on a history, in the form that the searches take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pulse._basis import Basis
from pulse._crf.elimination import Elimination
from pulse._crf.likelihood import Likelihood
from pulse._crf.residuals import residuals
from pulse._crf.target import Target
from pulse._data.alphabet import MISSING
from pulse._data.history import History
from pulse._search.candidates import RowVectors
from pulse._search.problem import Key, Problem


class CRFLoss(Likelihood):
    def value(self, x: np.ndarray) -> float:
        return self(x)[0]

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        return residuals(self, x, variances=False, exact=exact)[0]

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        vectors, sizes = residuals(self, x, variances=True, exact=False)
        return vectors, (sizes[:, None] * np.hsplit(vectors.expected, 2)[1]).sum(axis=0)

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        return Elimination(notes).run(self, x, costs)


@dataclass(frozen=True)
class CRFProblem(Problem):
    target: Target
    classes: np.ndarray  # per step

    @classmethod
    def of(
        cls, basis: Basis, target: Target, history: History, among: np.ndarray | None, lookahead: int, max_features: int
    ) -> Self:
        classes = target.classify(history)
        counted = classes >= 0 if among is None else among & (classes >= 0)
        return cls(basis, target.terms, counted, lookahead, max_features, target, classes)

    @cached_property
    def _counted_classes(self) -> np.ndarray:
        return np.where(self.among, self.classes, MISSING)

    def intercepts(self) -> np.ndarray:
        weights = self.basis._encoded.weights
        steps = None if weights is None else weights[self.among]
        log_counts = np.log(np.maximum(np.bincount(self.classes[self.among], steps, self.terms.n_classes), 0.1))
        return log_counts - log_counts.mean()

    def loss(self, keys: Sequence[Key], ridge: float = 0) -> CRFLoss:
        return CRFLoss(self.basis._encoded, self.terms, self._counted_classes, keys, ridge)
