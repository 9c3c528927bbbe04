"""Hidden factors, which make one series seem to predict another because both follow them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pulse._graph.series_selection import Moments, Selection

FACTOR_COUNTS = (1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 64)  # each half as many again; a cause counts once for each lag
FACTOR_WEIGHT_COST = 1  # in nats, as in Akaike's criterion: a needless factor harms less than a missing one
MIN_SERIES = 3  # what only two series share cannot be told from an edge between them
MAX_SHARE_OF_TWO_SERIES = 0.9  # in a factor, for the same reason
MIN_UNIQUE_VARIANCE = 0.01  # as a share; without it, one column can take all of a factor's weight
N_REFINEMENTS = 8  # of the factor analysis, whose weights need only be rough


class Factors(NamedTuple):
    blends: np.ndarray  # columns x factors: each factor's estimate from the columns
    loadings: np.ndarray  # factors x columns: each column's regression on those estimates

    def removed_from(self, rows: np.ndarray) -> np.ndarray:
        return rows - rows @ self.blends @ self.loadings


def select_given_factors(
    moments: Moments, past: np.ndarray, select: Callable[[Moments], Selection]
) -> list[tuple[Selection, Factors]]:
    """The selections given each plausible number of common factors of the `past` columns (lags x series), best first.

    A number is plausible if it gains at least half of what the best one gains on the worst.

    Every target may use every factor. That biases no true edge, and only leaves less evidence for it.
    """
    n_columns = len(moments.gram)
    fits = [(select(moments), Factors(np.zeros((n_columns, 0)), np.zeros((0, n_columns))))]
    n_lags, n_series = past.shape
    if n_series < MIN_SERIES:
        return fits
    best_value = fits[0][0].objective
    best_count = 0
    analysis = _FactorAnalysis(moments.gram, past)
    for count in FACTOR_COUNTS:
        # A further cause may only pay once all of its lags are in.
        if count > min(analysis.most_factors, 2 * best_count + n_lags + 1):
            break
        factors = analysis.factors(count)
        if not (n_factors := len(factors.loadings)):
            continue
        selection = select(moments._replace(gram=factors.removed_from(moments.gram)))
        value = selection.objective + n_factors * moments.n_targets * FACTOR_WEIGHT_COST
        fits.insert(0 if value < best_value else len(fits), (selection, factors))
        if value < best_value:
            best_value = value
            best_count = count
    halfway = (fits[0][0].objective + max(selection.objective for selection, _ in fits)) / 2
    return [(selection, factors) for selection, factors in fits if selection.objective <= halfway]


class _FactorAnalysis:
    """Of all series at all lags together, so that it also finds a cause that reaches some series later than others."""

    def __init__(self, gram: np.ndarray, past: np.ndarray) -> None:
        self._gram = gram
        self._past = past
        columns = past.ravel()
        self._deviations = np.sqrt(np.maximum(gram.diagonal()[columns], 1))  # a constant column has none
        self._correlations = gram[np.ix_(columns, columns)] / np.outer(self._deviations, self._deviations)
        n_largest = min(len(columns) // 2, FACTOR_COUNTS[-1])  # half of the past is left for telling edges apart
        sizes, components = linalg.eigh(
            self._correlations, subset_by_index=[len(columns) - n_largest, len(columns) - 1]
        )
        self._sizes = sizes[::-1]
        self._components = components[:, ::-1]
        self.most_factors = np.count_nonzero(sizes > MIN_UNIQUE_VARIANCE)

    def factors(self, count: int) -> Factors:
        """At most so many."""
        components, scales = self._weighted_components(count)
        components = self._shared_part(components)
        blends = np.zeros((len(self._gram), components.shape[1]))
        blends[self._past.ravel()] = components / (scales * self._deviations)[:, None]
        overlaps = blends.T @ self._gram
        return Factors(blends, np.linalg.solve(overlaps @ blends, overlaps))

    def _shared_part(self, components: np.ndarray) -> np.ndarray:
        """Their span, less each direction in it that is mostly one or two series."""
        while components.size:
            by_series = components.reshape(*self._past.shape, -1).swapaxes(0, 1)
            own_directions = np.linalg.svd(by_series, full_matrices=False)[2][:, 0]
            shares = np.square(by_series @ own_directions.T).sum(axis=1)  # of each series, in each one's direction
            np.fill_diagonal(shares, -1)
            by_pair = np.hstack([by_series, by_series[shares.argmax(axis=0)]])
            _, lengths, directions = np.linalg.svd(by_pair, full_matrices=False)
            pair = lengths[:, 0].argmax()
            if lengths[pair, 0] ** 2 <= MAX_SHARE_OF_TWO_SERIES:
                break
            components = components @ linalg.null_space(directions[pair, :1])
        return components

    def _weighted_components(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The principal components of the columns in units of their own noise, and those units."""
        loadings = self._components[:, :count] * np.sqrt(self._sizes[:count])
        for _ in range(N_REFINEMENTS):
            scales = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), MIN_UNIQUE_VARIANCE))
            weighted = self._correlations / np.outer(scales, scales)
            span = np.linalg.qr(weighted @ (loadings / scales[:, None]))[0]  # one step of the power method
            sizes, rotation = np.linalg.eigh(span.T @ weighted @ span)
            components = span @ rotation
            loadings = scales[:, None] * components * np.sqrt(np.maximum(sizes - 1, MIN_UNIQUE_VARIANCE))
        return components, scales
