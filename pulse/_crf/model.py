"""The model for a target of classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pulse._crf.problem import CRFProblem
from pulse._model.estimator import RuleModel
from pulse._model.holdout import mean_loss
from pulse._model.inputs import Log
from pulse._rules.likeliest import classes_and_probabilities, likeliest_link
from pulse._targets.classes import ClassTarget


class CRF(RuleModel[ClassTarget]):
    """Predicts a step's target from the few conjunctions of past events that matter, which it discovers by PULSE.

    Args:
        target: A channel; several, predicted jointly; or "channel=value", for whether that event occurs.
            An attribute is the outcome of its episode, which each row forecasts.
        horizon: The furthest lag: a number of steps, or a duration such as "60D". Without a step, a duration is
            measured back from the event before the one that is predicted.
        within: Forecast whether the target occurs after each row, within a duration, a number of steps or "episode".
            A bare channel then means any of its events, and a list any of its items. The classes are False and True.
        lead: A span to skip before that one, since a warning that comes too late is of no use.
        given: Channels that are known at lag 0, such as an agent's action.
        exclude: Channels that no rule may use. The target's own name shuts out its past.
        l1: "significant" keeps only features that the data supports beyond chance. "cv" takes the best held-out
            likelihood. A number gives the paper's objective: mean negative log-likelihood + l1 * sum |weight|.
        expansion: N+. `AllLags()` by default, `Gradual()` for the paper's, or your own.
        lookahead: 2 also tries every two conditions at once, which finds those that only matter together.
        conditions: "exact" tries one value at one lag, and what the next two arguments add. "rich" also tries
            windows, thresholds, sets, counts, absences, "ever", first and last values, and the episode's age.
            The default is "rich" with a duration or for a forecast, and else "exact".
        windows: Also try "at least once, from 5 to 12 steps ago".
        thresholds: Also try "at least 80" and "below 80" on numeric channels, with the cut chosen from the data.
        scalars: Channels and `WindowFunction`s whose numbers multiply a feature.
        max_order: The most conditions in a feature.
        certify: Seconds in which to prove that no conjunction is left to add. It needs a number for `l1`.
        bins: The number of quantile bins of a numeric channel.
        max_features: The search stops, with a warning, at this many.
        episode, time, step: As for `History`. They describe a plain frame, which every method takes in its place.
        n_threads: By default, one per core. Every number gives the same model.
        client: A `distributed.Client`, whose workers then hold and count the data.
        verbose: Print each round to standard error.
    """

    _KIND = "pulse.CRF"
    _TARGET = ClassTarget
    _AVERAGE = "rate"
    _problem = staticmethod(CRFProblem.prepare)

    @property
    def classes_(self) -> np.ndarray:
        """The target's values in training, sorted. For several channels, each is a tuple."""
        return np.asarray(pd.Series(self._rule_set.target.labels))

    @property
    def intercepts_(self) -> np.ndarray:
        """Each class's logit where no feature holds."""
        return self._rule_set.intercepts.copy()

    def predict_proba(self, history: Log) -> np.ndarray:
        """A row per history row, in the order given, and a column per class.

        Only earlier steps and `given` count. A forecast has also seen the row's own step.
        For thousands of classes, see `predict_top`.
        """
        return self._rule_set.predict(*self._open(history))

    def predict(self, history: Log) -> np.ndarray:
        """The likeliest class of each row."""
        return self.classes_[self._rule_set.predict(*self._open(history), _likeliest)]

    def predict_top(self, history: Log, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `k` likeliest classes, the likeliest first, and their probabilities: two arrays of rows x k.

        With thousands of classes, it needs far less memory than `predict_proba`. With fewer than `k`, it gives all.
        """
        link = likeliest_link(k)
        linked = self._rule_set.predict(*self._open(history), link)
        return classes_and_probabilities(linked, self._rule_set.target.labels)

    def score(self, history: Log, y: Any = None) -> float:
        """The share of the rows with a target that `predict` gets right. `y` is as for `fit`."""
        source, workers = self._open(history, y)
        has_target, classes, _ = self._rule_set.known_outcomes(source, workers)
        return float(np.mean(self._rule_set.predict(source, workers, _likeliest)[has_target] == classes))

    def log_loss(self, history: Log) -> float:
        """Mean nats over the rows that have a target.

        A value that the fit never saw counts as probability 1 / (training rows + 1), with a warning.
        """
        return mean_loss(self._rule_set, *self._open(history))[0]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags  # slow to import

        return replace(super().__sklearn_tags__(), estimator_type="classifier", classifier_tags=ClassifierTags())


def _likeliest(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1)
