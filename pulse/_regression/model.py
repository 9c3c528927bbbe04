"""The model for a numeric target."""

from dataclasses import replace
from typing import Any

import numpy as np

from pulse._model.estimator import RuleModel
from pulse._model.holdout import mean_loss
from pulse._model.inputs import Log
from pulse._regression.problem import RegressionProblem
from pulse._targets.number import NumericTarget


class Regressor(RuleModel[NumericTarget]):
    """Predicts a number as a sum of weights of the few conjunctions of past events that matter.

    It takes the arguments of `pulse.CRF`, with one channel of numbers as the target. A number for `l1` gives the
    lasso's objective: half the mean squared error + l1 * sum |weight|. It keeps 2,000 features at most.
    With `within`, it forecasts the total of a channel's numbers in the span, or else the count of the target's events.
    """

    _KIND = "pulse.Regressor"
    _TARGET = NumericTarget
    _AVERAGE = "mean"
    _problem = staticmethod(RegressionProblem.prepare)

    @property
    def intercept_(self) -> float:
        """The prediction where no feature holds."""
        return float(self._rule_set.target.offset + self._rule_set.intercepts[0])

    def predict(self, history: Log) -> np.ndarray:
        """A number per history row, in the order given. Only earlier steps, `given` and a forecast's own step count."""
        return self._rule_set.predict(*self._open(history))

    def score(self, history: Log, y: Any = None) -> float:
        """R², over the rows that have a target. `y` is as for `fit`."""
        from sklearn.metrics import r2_score  # slow to import

        source, workers = self._open(history, y)
        target = self._rule_set.target
        has_target, _, values = self._rule_set.known_outcomes(source, workers)
        predictions = self._rule_set.predict(source, workers)[has_target]
        return float(r2_score(values, (predictions - target.offset) / target.scale))

    def mean_squared_error(self, history: Log) -> float:
        """Over the rows that have a target."""
        return mean_loss(self._rule_set, *self._open(history))[0]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags  # slow to import

        return replace(super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags())
