"""The model for a numeric target."""

from dataclasses import replace

import numpy as np

from pulse._data.history import History
from pulse._data.labels import Folds, Labels, NoRowsError
from pulse._data.workers import Workers
from pulse._limits import MAX_LINEAR_FEATURES
from pulse._model.base import Alphabets, RuleModel
from pulse._model.preparing import basis_for
from pulse._regression.loss import RegressionProblem, SquaredError
from pulse._regression.target import NumericTarget
from swar._io.names import as_names, listed


class Regressor(RuleModel):
    """Predicts a number as a sum of weights of the few conjunctions of past events that matter.

    It takes the arguments of `pulse.CRF`, with one channel of numbers as the target. A number for `l1` gives the
    lasso's objective: half the mean squared error + l1 * sum |weight|. It keeps 2,000 features at most.
    """

    _KIND, _TARGET, _RATE = "pulse.Regressor", NumericTarget, "mean"

    @property
    def intercept_(self) -> float:
        """The prediction where no feature holds."""
        return float(self._fitted.target.offset + self._fitted.intercepts[0])

    def predict(self, history: History) -> np.ndarray:
        """A number per history row, in the order given. Only earlier steps and `given` count."""
        return self.intercept_ + self.transform(history) @ self._fitted.x[1:]

    def mean_squared_error(self, history: History) -> float:
        """Over the rows that have a target."""
        return self._held_out(history, ())[1]

    def _held_out(self, history: History, folds: Folds) -> tuple[int, float, float]:
        """The number of rows in the folds, the mean squared error on them, and that of the training rows' mean."""
        fitted, scale = self._fitted, self._fitted.target.scale
        labels = self._labels(history, folds)
        if not labels.n_rows:
            raise NoRowsError("No row has a value for the target, so there is no error.")
        loss = SquaredError(labels, [(labels.encoded.vocabulary.slots(rule.conditions), 0) for rule in fitted.rules])
        error, base_error = (2 * scale**2 * loss.value(x / scale) / labels.n_rows for x in (fitted.x, 0 * fitted.x))
        return labels.n_rows, error, base_error

    def _problem(
        self, history: History, workers: Workers, folds: Folds, alphabets: Alphabets | None
    ) -> RegressionProblem:
        if len(names := as_names(self.target)) != 1:
            raise ValueError(f"A Regressor predicts one channel, not {listed(names)}.")
        target = NumericTarget.learn(history._channel(names[0]), history, workers, folds)
        settings = replace(self._settings(), max_features=min(self.max_features, MAX_LINEAR_FEATURES))
        basis = basis_for(history, target.channels, settings, workers, alphabets)
        return RegressionProblem(basis, target.terms, Labels(basis._encoded, target, folds), settings)
