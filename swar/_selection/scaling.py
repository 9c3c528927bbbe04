"""Puts numbers on a scale that a network can learn from, whatever their units, tails and gaps."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

_CLIP_DEVIATIONS = 8.0
_LONG_TAIL_DEVIATIONS = 6.0  # no normal sample reaches this far
_MIN_GAP_RATIO = 4.0  # a gap is narrowed if it is this many times the range that the values cover otherwise
_HEAVY_TAIL_VARIANCE_SHARE = 0.5  # a target is heavy-tailed if a hundredth of its rows hold this share
_NORMAL_SCORES = np.linspace(-4, 4, 33)


def standardising_map(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots and levels of a rising, piecewise linear map to mean 0 and variance 1, for numbers that vary."""
    knots, levels = _without_wide_gaps(present)
    if len(knots) == 2:  # no gap was narrowed
        return _standardising(present)
    # Compose the two maps: the result bends wherever either does.
    inner_knots, inner_levels = _standardising(np.interp(present, knots, levels))
    corners = np.union1d(levels, np.clip(inner_knots, levels[0], levels[-1]))
    return np.interp(corners, levels, knots), np.interp(corners, inner_knots, inner_levels)


def _without_wide_gaps(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A piecewise linear map that narrows up to two gaps which dwarf the rest, as those to a code like -999 do."""
    values = np.unique(present)
    scaled = values / np.abs(values).max()
    gaps = np.diff(scaled)
    two_widest = np.argpartition(-gaps, min(1, len(gaps) - 1))[:2]
    for wide in (two_widest, two_widest[:1]):
        other_range = np.delete(gaps, wide).sum()
        if 0 < _MIN_GAP_RATIO * other_range < gaps[wide].min():
            gaps[wide] = other_range / 2
            levels = np.r_[0, np.cumsum(gaps)] / other_range
            corners = np.unique(np.r_[0, wide, wide + 1, len(gaps)])
            return values[corners], levels[corners]
    return values[[0, -1]], scaled[[0, -1]]


def _standardising(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, deviation = mean_and_deviation(present)
    if np.abs(present - mean).max() < _LONG_TAIL_DEVIATIONS * deviation:
        levels = np.array([-_CLIP_DEVIATIONS, _CLIP_DEVIATIONS])
        return mean + deviation * levels, levels

    # Scaling alone would squash the bulk of a long-tailed column, and ranks alone its tail: add the two.
    quantiles = np.quantile(present, np.r_[0, ndtr(_NORMAL_SCORES[1:-1]), 1], method="nearest")
    knots, knot_of_score = np.unique(quantiles, return_inverse=True)
    levels = np.bincount(knot_of_score, _NORMAL_SCORES) / np.bincount(knot_of_score)
    levels += np.clip((knots - mean) / deviation, -_CLIP_DEVIATIONS, _CLIP_DEVIATIONS)
    mean, deviation = mean_and_deviation(np.interp(present, knots, levels))
    return knots, np.clip((levels - mean) / deviation, -_CLIP_DEVIATIONS, _CLIP_DEVIATIONS)


def normal_scores_if_heavy_tailed(y: np.ndarray) -> np.ndarray | None:
    """Standardised outputs `y`, with normal scores in place of each heavy-tailed one. None if there is no such."""
    squares = np.sort(np.square(y), axis=0)
    top_hundredth = squares[-len(y) // 100 :]
    heavy_tailed = top_hundredth.sum(axis=0) > _HEAVY_TAIL_VARIANCE_SHARE * squares.sum(axis=0)
    if not heavy_tailed.any():
        return None
    scores = ndtri((rankdata(y, axis=0) - 0.5) / len(y))
    deviations = np.where(heavy_tailed, scores.std(axis=0), 1)
    return np.where(heavy_tailed, (scores - scores.mean(axis=0)) / deviations, y)


def mean_and_deviation(numbers: np.ndarray) -> tuple[float, float]:
    """Computed on a scale at which no square overflows or vanishes."""
    unit = np.abs(numbers).max() or 1.0
    scaled = numbers / unit
    return scaled.mean() * unit, scaled.std() * unit
