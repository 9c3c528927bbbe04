"""Chooses the columns that predict each target, for all targets at once, from the Gram matrix alone."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from pulse._basis import Basis
from pulse._discovery import NPlus, Weights, grow_and_shrink
from pulse._expansion import AllLags
from pulse._features import Condition, Feature, Scalar
from pulse._search.quadratic import RIDGE, sweep, with_ridge

MAX_WEIGHTS = 4_000  # each round inverts a matrix of this size
MIN_ERROR_SHARE = 1e-9  # of a target's variance: below it lie the ridge's bias and the rounding of the sums
MIN_NEW_SHARE = 10 * RIDGE  # of a column's variance: with less of its own, it only repeats the chosen ones


class Moments(NamedTuple):
    gram: np.ndarray  # of centred columns, the targets first
    n_rows: int
    n_targets: int

    def overlaps(self, weights: np.ndarray) -> np.ndarray:
        """Each column's sum of products with each target's errors, under weights that are columns x targets."""
        return self.gram[:, : self.n_targets] - (sparse.csr_array(weights.T) @ self.gram).T

    def errors(self, weights: np.ndarray) -> np.ndarray:
        """The covariance of the targets' errors."""
        overlaps = self.overlaps(weights)
        floor = MIN_ERROR_SHARE * (self.gram.diagonal()[: self.n_targets] + 1)
        return (overlaps[: self.n_targets] - weights.T @ overlaps + np.diag(floor)) / self.n_rows


class Selection(NamedTuple):
    weights: np.ndarray  # columns x targets
    evidence: np.ndarray  # likewise: the nats that the fit would lose without each weight
    precision: np.ndarray  # the inverse of the errors' covariance, as the fit takes it
    objective: float  # in nats, with the weights' costs

    @property
    def responses(self) -> np.ndarray:
        """columns x targets: each target, less what the other targets' errors in the same step say of its own."""
        errors = np.eye(*self.weights.shape) - self.weights
        return self.weights + errors @ self.precision / self.precision.diagonal()


def select(moments: Moments, offered: np.ndarray, cost: float) -> Selection:
    """Those of the `offered` columns that save a target more than `cost` nats."""
    basis = cast(Basis, [_condition(column) for column in offered.tolist()])  # AllLags only hands it on
    # Each target is fitted alone first: where their errors are much alike, a cause of both pays only in both at once.
    apart = grow_and_shrink(basis, AllLags(), _GaussianErrors(moments, cost, are_correlated=False))
    together = _GaussianErrors(moments, cost, are_correlated=True)
    return together.selection(grow_and_shrink(basis, AllLags(), together, apart.weights).weights)


class _GaussianErrors:
    """The targets' negative log-likelihood, plus a cost for each weight. A round that does not lower it is undone.

    With correlated errors this is Zellner's seemingly unrelated regressions: each target is judged given the
    others' errors in the same step, which takes out whatever moves them together.
    """

    def __init__(self, moments: Moments, cost: float, are_correlated: bool) -> None:
        self._moments = moments
        self._gram = with_ridge(moments.gram)
        self._cost = cost
        # Correlations shrink by the share of them that chance explains, so many targets on few rows stay sound.
        self._correlation_share = moments.n_rows / (moments.n_rows + moments.n_targets) if are_correlated else 0
        self._most_alike: np.ndarray | None = None  # for each column, the offered one that is most like it
        self._best: Weights = {}
        self._best_value = math.inf

    def screen(self, weights: Weights, n_plus: NPlus) -> Iterable[Feature]:
        """Each target's best addition, since the next best often only stand in for it."""
        offered = np.array([condition.channel for _, conditions in n_plus([]) for condition in conditions], int)
        additions = sorted(self._best_additions(self._as_matrix(weights), offered), reverse=True)
        features = [_feature(column, target) for _, target, columns in additions for column in columns]
        return features[: MAX_WEIGHTS - len(weights)]

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        matrix = self._as_matrix(weights)
        if weights:
            cells = _cells(weights)
            matrix[cells] = self._solve(cells, matrix)[0]  # so that evidence is weighed against the new errors
            solution, information = self._solve(cells, matrix)
            _eliminate(information, solution, self._cost)
            matrix[cells] = solution
        value = self._value(matrix)
        kept = _as_features(matrix)
        if self._best_value == math.inf or (kept.keys() != self._best.keys() and value < self._best_value):
            self._best = kept
            self._best_value = value
        return self._best, self._best_value

    def selection(self, weights: Weights) -> Selection:
        matrix = self._as_matrix(weights)
        evidence = np.zeros_like(matrix)
        if weights:
            cells = _cells(weights)
            solution, information = self._solve(cells, matrix)
            evidence[cells] = nats(solution**2 / np.linalg.inv(information).diagonal(), self._moments.n_rows)
        return Selection(matrix, evidence, self._precision(matrix), self._value(matrix))

    def _value(self, matrix: np.ndarray) -> float:
        loss = self._moments.n_rows / 2 * np.linalg.slogdet(self._covariance(matrix))[1]
        return float(loss + self._cost * np.count_nonzero(matrix))

    def _best_additions(self, matrix: np.ndarray, offered: np.ndarray) -> Iterator[tuple[float, int, list[int]]]:
        """Net nats, target and columns, where one column would pay, or else one together with the one most like it.

        So a change or a difference is found, though neither of its two columns says anything alone.
        """
        gram = self._gram
        precision = self._precision(matrix)
        all_slopes = self._moments.overlaps(matrix) @ precision / np.sqrt(precision.diagonal())
        variances = gram.diagonal()
        if self._most_alike is None:
            likeness = np.abs(gram[:, offered]) / np.sqrt(variances[offered])
            likeness[offered, np.arange(len(offered))] = 0
            self._most_alike = offered[likeness.argmax(axis=1)]
        partners = self._most_alike
        for target, slopes in enumerate(all_slopes.T):
            chosen = np.flatnonzero(matrix[:, target])
            projections = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen])
            new = variances - (gram[chosen] * projections).sum(axis=0)
            shared = gram[np.arange(len(gram)), partners] - (gram[chosen][:, partners] * projections).sum(axis=0)
            along = shared / _usable(new, variances)
            alone = slopes**2 / (2 * _usable(new, variances)) - self._cost
            partners_new = _usable(new[partners] - along * shared, variances[partners])
            paired = alone + (slopes[partners] - along * slopes) ** 2 / (2 * partners_new) - self._cost
            best_alone = int(offered[alone[offered].argmax()])
            best_paired = int(offered[paired[offered].argmax()])
            if alone[best_alone] > 0:
                yield alone[best_alone], target, [best_alone]
            elif paired[best_paired] > 0:
                yield paired[best_paired], target, [best_paired, int(partners[best_paired])]

    def _solve(self, cells: tuple[np.ndarray, np.ndarray], matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Generalised least squares at the errors of `matrix`: the weights at these cells, and their information."""
        columns, targets = cells
        precision = self._precision(matrix)
        information = precision[np.ix_(targets, targets)] * self._gram[np.ix_(columns, columns)]
        pulls = (self._moments.gram[:, : self._moments.n_targets] @ precision)[cells]
        return np.linalg.solve(information, pulls), information

    def _covariance(self, matrix: np.ndarray) -> np.ndarray:
        errors = self._moments.errors(matrix)
        return self._correlation_share * errors + (1 - self._correlation_share) * np.diag(errors.diagonal())

    def _precision(self, matrix: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self._covariance(matrix))

    def _as_matrix(self, weights: Weights) -> np.ndarray:
        matrix = np.zeros((len(self._gram), self._moments.n_targets))
        matrix[_cells(weights)] = list(weights.values())
        return matrix


def nats(wald: np.ndarray, n_rows: float) -> np.ndarray:
    """The log-likelihood that a weight saves, from the square of its number of standard errors."""
    return n_rows / 2 * np.log1p(wald / n_rows)


def _usable(new: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Columns' variances given the chosen ones; infinite, so that nothing is gained, where next to none is left."""
    return np.where(new < MIN_NEW_SHARE * variances, np.inf, new)


def _eliminate(information: np.ndarray, solution: np.ndarray, cost: float) -> None:
    """In place. It works in standard errors, since one target may be predicted far more exactly than another."""
    scales = np.sqrt(information.diagonal())
    solution *= scales
    sweep(information / np.outer(scales, scales), solution, lambda rises: np.abs(rises) / 2 - cost)
    solution /= scales


def _condition(column: int) -> Condition:
    """A column of the Gram matrix serves as a channel, whose lag is built in."""
    return Condition(column, 0, Scalar())


def _feature(column: int, target: int) -> Feature:
    return Feature((_condition(column),), (_condition(target),))


def _cells(features: Iterable[Feature]) -> tuple[np.ndarray, np.ndarray]:
    """Where they are in a matrix of columns x targets."""
    pairs = np.array([(each.conditions[0].channel, each.outcome[0].channel) for each in features], int).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def _as_features(matrix: np.ndarray) -> dict[Feature, float]:
    return {_feature(column, target): matrix[column, target] for column, target in np.argwhere(matrix).tolist()}
