"""Puts numbers on a scale that a network can learn from, whatever their units, tails and gaps."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

_LIMIT = 8.0  # inputs are clipped here, in standard deviations
_LONG_TAIL = 6.0  # no normal sample reaches this far
_WIDE_GAP = 4.0  # times the range that the values cover otherwise
_WILD_SHARE = 0.5  # of a target's variance, in a hundredth of its rows
_NORMAL_SCORES = np.linspace(-4, 4, 33)


def standardising_map(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots and levels of a rising, piecewise linear map to mean 0 and variance 1, for numbers that vary."""
    knots, levels = _without_wide_gaps(present)
    if len(knots) == 2:
        return _standardising(present)
    inner_knots, inner_levels = _standardising(np.interp(present, knots, levels))
    corners = np.union1d(levels, np.clip(inner_knots, levels[0], levels[-1]))
    return np.interp(corners, levels, knots), np.interp(corners, inner_knots, inner_levels)


def _without_wide_gaps(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A piecewise linear map that narrows up to two gaps which dwarf the rest, as those to a code like -999 do."""
    values = np.unique(present)
    scaled = values / np.abs(values).max()
    gaps = np.diff(scaled)
    widest = np.argpartition(-gaps, min(1, len(gaps) - 1))[:2]
    for wide in (widest, widest[:1]):
        rest = np.delete(gaps, wide).sum()
        if 0 < _WIDE_GAP * rest < gaps[wide].min():
            gaps[wide] = rest / 2
            corners = np.unique(np.r_[0, wide, wide + 1, len(gaps)])
            return values[corners], np.r_[0, np.cumsum(gaps)][corners] / rest
    return values[[0, -1]], scaled[[0, -1]]


def _standardising(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, deviation = mean_and_deviation(present)
    if np.abs(present - mean).max() < _LONG_TAIL * deviation:
        levels = np.array([-_LIMIT, _LIMIT])
        return mean + deviation * levels, levels

    # Scaling alone would squash the bulk of a long-tailed column, and ranks alone its tail: add the two.
    quantiles = np.quantile(present, np.r_[0, ndtr(_NORMAL_SCORES[1:-1]), 1], method="nearest")
    knots, knot_of_score = np.unique(quantiles, return_inverse=True)
    levels = np.bincount(knot_of_score, _NORMAL_SCORES) / np.bincount(knot_of_score)
    levels += np.clip((knots - mean) / deviation, -_LIMIT, _LIMIT)
    mean, deviation = mean_and_deviation(np.interp(present, knots, levels))
    return knots, np.clip((levels - mean) / deviation, -_LIMIT, _LIMIT)


def tamed_targets(y: np.ndarray) -> np.ndarray | None:
    """Standardised outputs, with normal scores for any whose variance a few rows own. None if there is no such."""
    squares = np.sort(np.square(y), axis=0)
    wild = squares[-len(y) // 100 :].sum(axis=0) > _WILD_SHARE * squares.sum(axis=0)
    if not wild.any():
        return None
    scores = ndtri((rankdata(y, axis=0) - 0.5) / len(y))
    return np.where(wild, (scores - scores.mean(axis=0)) / np.where(wild, scores.std(axis=0), 1), y)


def mean_and_deviation(numbers: np.ndarray) -> tuple[float, float]:
    """Computed on a scale at which no square overflows or vanishes."""
    unit = np.abs(numbers).max() or 1.0
    scaled = numbers / unit
    return scaled.mean() * unit, scaled.std() * unit
