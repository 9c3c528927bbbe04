"""The squared error, for a fixed set of features."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import special

from pulse._search.groups import Grouped, Groups
from pulse._search.problem import Key
from pulse._search.quadratic import solve_with_l1, sweep, with_ridge
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import RowVectors, ShardVectors
from pulse._targets.number import NumericTarget

RESOLUTION = 1e-4  # of the target's spread: errors are taken to be at least this large
LEVELS_PER_DEVIATION = 4  # rough passes round the errors so finely, and count equal ones in bulk
_TILTS = np.geomspace(1e-3, 20, 80)


class SquaredError:
    """Half the sum of squared errors. It needs only the groups' sizes and sums."""

    def __init__(self, labels: Labels, keys: Sequence[Key]) -> None:
        self.keys = list(keys)
        self._labels = labels
        self._n_rows = labels.n_rows
        self.groups = groups = Groups(labels, [ids for ids, _ in keys])
        self._design = groups.design.astype(float)
        totals = np.concatenate([cast(np.ndarray, cells.total) for cells in groups.cells])
        self._means = np.bincount(np.concatenate(groups.of_cells), totals) / groups.size
        self._within = max(groups.workers.total(_squares, labels.shards)[0] - groups.size @ self._means**2, 0)

    def value(self, x: np.ndarray) -> float:
        return float(self.groups.size @ np.square(self._design @ x - self._means) + self._within) / 2

    def solve(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        x = solve_with_l1(self._gram, self._design.T @ (self.groups.size * self._means), penalty, x, tolerance)
        return x, self.value(x) + penalty[x != 0] @ np.abs(x[x != 0])

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        width = 0 if exact else self._deviation(x) / LEVELS_PER_DEVIATION
        return RowVectors(
            self._over_errors(self.groups.workers.hold_map, partial(_vectors, width, None), x), 1, bound=math.inf
        )

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        vectors = partial(_vectors, (deviation := self._deviation(x)) / LEVELS_PER_DEVIATION, deviation)
        shards = self._over_errors(self.groups.workers.hold_map, vectors, x)
        return RowVectors(shards, 2, with_variances=True), np.array([float(self._n_rows)])

    def errors(self, x: np.ndarray) -> RowVectors:
        shards = self._over_errors(self.groups.workers.hold_map, partial(_vectors, 0, self._deviation(x)), x)
        return RowVectors(shards, 2, with_variances=True)

    def squared_error(self, x: np.ndarray) -> float:
        return 2 * self.value(x)

    def intervals(self, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        variances = np.linalg.inv(self._gram).diagonal() * self._excess_variances(x) * self._deviation(x) ** 2
        return x[1:, None] + np.outer(np.sqrt(variances[1:]) * spreads, [-1, 1])

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        pins = np.zeros(len(x))
        costs = np.r_[-np.inf, costs]
        while True:
            x = self.solve(x, pins, math.inf)[0]
            free = np.flatnonzero(pins == 0)
            noise = self._deviation(x), self._log_moments(x), self._excess_variances(x)[free]
            margins = partial(_margins, *noise, self._sizes[free], self._n_rows, costs[free])
            if not (dropped := sweep(self._gram[np.ix_(free, free)], x[free], margins)).any():
                return x, self._n_rows * math.log(self._deviation(x))
            pins[free[dropped]] = np.inf

    def strengths(self, x: np.ndarray) -> np.ndarray:
        sums = self._design.T @ (self.groups.size * self._means)
        gram = self._gram
        spread = np.maximum(gram.diagonal() - gram[0] ** 2 / gram[0, 0], 1e-30)
        alone = np.square(sums - gram[0] * sums[0] / gram[0, 0]) / spread
        return np.minimum(alone, x**2 * spread)[1:] / (2 * self._deviation(x) ** 2)

    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        target = cast(NumericTarget, self._labels.outcome)
        size = self.groups.size
        holds = self.groups.holds
        rows = holds.T @ size
        sums = holds.T @ (size * self._means)
        means = sums[1:] / np.maximum(rows[1:], 1), (sums[0] - sums[1:]) / np.maximum(rows[0] - rows[1:], 1)
        return rows[1:].astype(int), target.offset + target.scale * means[0], target.offset + target.scale * means[1]

    @cached_property
    def _gram(self) -> np.ndarray:
        return with_ridge((self._design.T @ (self._design * self.groups.size[:, None]).tocsr()).toarray())

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The number of rows that each feature's weight rests on."""
        squares, fourths = (self._design.power(power).T @ self.groups.size for power in (2, 4))
        return np.maximum(squares**2 / np.maximum(fourths, 1e-300), 1)

    def _deviation(self, x: np.ndarray) -> float:
        return math.sqrt(2 * self.value(x) / self._n_rows + RESOLUTION**2)

    def _log_moments(self, x: np.ndarray) -> np.ndarray:
        """log mean exp(t z) of the standardised residuals z, for each of _TILTS and of their negatives."""
        width = self._deviation(x) / LEVELS_PER_DEVIATION
        levels, counts = np.hstack(self._over_errors(self.groups.workers.map, partial(_histogram, width), x))
        exponents = np.multiply.outer([_TILTS, -_TILTS], -levels / self._deviation(x))
        return special.logsumexp(exponents, axis=2, b=counts / self._n_rows)

    def _excess_variances(self, x: np.ndarray) -> np.ndarray:
        """How many times the mean squared error it is on the rows that decide each weight; at least 1."""
        of_cells = np.concatenate(self._over_errors(self.groups.workers.map, _squared_errors, x))
        errors = np.bincount(np.concatenate(self.groups.of_cells), of_cells)
        means = self._gram[0] / self._n_rows
        squares = self._design.power(2).T
        local = squares @ errors - 2 * means * (self._design.T @ errors) + means**2 * errors.sum()
        spread = np.maximum(self._gram.diagonal() - self._n_rows * means**2, 1e-30)
        return np.maximum(local / (spread * self._deviation(x) ** 2), 1)

    def _over_errors(self, run: Callable[..., Any], function: Callable[..., Any], x: np.ndarray) -> Any:
        predictions = self._design @ x
        of_cells = [predictions[groups] for groups in self.groups.of_cells]
        return run(function, self.groups.shards, self._labels.shards, of_cells)


def _margins(
    deviation: float,
    log_moments: np.ndarray,
    excess_variances: np.ndarray,
    sizes: np.ndarray,
    n_rows: int,
    costs: np.ndarray,
    rises: np.ndarray,
) -> np.ndarray:
    """Each feature's evidence less its cost.

    The evidence is the lesser of the normal one, at the variance on its own rows, and Chernoff's bound for drawing
    its rows' mean from the residuals as they would be without it. So outliers make no rule, however heavy the tails.
    """
    normal = np.abs(rises) / (2 * deviation**2)
    tilted = np.sqrt(2 * normal / sizes)[:, None] * _TILTS
    share = np.minimum(sizes / n_rows, 0.5)[:, None]
    shifts = np.logaddexp(np.log1p(-share), np.log(share) + tilted) - share * tilted
    bound = sizes * (tilted - log_moments[(rises < 0).astype(int)] - shifts).max(axis=1)
    common = sizes > n_rows / 100  # its mean is near enough to normal
    return np.minimum(normal / excess_variances, np.where(common, np.inf, bound)) - costs


def _errors(grouped: Grouped, labels: ShardLabels, predictions: np.ndarray) -> np.ndarray:
    """Of the rows that count."""
    counts = labels.classes >= 0
    return predictions[grouped.cell_of_row[counts]] - cast(np.ndarray, labels.values)[counts]


def _squared_errors(grouped: Grouped, labels: ShardLabels, predictions: np.ndarray) -> np.ndarray:
    """Per cell."""
    squares = _errors(grouped, labels, predictions) ** 2
    return np.bincount(grouped.cell_of_row[labels.classes >= 0], squares, len(predictions))


def _squares(labels: ShardLabels) -> np.ndarray:
    return np.array([np.square(cast(np.ndarray, labels.values)[labels.classes >= 0]).sum()])


def _levels(width: float, grouped: Grouped, labels: ShardLabels, predictions: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's level of error, then each level's mean error and rows. With no width, a row is its own level."""
    counts = labels.classes >= 0
    errors = _errors(grouped, labels, predictions)
    level = np.full(len(counts), -1, np.int32)
    level[counts] = pd.factorize(np.rint(errors / width).astype(np.int64))[0] if width else np.arange(len(errors))
    rows = np.bincount(level[counts])
    return level, np.bincount(level[counts], errors) / rows, rows


def _vectors(
    width: float, deviation: float | None, grouped: Grouped, labels: ShardLabels, predictions: np.ndarray
) -> ShardVectors:
    level, errors, _ = _levels(width, grouped, labels, predictions)
    columns = [errors] if deviation is None else [errors / deviation, np.ones(len(errors))]
    return ShardVectors.listed(level, np.column_stack(columns), labels.bounds)


def _histogram(width: float, grouped: Grouped, labels: ShardLabels, predictions: np.ndarray) -> np.ndarray:
    return np.array(_levels(width, grouped, labels, predictions)[1:], float)
