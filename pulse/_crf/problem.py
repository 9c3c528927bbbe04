"""The CRF's likelihood on a history, in the form that the searches take."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np

from pulse._crf.elimination import Elimination
from pulse._crf.likelihood import Likelihood
from pulse._crf.residuals import residuals
from pulse._crf.target import Target, target_channels
from pulse._data.alphabet import Alphabet
from pulse._data.history import History
from pulse._data.labels import Folds, Labels
from pulse._data.workers import Workers
from pulse._model.preparing import basis_for
from pulse._search.problem import Key, Problem
from pulse._search.settings import Names, Settings
from pulse._search.vectors import RowVectors


class CRFLoss(Likelihood):
    def value(self, x: np.ndarray) -> float:
        return self(x)[0]

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        return residuals(self, x, variances=False, exact=exact)[0]

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        vectors, totals = residuals(self, x, variances=True, exact=False)
        return vectors, np.split(totals, 2)[1]

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        return Elimination(notes).run(self, x, costs)


class CRFProblem(Problem):
    @classmethod
    def prepare(
        cls,
        history: History,
        named: Names,
        settings: Settings,
        workers: Workers,
        folds: Folds = (),
        alphabets: Mapping[Hashable, Alphabet] | None = None,
    ) -> Self:
        channels = target_channels(named, history._channel)[0]
        if settings.thresholds and (numeric := [name for name in channels if history.kinds[name] == "numeric"]):
            raise ValueError(f"With thresholds, {numeric[0]!r} has too many bins to be classes. Use pulse.Regressor.")
        basis = basis_for(history, channels, settings, workers, alphabets)
        target = Target.learn(named, history, basis._vocabulary.alphabets, workers, folds)
        return cls(basis, target.terms, Labels(basis._encoded, target, folds), settings)

    def intercepts(self) -> np.ndarray:
        log_counts = np.log(np.maximum(self.labels.counts, 0.1))
        return log_counts - log_counts.mean()

    def loss(self, keys: Sequence[Key], ridge: float = 0) -> CRFLoss:
        return CRFLoss(self.labels, self.terms, keys, ridge)
