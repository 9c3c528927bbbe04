"""The model for a target of classes."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from pulse._crf.likelihood import Likelihood
from pulse._crf.problem import CRFProblem
from pulse._crf.target import Target
from pulse._data.history import History
from pulse._data.labels import EveryStep, Folds, Labels, NoRowsError
from pulse._data.workers import Workers
from pulse._model.base import Alphabets, RuleModel
from pulse._model.fitted import Fitted


class CRF(RuleModel):
    """Predicts a step's target from the few conjunctions of past events that matter, which it discovers by PULSE.

    Args:
        target: A channel; several, predicted jointly; or "channel=value", for whether that event occurs.
        horizon: The furthest lag, in steps.
        given: Channels that are known at lag 0, such as an agent's action.
        l1: "significant" keeps only features that the data supports beyond chance. "cv" takes the best held-out
            likelihood. A number gives the paper's objective: mean negative log-likelihood + l1 * sum |weight|.
        expansion: N+. `AllLags()` by default, `Gradual()` for the paper's, or your own.
        lookahead: 2 also tries every two conditions at once, which finds those that only matter together.
        windows: Also try "at least once, from 5 to 12 steps ago".
        thresholds: Also try "at least 80" and "below 80" on numeric channels, with the cut chosen from the data.
        scalars: Channels and `WindowFunction`s whose numbers multiply a feature.
        max_order: The most conditions in a feature.
        certify: Seconds in which to prove that no conjunction is left to add. It needs a number for `l1`.
        bins: The number of quantile bins of a numeric channel.
        max_features: The search stops, with a warning, at this many.
        n_threads: By default, one per core. Every number gives the same model.
        client: A `distributed.Client`, whose workers then hold and count the data.
        verbose: Print each round to standard error.
    """

    _KIND, _TARGET, _RATE = "pulse.CRF", Target, "rate"

    @property
    def classes_(self) -> np.ndarray:
        """The target's values in training, sorted. For several channels, each is a tuple."""
        return np.asarray(pd.Series(self._fitted.target.labels))

    @property
    def intercepts_(self) -> np.ndarray:
        """Each class's logit where no feature holds."""
        return self._fitted.intercepts.copy()

    def predict_proba(self, history: History) -> np.ndarray:
        """A row per history row, in the order given, and a column per class. Only earlier steps and `given` count."""
        fitted = self._fitted
        labels = Labels(fitted.encode(history, self._workers(history)), EveryStep(fitted.target.n_classes))
        likelihood = _likelihood(fitted, labels)
        return likelihood.probabilities(fitted.x)[likelihood.groups.of_steps()[history._given_order()]]

    def log_loss(self, history: History) -> float:
        """Mean nats over the rows that have a target.

        A value that the fit never saw counts as probability 1 / (training rows + 1), with a warning.
        """
        return _log_loss(self._fitted, self._labels(history, ()))

    def _held_out(self, history: History, folds: Folds) -> tuple[int, float, float]:
        """The number of rows in the folds, the loss on them, and that of the training rows' class rates."""
        fitted, labels = self._fitted, self._labels(history, folds)
        base_rate = replace(fitted, rules=[], intercepts=np.log(fitted.class_counts))
        return labels.n_rows + labels.n_unseen, _log_loss(fitted, labels), _log_loss(base_rate, labels)

    def _problem(self, history: History, workers: Workers, folds: Folds, alphabets: Alphabets | None) -> CRFProblem:
        return CRFProblem.prepare(history, self.target, self._settings(), workers, folds, alphabets)


def _likelihood(fitted: Fitted, labels: Labels) -> Likelihood:
    terms, vocabulary = fitted.target.terms, labels.encoded.vocabulary
    return Likelihood(labels, terms, [(vocabulary.slots(r.conditions), terms.numbers[r.outcome]) for r in fitted.rules])


def _log_loss(fitted: Fitted, labels: Labels) -> float:
    n_known, n_unseen, surprise = labels.n_rows, labels.n_unseen, math.log(fitted.class_counts.sum() + 1)
    if n_known + n_unseen == 0:
        raise NoRowsError("No row has a value for the target, so there is no loss.")
    if n_unseen:
        message = f"{n_unseen:,} rows have a target value that the fit never saw. Each counts as {surprise:.2f} nats."
        warnings.warn(message, stacklevel=3)
    known = max(_likelihood(fitted, labels)(fitted.x)[0], 0) if n_known else 0
    return float((known + n_unseen * surprise) / (n_known + n_unseen))
