"""A fitted CRF's parameters, and prediction from them."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from scipy import sparse

from pulse._crf.likelihood import Likelihood
from pulse._crf.problem import CRFProblem
from pulse._crf.target import Target
from pulse._data.alphabet import MISSING, UNSEEN, Alphabet
from pulse._data.encoded import EncodedHistory
from pulse._data.history import History, Spelling, require_history
from pulse._data.timeline import Step
from pulse._data.workers import Workers
from pulse._features import Conjunction
from pulse._search.search import Search


@dataclass(frozen=True)
class Rule:
    """Where all `conditions` hold, the log-odds of `outcome` move by `weight`. Counts are of the training rows."""

    conditions: Conjunction
    outcome: Conjunction
    weight: float
    support: int  # rows where the conditions hold
    rate_with: float  # the outcome's share of those rows
    rate_without: float  # and of the others
    strength: float  # in nats: the lesser of what it gains alone, and what the model loses without it


@dataclass(frozen=True)
class Fitted:
    alphabets: dict[Hashable, Alphabet]
    target: Target
    rules: list[Rule]
    intercepts: np.ndarray
    class_counts: np.ndarray
    episode: Hashable | None
    time: Hashable | None
    step: Step | None
    spelling: Spelling

    @classmethod
    def from_search(cls, search: Search, history: History) -> Self:
        problem, likelihood = cast(CRFProblem, search.problem), cast(Likelihood, search.loss(search.keys))
        intercepts, weights = np.split(search.x, [likelihood.n_classes])
        tables = likelihood.tables()
        rows = tables.sum(axis=2)
        rates = tables[:, :, 0] / np.maximum(rows, 1)
        columns = weights, rows[:, 0].astype(int), rates[:, 0], rates[:, 1], likelihood.strengths(search.x)
        rules = [
            Rule(*search.feature(key), *numbers)
            for key, *numbers in zip(search.keys, *(column.tolist() for column in columns), strict=True)
        ]
        rules.sort(key=lambda rule: -rule.strength)
        counts = likelihood.observed[: likelihood.n_classes].astype(np.int64)
        alphabets = dict(problem.basis._encoded.alphabets)
        source = history.episode, history.time, history.step, history._spelling
        return cls(alphabets, problem.target, rules, intercepts, counts, *source)

    @property
    def channels_used(self) -> list[Hashable]:
        used = {condition.channel for rule in self.rules for condition in rule.conditions}
        return [name for name in self.alphabets if name in used]

    def probabilities(self, history: History, workers: Workers) -> np.ndarray:
        likelihood = self._likelihood(history, np.zeros(len(self._checked(history)), np.int32), workers)
        return likelihood.probabilities(self._x)[likelihood.groups.of_steps()[history._timeline.given_order()]]

    def log_loss(self, history: History, workers: Workers, among: np.ndarray | None = None) -> float:
        classes = self.target.classify(self._checked(history))
        classes = classes if among is None else np.where(among, classes, MISSING)
        n_known, n_unseen = np.count_nonzero(classes >= 0), np.count_nonzero(classes == UNSEEN)
        if n_known + n_unseen == 0:
            raise ValueError("No row has a value for the target, so there is no loss.")
        surprise = math.log(self.class_counts.sum() + 1)
        if n_unseen:
            message = (
                f"{n_unseen:,} rows have a target value that the fit never saw. Each counts as {surprise:.2f} nats."
            )
            warnings.warn(message, stacklevel=3)
        known = max(self._likelihood(history, classes, workers)(self._x)[0], 0) if n_known else 0
        return float((known + n_unseen * surprise) / (n_known + n_unseen))

    def activations(self, history: History, workers: Workers) -> sparse.csr_matrix:
        encoded = self._encode(self._checked(history), workers)
        return encoded.evaluate([encoded.slots(rule.conditions) for rule in self.rules])[
            history._timeline.given_order()
        ]

    @property
    def _x(self) -> np.ndarray:
        return np.r_[self.intercepts, [rule.weight for rule in self.rules]]

    def _checked(self, history: History) -> History:
        if require_history(history).step != self.step:
            raise ValueError(f"The model was fitted with step={self.step}, but this history has step={history.step}.")
        for role, name in (("episode", self.episode), ("time", self.time)):
            if name in history._columns and getattr(history, role) is None:
                raise ValueError(f"The model was fitted with {role}={name!r}. Give this history the same.")
        return history

    def _encode(self, history: History, workers: Workers) -> EncodedHistory:
        """Only the channels and lags that rules use, so that others may be absent."""
        alphabets = {name: self.alphabets[name] for name in self.channels_used}
        horizon = max((condition.lag for rule in self.rules for condition in rule.conditions), default=0)
        return EncodedHistory(history, alphabets, horizon, workers)

    def _likelihood(self, history: History, classes: np.ndarray, workers: Workers) -> Likelihood:
        encoded, terms = self._encode(history, workers), self.target.terms
        keys = [(encoded.slots(rule.conditions), terms.numbers[rule.outcome]) for rule in self.rules]
        return Likelihood(encoded, terms, classes, keys)
