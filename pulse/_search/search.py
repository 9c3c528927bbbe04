"""Lets Algorithm 1, which speaks of features, drive a strategy, which knows them only by ids."""

import math
import warnings
from typing import Protocol

import numpy as np

from pulse._basis import Basis, basis_of
from pulse._discovery import NPlus, OnRound, Round, Weights, grow_and_shrink
from pulse._expansion import Expansion
from pulse._features import Feature
from pulse._search.candidates import Candidates
from pulse._search.certificate import Certificate
from pulse._search.frontier import Frontier
from pulse._search.problem import Fit, Key, LastLoss, Loss, Problem
from pulse._search.translator import Translator

MAX_RARE_ODDS = 0.1  # of an event whose absence is no condition, where there are windows


class Strategy(Protocol):
    """An objective, and the way to lower it: `Significance` or `Lasso`."""

    problem: Problem
    candidates: Candidates
    loss: LastLoss

    @property
    def l1(self) -> float | str:
        """The value of the setting `l1` that it stands for."""
        ...

    def propose(self, fit: Fit, frontier: Frontier) -> list[Key]:
        """The best new features. Asked again, it gives the same answer."""
        ...

    def optimize(self, start: Fit) -> tuple[Fit, float]:
        """The best fit from there, without zero weights, and its objective summed over the rows."""
        ...


class Search:
    """A `PreparedObjective`. Only `optimize` changes its `fit`."""

    certificate: Certificate | None = None

    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self.problem = strategy.problem
        self.fit = Fit([], self.problem.intercepts())
        self.translator = Translator(self.problem)

    def run(
        self,
        expansion: Expansion,
        start: Weights | None = None,
        on_round: OnRound | None = None,
        *,
        among: np.ndarray | None = None,
        max_rounds: float = math.inf,
    ) -> list[Round]:
        """Discover, from the present fit, or from those features of `start` that suit this problem.

        With `among`, only those conditions of the basis are added.
        """
        self.start_from(start or {})
        return grow_and_shrink(self.basis(among), expansion, self, self.weights(), on_round, max_rounds).rounds

    def start_from(self, weights: Weights) -> None:
        if usable := self.translator.usable(weights):
            self.optimize(usable)

    def basis(self, among: np.ndarray | None = None) -> Basis:
        """The conditions that an expansion may offer. With windows, the absence of a rare event is not one of them.

        An exception says the same with one window ("A", less "A and B within 3 steps"), and leaves the cause plain.
        """
        problem = self.problem
        ids = problem.basis if among is None else among
        if problem.settings.with_windows:
            pairs = problem.vocabulary.opposites()
            lone = [(each,) for each in pairs.ravel().tolist()]
            supports = np.reshape(self.strategy.candidates.supports(lone), (-1, 2))
            supports_of_opposites = supports[:, ::-1]
            absences = pairs[supports_of_opposites < MAX_RARE_ODDS * supports]
            ids = ids[~np.isin(problem.vocabulary.at_lag_zero(ids), absences)]
        return basis_of(problem.labels.encoded, ids, problem.settings.horizon)

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        fit = self._fit_of(weights)
        room = self.problem.settings.max_features - len(fit.keys)
        if room <= 0 or not len(self.problem.terms):
            return []
        proposed = self.propose(fit, Frontier.around(fit, n_plus, self.translator))
        return [self.translator.feature(key) for key in proposed[:room]]

    def propose(self, fit: Fit, frontier: Frontier) -> list[Key]:
        proposed = self.strategy.propose(fit, frontier)
        if not proposed and self.problem.settings.lookahead == 2:
            return self.strategy.propose(fit, frontier.pairs())
        return proposed

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        self.fit, value = self.strategy.optimize(self._fit_of(weights))
        return self.weights(), float(value / self.problem.n_rows)

    def weights(self) -> dict[Feature, float]:
        return dict(zip(map(self.translator.feature, self.fit.keys), self.fit.weights.tolist(), strict=True))

    def loss(self) -> Loss:
        """The loss of the fit's features."""
        return self.strategy.loss(self.fit.keys)

    def unit(self, feature: Feature) -> float:
        """What a weight of 1 is in the data's units. A search sees the outcome and each scalar at a size of about 1."""
        return self.problem.unit / self.problem.vocabulary.scale(feature.conditions)

    @property
    def is_full(self) -> bool:
        return len(self.fit.keys) >= self.problem.settings.max_features

    def warn_if_full(self) -> None:
        if self.is_full:
            warnings.warn(
                f"The search stopped at max_features={self.problem.settings.max_features:,}, so more rules may exist. "
                "A larger l1 keeps fewer.",
                stacklevel=3,
            )

    def _fit_of(self, weights: Weights) -> Fit:
        keys = [self.translator.key(feature) for feature in weights]
        return Fit(keys, np.r_[self.fit.intercepts, list(weights.values())])
