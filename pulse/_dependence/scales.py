"""Splits a contrast's score, and its variance, by the scale along one axis at which they arise.

The score is the sum of (feature - its mean) x error. Neighbouring blocks are merged in pairs, again and again, and
each merger splits one term off the score: the two blocks' difference in the feature, times that in the error (Haar's
wavelets). Those terms are about independent even where the rows are not.
"""

from typing import NamedTuple, Self

import numpy as np

from pulse._dependence.axes import Axis
from pulse._dependence.sums import ROUNDING, Blocks, Moments, Sums

MIN_SLOW_POWER = 2  # a feature is slow at a scale if it varies this many times as much there as shuffled rows would
N_STRETCHES = 32  # of an axis, whose scores are compared in sign
SCATTER_PER_DISSENT = 4  # as it is where chance alone brings the total to the bar of significance
MIN_WITHIN_SHARE = 1e-6  # of the variance, so that rounding in a score cannot pass for evidence
TINY = 1e-100
MAX_FREEDOM = 1e9  # so many degrees of freedom are as good as infinite


class Rows(NamedTuple):
    """Each contrast's statistics, as if its rows were independent."""

    mean: np.ndarray  # of the feature
    score: np.ndarray
    dispersion: np.ndarray  # the errors' variance on the parent's rows, as a multiple of the model's
    information: np.ndarray  # the score's variance if that held on all of them
    variance: np.ndarray  # at least that, and more where the feature's own rows err more
    shuffled_power: np.ndarray  # the mean square of the feature's differences, if its rows were shuffled
    n_rows: np.ndarray  # that a binary feature rests on: fewer, if the model expects far more of some of them
    explained_share: np.ndarray  # of the squared errors

    @classmethod
    def of(cls, sums: Sums) -> Self:
        parent = Moments(*sums.parent.T)
        feature = Moments(*sums.feature.T)
        weight = np.maximum(parent.variance, TINY)
        mean = feature.variance / weight
        # Times (feature - its mean)².
        centred = Moments(*(sums.squared.T - 2 * mean * sums.feature.T + mean**2 * sums.parent.T))
        parents_effect = parent.error / weight  # which the model may lack

        def squared_errors(moments: Moments) -> np.ndarray:
            cross_term = 2 * parents_effect * moments.variance_by_error
            return moments.squared_error - cross_term + parents_effect**2 * moments.squared_variance

        dispersion = np.maximum(squared_errors(parent) / weight, ROUNDING)
        information = np.maximum(dispersion * centred.variance, ROUNDING)
        score = feature.error - mean * parent.error
        # A weight on the feature moves each row's prediction by its variance times (feature - its mean).
        off_mean = Moments(*(sums.feature.T - mean * sums.parent.T))
        move_by_error = off_mean.variance_by_error - parents_effect * off_mean.squared_variance
        is_binary = sums.squared[:, 0] == feature.variance
        return cls(
            mean=mean,
            score=score,
            dispersion=dispersion,
            information=information,
            variance=np.maximum(information, squared_errors(centred)),
            shuffled_power=dispersion * centred.squared_variance / weight,
            n_rows=np.where(is_binary, centred.variance**2 / np.maximum(centred.squared_variance, TINY), np.inf),
            explained_share=move_by_error**2 / np.maximum(centred.squared_variance * dispersion * weight, TINY),
        )


class Scales(NamedTuple):
    """Contrasts x scales. First comes all that lies within blocks, and each column adds a scale twice as coarse."""

    score: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray  # the variance's degrees of freedom, by Satterthwaite's rule
    between_share: np.ndarray  # per contrast: of the feature's variance, what lies between blocks


class _Mergers(NamedTuple):
    """The mergers of one scale, as contrasts x pairs of blocks. Each difference is in units of its own noise."""

    in_feature: np.ndarray
    in_error: np.ndarray
    n_pairs: np.ndarray  # per contrast, those of which both blocks have rows


def scales_along(axis: Axis, rows: Rows, parent: Blocks, feature: Blocks) -> Scales:
    """Each contrast's score and variance by scale, from the sums by block that `Sums` has for this axis."""
    weights = rows.dispersion[:, None] * parent.variance
    weights = np.where(weights > ROUNDING * weights.sum(axis=1, keepdims=True), weights, 0)
    amounts = rows.dispersion[:, None] * feature.variance
    means = _ratio(amounts, weights)
    within = feature.error - means * parent.error
    within_information = np.maximum(rows.dispersion[:, None] * feature.variance_by_square - means * amounts, 0)
    padding = [(0, 0), (0, 0), (0, _next_power_of_two(axis.n_blocks) - axis.n_blocks)]
    mergers = _mergers(np.pad([weights, amounts, parent.error], padding))
    terms = [np.pad(within, padding[1:]), *(each.in_feature * each.in_error for each in mergers)]
    powers, variances, concentrations = np.transpose([_spread(rows, each) for each in mergers], (1, 2, 0))
    between_share = np.minimum(powers.sum(axis=1) / rows.information, 1)
    within_variance = rows.variance * np.maximum(1 - between_share, MIN_WITHIN_SHARE)
    within_uncertainty = np.full(len(within), TINY)  # the square of that variance, over its degrees of freedom
    if axis.kind == "log":  # its blocks are so many that their scores show the dependence inside them
        within_variance = np.maximum(within_variance, _scatter(within, weights))
    elif axis.kind == "time":  # the same for an event that reaches many episodes at once, but few blocks may be in use
        excess = np.maximum(_scatter(within, within_information) - within_variance, 0)
        within_variance = within_variance + excess
        within_uncertainty += excess**2 * np.square(_shares(within_information)).sum(axis=1)
    elif axis.repeats:
        within_variance = within_variance + _variance_from_means(parent, _ratio(within_information, weights))

    if_independent = powers * (rows.variance / rows.information)[:, None]
    variance = np.maximum(
        _up_to_each_scale(within_variance, variances), _up_to_each_scale(within_variance, if_independent)
    )
    # A scale at which the feature happens to leave no errors has no more witnesses for that.
    at_least = np.maximum(variances, if_independent)
    uncertainty = _up_to_each_scale(within_uncertainty, concentrations * at_least**2)
    freedom = _up_to_each_scale(within_variance, at_least) ** 2 / uncertainty
    if not axis.repeats:
        variance = _with_dissent(variance, rows, terms)
    score = np.column_stack([each.sum(axis=1) for each in terms]).cumsum(axis=1)
    return Scales(score, variance, freedom.clip(1, MAX_FREEDOM), between_share)


def _up_to_each_scale(within_blocks: np.ndarray, by_scale: np.ndarray) -> np.ndarray:
    """Running totals, in the layout of `Scales`."""
    return np.column_stack([within_blocks, by_scale]).cumsum(axis=1)


def _variance_from_means(parent: Blocks, feature_variances: np.ndarray) -> np.ndarray:
    """Where a phase has a level of its own, chance in the feature's mean there goes into the score, times that level.

    It is large if the model expects far more of a few rows, since those then decide the mean.
    """
    variances_of_means = feature_variances * _ratio(parent.squared_variance, parent.variance**2)
    return (parent.error**2 * variances_of_means).sum(axis=1)


def _scatter(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The sum of squares of the blocks' scores, around their total if that were shared out by these sizes."""
    return np.square(scores - scores.sum(axis=1, keepdims=True) * _shares(sizes)).sum(axis=1)


def _shares(sizes: np.ndarray) -> np.ndarray:
    return _ratio(sizes, sizes.sum(axis=1, keepdims=True))


def _mergers(blocks: np.ndarray) -> list[_Mergers]:
    """The mergers of each scale, the finest first. `blocks` has the weights, amounts of the feature and errors."""
    mergers = []
    while blocks.shape[2] > 1:
        left = blocks[..., ::2]
        right = blocks[..., 1::2]
        blocks = left + right
        size = _ratio(left[0] * right[0], blocks[0])
        in_feature, in_error = np.sqrt(size) * (_ratio(left[1:], left[0]) - _ratio(right[1:], right[0]))
        mergers.append(_Mergers(in_feature, in_error, np.count_nonzero(size, axis=1)))
    return mergers


def _spread(rows: Rows, mergers: _Mergers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At one scale: the feature's power, the score's variance, and if it is slow, 1 / the mergers that it rests on."""
    left_over = mergers.in_error - (rows.score / rows.information)[:, None] * mergers.in_feature  # once it is fitted
    squares = mergers.in_feature**2
    power = squares.sum(axis=1)
    # The errors count where the feature varies, but no less than anywhere: a fit to a few blocks leaves none there.
    anywhere = power * rows.variance / rows.information * _ratio(np.square(left_over).sum(axis=1), mergers.n_pairs)
    variance = np.maximum((squares * left_over**2).sum(axis=1), anywhere)
    is_slow = power > MIN_SLOW_POWER * mergers.n_pairs * rows.shuffled_power
    return power, variance, is_slow * _ratio(np.square(squares).sum(axis=1), power**2)


def _with_dissent(variance: np.ndarray, rows: Rows, terms: list[np.ndarray]) -> np.ndarray:
    """The variance, raised towards the scatter of the stretches' scores where some of those point the other way.

    Two unrelated waves keep in step for a while, and then out of step, so their terms are not independent. A true
    effect may vary too, but it does not change its sign. The *dissent* is the squared scores of those stretches.
    """
    n_stretches = min(N_STRETCHES, terms[0].shape[1])
    fine_terms = [
        each.reshape(len(each), n_stretches, -1).sum(axis=2) for each in terms if each.shape[1] >= n_stretches
    ]
    scores = np.stack(fine_terms, axis=1).cumsum(axis=1) * np.sign(rows.score)[:, None, None]
    scores = np.pad(scores, [(0, 0), (0, len(terms) - len(fine_terms)), (0, 0)], "edge")
    dissent = 2 * np.square(np.minimum(scores, 0)).sum(axis=2)
    scatter = n_stretches * scores.var(axis=2)
    return np.maximum(variance, np.minimum(scatter, SCATTER_PER_DISSENT * dissent))


def _next_power_of_two(number: int) -> int:
    return 2 ** max((number - 1).bit_length(), 1)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top * (bottom > 0) / np.maximum(bottom, TINY)
