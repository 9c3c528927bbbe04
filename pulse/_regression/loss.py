"""The squared error, for a fixed set of features."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from pulse._execution.workers import Held, Sum
from pulse._regression.errors import histogram, shard_vectors, weighted_squared_errors
from pulse._search.groups import Grouped, Groups, GroupTable
from pulse._search.problem import Key
from pulse._search.quadratic import l1_norm, solve_with_l1, sweep, with_ridge
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import RowVectors, ShardVectors
from pulse._targets.number import NumericTarget

MIN_DEVIATION = 1e-4  # of the target's spread: errors are taken to be at least this large
LEVELS_PER_DEVIATION = 4  # rough passes round the errors so finely, and count equal ones in bulk
ROWS_PER_RARE_ROW = 100  # the mean error of a feature that holds more often is near enough to normal
_TILTS = np.geomspace(1e-3, 20, 80)  # the values of t among which Chernoff's bound takes the best


class _Moments(NamedTuple):
    """Sums over the rows, for the intercept and for each feature."""

    rows: np.ndarray  # on which it holds
    outcomes: np.ndarray  # on those rows
    products: np.ndarray  # of its value and the outcome
    squares: np.ndarray  # of its value
    fourth_powers: np.ndarray


class SquaredError:
    """Half the sum of squared errors. It needs only the groups' sizes and sums."""

    def __init__(self, labels: Labels, keys: Sequence[Key]) -> None:
        self.keys = list(keys)
        self._labels = labels
        self._n_rows = labels.n_rows
        self.groups = groups = Groups(labels, [ids for ids, _ in keys])
        self._moments = _Moments(*groups.total(_moments))
        self._squares_within_groups = max(
            groups.workers.total(_squares, labels.shards) - groups.total(_squares_of_means), 0
        )
        self._last_value = b"", math.nan  # with its x, since each step of an elimination asks for it many times

    def value(self, x: np.ndarray) -> float:
        if x.tobytes() != self._last_value[0]:
            squares = self.groups.total(partial(_squares_between, x)) + self._squares_within_groups
            self._last_value = x.tobytes(), float(squares) / 2
        return self._last_value[1]

    def solve(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        x = solve_with_l1(self._gram, self._moments.products, penalty, x, tolerance)
        return x, self.value(x) + l1_norm(penalty, x)

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        width = 0 if exact else self._deviation(x) / LEVELS_PER_DEVIATION
        return RowVectors(self._hold_vectors(x, width, None), 1, bound=math.inf)

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        deviation = self._deviation(x)
        shards = self._hold_vectors(x, deviation / LEVELS_PER_DEVIATION, deviation)
        return RowVectors(shards, 2, with_variances=True), np.array([float(self._n_rows)])

    def errors(self, x: np.ndarray) -> RowVectors:
        return RowVectors(self._hold_vectors(x, 0, self._deviation(x)), 2, with_variances=True)

    def squared_error(self, x: np.ndarray) -> float:
        return 2 * self.value(x)

    def intervals(self, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        variances = np.linalg.inv(self._gram).diagonal() * self._excess_variances(x) * self._deviation(x) ** 2
        return x[1:, None] + np.outer(np.sqrt(variances[1:]) * spreads, [-1, 1])

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        pins = np.zeros(len(x))  # an infinite penalty on each dropped feature
        costs = np.r_[-np.inf, costs]  # the intercept is never dropped
        while True:
            x = self.solve(x, pins, math.inf)[0]
            free = np.flatnonzero(pins == 0)
            log_moments = cache(partial(self._log_moments, x))  # only rare features need them
            deviation = self._deviation(x)
            excess = self._excess_variances(x)[free]
            margins = partial(_margins, deviation, log_moments, excess, self._sizes[free], self._n_rows, costs[free])
            dropped = sweep(self._gram[np.ix_(free, free)], x[free], margins)
            if not dropped.any():
                return x, self._n_rows * math.log(self._deviation(x))
            pins[free[dropped]] = np.inf

    def strengths(self, x: np.ndarray) -> np.ndarray:
        sums = self._moments.products
        gram = self._gram
        spread = np.maximum(gram.diagonal() - gram[0] ** 2 / gram[0, 0], 1e-30)
        alone = np.square(sums - gram[0] * sums[0] / gram[0, 0]) / spread
        return np.minimum(alone, x**2 * spread)[1:] / (2 * self._deviation(x) ** 2)

    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        target = cast(NumericTarget, self._labels.outcome)
        rows = self._moments.rows
        sums = self._moments.outcomes
        with_it = sums[1:] / np.maximum(rows[1:], 1)
        without = (sums[0] - sums[1:]) / np.maximum(rows[0] - rows[1:], 1)
        return rows[1:].astype(int), target.offset + target.scale * with_it, target.offset + target.scale * without

    @cached_property
    def _gram(self) -> np.ndarray:
        return with_ridge(self.groups.total(GroupTable.cross_products))

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The number of rows that each feature's weight rests on."""
        return np.maximum(self._moments.squares**2 / np.maximum(self._moments.fourth_powers, 1e-300), 1)

    def _deviation(self, x: np.ndarray) -> float:
        return math.sqrt(2 * self.value(x) / self._n_rows + MIN_DEVIATION**2)

    def _log_moments(self, x: np.ndarray) -> np.ndarray:
        """log mean exp(t z) of the standardised residuals z, for each of _TILTS and of their negatives."""
        width = self._deviation(x) / LEVELS_PER_DEVIATION
        levels, counts = self._total(partial(histogram, width, x)).means_and_rows()
        exponents = np.multiply.outer([_TILTS, -_TILTS], -levels / self._deviation(x))
        return special.logsumexp(exponents, axis=2, b=counts / self._n_rows)

    def _excess_variances(self, x: np.ndarray) -> np.ndarray:
        """How many times the mean squared error it is on the rows that decide each weight; at least 1."""
        by_value, by_square = self._total(partial(weighted_squared_errors, x))
        means = self._gram[0] / self._n_rows
        local = by_square - 2 * means * by_value + means**2 * by_value[0]
        spread = np.maximum(self._gram.diagonal() - self._n_rows * means**2, 1e-30)
        return np.maximum(local / (spread * self._deviation(x) ** 2), 1)

    def _hold_vectors(self, x: np.ndarray, width: float, deviation: float | None) -> Held[ShardVectors]:
        of_shard = partial(shard_vectors, width, deviation, x)
        return self.groups.workers.hold_map(of_shard, self.groups.shards, self._labels.shards)

    def _total(self, of_shard: Callable[[Grouped, ShardLabels], Sum]) -> Sum:
        return self.groups.workers.total(of_shard, self.groups.shards, self._labels.shards)


def _margins(
    deviation: float,
    log_moments: Callable[[], np.ndarray],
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
    evidence = normal / excess_variances
    rare = np.flatnonzero(sizes <= n_rows / ROWS_PER_RARE_ROW)
    if len(rare):
        tilted = np.sqrt(2 * normal[rare] / sizes[rare])[:, None] * _TILTS
        share = sizes[rare, None] / n_rows
        shifts = np.logaddexp(np.log1p(-share), np.log(share) + tilted) - share * tilted
        bounds = sizes[rare] * (tilted - log_moments()[(rises[rare] < 0).astype(int)] - shifts).max(axis=1)
        evidence[rare] = np.minimum(evidence[rare], bounds)
    return evidence - costs


def _moments(table: GroupTable) -> np.ndarray:
    design = table.design
    totals = cast(np.ndarray, table.total)
    squared = design.power(2)
    rows, squares, fourth_powers = (each.sums(table.size) for each in (design.power(0), squared, squared.power(2)))
    return np.array(_Moments(rows, design.power(0).sums(totals), design.sums(totals), squares, fourth_powers))


def _squares(labels: ShardLabels) -> float:
    return np.square(cast(np.ndarray, labels.values)[labels.classes >= 0]).sum()


def _squares_of_means(table: GroupTable) -> float:
    return (np.square(cast(np.ndarray, table.total)) / table.size).sum()


def _squares_between(x: np.ndarray, table: GroupTable) -> float:
    """The part of the squared error that is left if each row's outcome is its group's mean."""
    return (table.size * np.square(table.design.times(x) - table.total / table.size)).sum()
