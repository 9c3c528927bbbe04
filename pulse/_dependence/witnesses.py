"""From a contrast's sums to the evidence that is left once dependent rows count as fewer witnesses.

A contrast's score is the sum of (feature - its mean) x error. Along an axis, neighbouring blocks are merged in
pairs, again and again, and each merger splits one term off the score: the two blocks' difference in the feature,
times that in the error (Haar's wavelets). Those terms are about independent even where the rows are not.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pulse._dependence.axes import Axis
from pulse._dependence.sums import Sums

NEGLIGIBLE_FACTOR = 1.25  # on the evidence needed: on independent rows, the estimate's own noise gives as much
MIN_SLOW_POWER = 2  # a feature is slow at a scale if it varies this many times as much there as shuffled rows would
MIN_CALENDAR_SHARE = 0.99  # of a feature's variance: with so much along a cycle, it is that cycle and no mere companion
TINY = 1e-100


class _Rows(NamedTuple):
    """Per contrast, as if its rows were independent."""

    score: np.ndarray
    dispersion: np.ndarray  # the errors' variance on the parent's rows, as a multiple of the model's
    information: np.ndarray  # the score's variance if that held on all of them
    variance: np.ndarray  # at least that, and more where the feature's own rows err more
    shuffled_power: np.ndarray  # the mean square of the feature's differences, if its rows were shuffled


class _Scales(NamedTuple):
    """Contrasts x scales. First comes all that lies within blocks, and each column adds a scale twice as coarse."""

    score: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray  # the variance's degrees of it, by Satterthwaite's rule
    between_share: np.ndarray  # per contrast: of the feature's variance, what lies between blocks


class Witnesses:
    """For some contrasts. Each method gives a number for each."""

    def __init__(self, sums: Sums, axes: Sequence[Axis]) -> None:
        self._axes = axes
        self._rows = _rows(sums)
        self._scales = [
            _scales(self._rows, parent, feature, measures_within=number == 0)
            for number, (parent, feature) in enumerate(zip(sums.parent_by_block, sums.feature_by_block, strict=True))
        ]

    @cached_property
    def gains(self) -> np.ndarray:
        """The nats that independent rows would give. Both estimates err low: Bennett's bound, and the normal one."""
        score = np.abs(self._rows.score)
        information = self._rows.information
        bennett = (information + score) * np.log1p(score / information) - score
        return np.maximum(bennett, score**2 / (2 * self._rows.variance))

    @property
    def signs(self) -> np.ndarray:
        """Of the weights that the features would get."""
        return np.sign(self._rows.score)

    @property
    def are_calendars(self) -> np.ndarray:
        """Axes x contrasts: whether the axis repeats and all but fixes the feature, as it does a column of weekdays."""
        pairs = zip(self._axes, self._scales, strict=True)
        return np.array([axis.repeats & (scales.between_share > MIN_CALENDAR_SHARE) for axis, scales in pairs])

    def withstand(self, costs: np.ndarray, gains: np.ndarray, are_excused: np.ndarray) -> np.ndarray:
        """Whether dependence leaves it standing, if it is worth its cost on independent rows.

        Along an axis, either all scales together give the evidence, or the finer ones do alone. So a cause that
        shares a drift or a cycle with its target still shows, wherever it departs from that. `are_excused` is
        axes x contrasts, and spares the test along an axis that repeats.
        """
        stands = np.ones(len(costs), bool)
        over_cycles = stands.copy()
        within_phases = stands.copy()
        for axis, scales, is_excused in zip(self._axes, self._scales, are_excused, strict=True):
            needed = self._inflation(scales) * _nats_needed(costs, scales.freedom[:, -1])
            on_all_scales = needed <= np.maximum(gains, NEGLIGIBLE_FACTOR * costs)
            up_to_each_scale = self._stands_up_to_each_scale(axis, scales, costs)
            if axis.repeats:  # a smooth cycle shows on every scale, and one cycle hides another
                over_cycles &= on_all_scales | is_excused
                within_phases &= up_to_each_scale[:, 0] | is_excused
            else:
                stands &= on_all_scales | up_to_each_scale.any(axis=1)
        return stands & (over_cycles | within_phases)

    def spread(self, confidence: float) -> np.ndarray:
        """Half the width of an interval for the feature's weight, in the standard errors of independent rows."""
        quantile = (1 + confidence) / 2
        spreads = [stdtrit(each.freedom[:, -1], quantile) * np.sqrt(self._inflation(each)) for each in self._scales]
        return np.where(self.are_calendars, 0, spreads).max(axis=0)

    def _inflation(self, scales: _Scales) -> np.ndarray:
        """How many rows count as one witness."""
        return np.maximum(scales.variance[:, -1] / self._rows.variance, 1)

    def _stands_up_to_each_scale(self, axis: Axis, scales: _Scales, costs: np.ndarray) -> np.ndarray:
        variance = scales.variance
        if not axis.follows_log:  # what lies within its blocks may still drift
            variance = variance + variance[:, :1] * (self._inflation(self._scales[0]) - 1)[:, None]
        score = np.maximum(scales.score * self.signs[:, None], 0)
        return score**2 / (2 * variance) > _nats_needed(costs[:, None], scales.freedom)


def _rows(sums: Sums) -> _Rows:
    weight, error = sums.parent.T[:2]
    weight = np.maximum(weight, TINY)
    mean = (sums.feature[:, 0] / weight)[:, None]
    shift = error / weight
    centred = sums.squared - 2 * mean * sums.feature + mean**2 * sums.parent  # times (feature - its mean)²

    def squared_errors(moments: np.ndarray) -> np.ndarray:
        """Less the parent's own effect, which the model may lack."""
        return np.maximum(moments[:, 2] - 2 * shift * moments[:, 3] + shift**2 * moments[:, 4], 0)

    dispersion = np.maximum(squared_errors(sums.parent) / weight, 1e-12)
    information = np.maximum(dispersion * centred[:, 0], 1e-12)
    score = sums.feature[:, 1] - mean[:, 0] * error
    variance = np.maximum(information, squared_errors(centred))
    return _Rows(score, dispersion, information, variance, dispersion * centred[:, 4] / weight)


def _scales(rows: _Rows, parent: np.ndarray, feature: np.ndarray, measures_within: bool) -> _Scales:
    """`measures_within` is for blocks so many that their scores show the dependence inside them."""
    weights = rows.dispersion[:, None] * parent[..., 0]
    weights = np.where(weights > 1e-12 * weights.sum(axis=1, keepdims=True), weights, 0)  # the rest is rounding
    amounts = rows.dispersion[:, None] * feature[..., 0]
    errors = parent[..., 1]
    within = feature[..., 1] - _ratio(amounts, weights) * errors

    in_feature, in_error, is_pair, firsts = _differences(weights, amounts, errors)
    left_over = in_error - (rows.score / rows.information)[:, None] * in_feature  # once the feature is fitted

    def by_scale(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, firsts, axis=1)

    n_pairs = by_scale(is_pair.astype(float))
    power = by_scale(in_feature**2)
    per_information = (rows.variance / rows.information)[:, None]
    # The errors count where the feature varies, but no less than anywhere: a fit to a few blocks leaves none there.
    anywhere = power * per_information * _ratio(by_scale(left_over**2), n_pairs)
    variance = np.maximum(by_scale((in_feature * left_over) ** 2), anywhere)
    is_slow = power > MIN_SLOW_POWER * n_pairs * rows.shuffled_power[:, None]
    squared_terms = is_slow * by_scale(in_feature**4) * _ratio(variance, power) ** 2

    between_share = np.minimum(power.sum(axis=1) / rows.information, 1)
    within_variance = rows.variance * (1 - between_share)
    if measures_within:
        even = within.sum(axis=1, keepdims=True) * _ratio(weights, weights.sum(axis=1, keepdims=True))
        within_variance = np.maximum(within_variance, np.square(within - even).sum(axis=1))

    def running(of_blocks: np.ndarray, of_scales: np.ndarray) -> np.ndarray:
        return np.column_stack([of_blocks, of_scales]).cumsum(axis=1)

    score = running(within.sum(axis=1), by_scale(in_feature * in_error))
    variance = running(within_variance + 1e-9 * rows.variance, variance)
    freedom = variance**2 / running(np.full(len(score), TINY), squared_terms)
    return _Scales(score, variance, freedom.clip(1, 1e9), between_share)


def _differences(
    weights: np.ndarray, amounts: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Per merger, the finest first: the difference in the feature and in the error, each in units of its own noise,
    and whether both blocks have rows. Then each scale's first merger."""
    n_blocks = 2 ** max((weights.shape[1] - 1).bit_length(), 1)
    blocks = np.pad([weights, amounts, errors], [(0, 0), (0, 0), (0, n_blocks - weights.shape[1])])
    lefts = []
    rights = []
    while blocks.shape[2] > 1:
        lefts.append(blocks[..., ::2])
        rights.append(blocks[..., 1::2])
        blocks = lefts[-1] + rights[-1]
    left = np.concatenate(lefts, axis=2)
    right = np.concatenate(rights, axis=2)
    size = _ratio(left[0] * right[0], left[0] + right[0])
    in_feature, in_error = np.sqrt(size) * (_ratio(left[1:], left[0]) - _ratio(right[1:], right[0]))
    return in_feature, in_error, size > 0, np.cumsum([0, *(each.shape[2] for each in lefts[:-1])])


def _nats_needed(costs: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Half the square of Student's t at which chance is as unlikely as it is to save that cost."""
    return freedom / 2 * np.expm1(np.minimum(2 * costs / freedom, 100))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top * (bottom > 0) / np.maximum(bottom, TINY)
