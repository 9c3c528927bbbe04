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
    """Find the few combinations of past events that predict a number.

    The prediction is an intercept plus the weights of the rules that hold, and the fit minimises the squared error.
    A rule's significance allows for heavy tails, so outliers make no rules. The arguments are those of `CRF`, which
    describes them in full.

    Parameters
    ----------
    target
        One channel of numbers. An attribute is the outcome of its episode, which each row then forecasts.
    horizon
        How far back rules may look: a number of steps, or a duration such as "60D".
    within
        Forecast the target's total in the span after each row: a duration, a number of steps, or "episode". If the
        target is no channel of numbers, its events are counted.
    lead
        A span to skip before that of `within`.
    given
        Channels that are known in the predicted step itself.
    exclude
        Channels that no rule may use.
    l1
        "significant" for reading, "cv" for predicting, or a number for the lasso: half the mean squared error plus `l1`
        times the sum of the absolute weights.
    expansion
        Which conjunctions the search tries next.
    lookahead
        With 2, the search also tries every two conditions at once.
    conditions
        "exact" or "rich": which kinds of condition are tried.
    windows
        Whether to try ranges of lags.
    thresholds
        Whether to try cuts on numeric channels.
    scalars
        Channels, or instances of `WindowFunction`, whose numbers may multiply a rule. The weight is then per unit.
    max_order
        The most conditions in a rule.
    certify
        Seconds in which to prove that no conjunction is missing.
    bins
        The number of quantile bins of a numeric channel.
    max_features
        The most rules. A regressor never keeps more than 2,000.
    episode, time, step
        As for `History`. They say how to read a plain frame.
    n_threads
        By default, one per core.
    client
        A `distributed.Client`, to fit on its cluster.
    verbose
        Whether to print each round of the search to standard error.

    Attributes
    ----------
    rounds_ : list of named tuples
        For each round of the search, `n_candidates` that it tried, `n_features` that it kept, and the `objective` that
        it reached. The rules' review for significance comes later, and may drop some.
    l1_ : float or str
        The `l1` in effect. With "cv", it is what won.
    certificate_ : Certificate or None
        What `certify` has proven.

    Notes
    -----
    On a clock, a forecast needs a row for each step, and so takes up to 100,000,000 steps.

    Examples
    --------
    The flow rises by 3, two steps after a valve was open:

    >>> import numpy as np
    >>> import pulse
    >>> rng = np.random.default_rng(0)
    >>> valve = rng.choice(["open", "shut", "half"], 2_000)
    >>> flow = rng.normal(10 + 3 * np.roll(valve == "open", 2))
    >>> model = pulse.Regressor("flow", horizon=5).fit({"valve": valve, "flow": flow})
    >>> print(*model.rules()["rule"])
    valve = open (2 steps earlier) → flow higher
    >>> round(model.intercept_), round(model.features_[0].weight)
    (10, 3)
    """

    _KIND = "pulse.Regressor"
    _TARGET = NumericTarget
    _AVERAGE = "mean"
    _problem = staticmethod(RegressionProblem.prepare)

    @property
    def intercept_(self) -> float:
        """The prediction where no rule holds."""
        return float(self._rule_set.target.offset + self._rule_set.intercepts[0])

    def predict(self, history: Log) -> np.ndarray:
        """Predict each row's number.

        A row is predicted from earlier steps and its `given` channels. A forecast has also seen the row's own step.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        numpy.ndarray
            A number per row of the history, in the order of `history.index`.
        """
        return self._rule_set.predict(*self._open(history))

    def score(self, history: Log, y: Any = None) -> float:
        """Measure R², the share of the target's variance that `predict` explains.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.
        y
            The target's values, for a frame that has no such column.

        Returns
        -------
        float
            R², over the rows whose outcome is known.
        """
        from sklearn.metrics import r2_score  # slow to import

        source, workers = self._open(history, y)
        target = self._rule_set.target
        has_target, _, values = self._rule_set.known_outcomes(source, workers)
        predictions = self._rule_set.predict(source, workers)[has_target]
        return float(r2_score(values, (predictions - target.offset) / target.scale))

    def mean_squared_error(self, history: Log) -> float:
        """Measure the mean squared error of `predict`.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        float
            The mean over the rows whose outcome is known.
        """
        return mean_loss(self._rule_set, *self._open(history))[0]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags  # slow to import

        return replace(super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags())
