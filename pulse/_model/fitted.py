"""A fitted model's parameters, and its features on other histories."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, cast

import numpy as np
from scipy import sparse

from pulse._data.alphabet import Alphabet
from pulse._data.encoded import EncodedHistory
from pulse._data.history import History, Spelling, require_history
from pulse._data.scalars import ScalarSource
from pulse._data.timeline import Step
from pulse._data.vocabulary import Vocabulary
from pulse._data.workers import Workers
from pulse._features import Feature, Rule, Scalar, reach
from pulse._search.search import Search


class Described(Protocol):
    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per feature: its support, and the outcome's rate or mean with and without it."""
        ...

    def strengths(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Fitted:
    alphabets: dict[Hashable, Alphabet]
    scalars: list[ScalarSource]  # those that rules use
    target: Any
    rules: list[Rule]
    intercepts: np.ndarray
    class_counts: np.ndarray
    episode: Hashable | None
    time: Hashable | None
    step: Step | None
    spelling: Spelling

    @classmethod
    def from_search(cls, search: Search) -> Self:
        problem, loss = search.problem, cast(Described, search.loss(search.keys))
        vocabulary, history = problem.basis._vocabulary, problem.basis._encoded.history
        intercepts, weights = np.split(search.x, [problem.terms.n_classes])
        features = [search.feature(key) for key in search.keys]
        weights = weights * [search.unit(feature) for feature in features]
        columns = (column.tolist() for column in (weights, *loss.rates(), loss.strengths(search.x)))
        rules = [Rule(*feature, *numbers) for feature, *numbers in zip(features, *columns, strict=True)]
        rules.sort(key=lambda rule: -rule.strength)
        used = {(channel, value) for rule in rules for channel, _, value in rule.conditions}
        scalars = [replace(source, scale=1) for source in vocabulary.scalars if source.atom in used]
        target, counts = problem.labels.outcome, problem.labels.counts.astype(np.int64)
        source = history.episode, history.time, history.step, history._spelling
        return cls(dict(vocabulary.alphabets), scalars, target, rules, problem.unit * intercepts, counts, *source)

    def weights_for(self, search: Search) -> dict[Feature, float]:
        """The rules, in the units of a search."""
        features = (Feature(rule.conditions, rule.outcome) for rule in self.rules)
        return {f: rule.weight / search.unit(f) for f, rule in zip(features, self.rules, strict=True)}

    @property
    def channels_used(self) -> list[Hashable]:
        return list(dict.fromkeys([*self._tested, *(name for source in self.scalars for name in source.channels)]))

    @property
    def x(self) -> np.ndarray:
        return np.r_[self.intercepts, [rule.weight for rule in self.rules]]

    def activations(self, history: History, workers: Workers) -> sparse.csr_matrix:
        encoded = self.encode(history, workers)
        return encoded.evaluate([encoded.vocabulary.slots(rule.conditions) for rule in self.rules])

    def encode(self, history: History, workers: Workers) -> EncodedHistory:
        """Only the channels and lags that rules use, so that others may be absent."""
        if require_history(history).step != self.step:
            raise ValueError(f"The model was fitted with step={self.step}, but this history has step={history.step}.")
        for role, name in (("episode", self.episode), ("time", self.time)):
            if name in history._columns and getattr(history, role) is None:
                raise ValueError(f"The model was fitted with {role}={name!r}. Give this history the same.")
        horizon = max((reach(rule.conditions) for rule in self.rules), default=0)
        alphabets = {name: self.alphabets[name] for name in self._tested}
        return EncodedHistory(history, Vocabulary(alphabets, horizon, self.scalars), workers)

    @property
    def _tested(self) -> list[Hashable]:
        tested = {c.channel for rule in self.rules for c in rule.conditions if not isinstance(c.value, Scalar)}
        return [name for name in self.alphabets if name in tested]
