"""Scores every cut of every ladder at once, from histograms, as gradient-boosted trees do.

A *ladder* puts each row at a level. Level 0 is for rows to which it does not apply. A *cut* c from 2 up gives two
conditions: the level is c or more, and the level is from 1 to c - 1. Ladder j has the bins from offsets[j] up to
offsets[j + 1], one for each level.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, log1p
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct GainSettings:
    double inverse_total, prior_variance, sign
    bint is_normal


def histograms(
    const int64_t[::1] row_starts,
    const int32_t[::1] row_bins,
    const int64_t[::1] offsets,
    const int64_t[::1] usual_bins,
    const int64_t[::1] rows,
    const double[::1] gradients,
    const double[::1] variances,
):
    """bins x 2: the sums of these rows' gradients and variances.

    Rows list their bins in CSR form. They leave out each ladder's usual bin, which gets what the others leave.
    """
    cdef double[:, ::1] table = np.zeros((offsets[offsets.shape[0] - 1], 2))
    cdef double* sums = &table[0, 0] if table.shape[0] else NULL
    cdef const int32_t* bins = &row_bins[0] if row_bins.shape[0] else NULL
    cdef double* pair
    cdef double gradient, variance, total_gradient = 0, total_variance = 0
    cdef Py_ssize_t i, at, row, ladder
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            gradient = gradients[row]
            variance = variances[row]
            total_gradient += gradient
            total_variance += variance
            for at in range(row_starts[row], row_starts[row + 1]):
                pair = sums + 2 * bins[at]
                pair[0] += gradient
                pair[1] += variance
        for ladder in range(usual_bins.shape[0]):
            gradient = total_gradient
            variance = total_variance
            for at in range(offsets[ladder], offsets[ladder + 1]):
                gradient -= table[at, 0]
                variance -= table[at, 1]
            table[usual_bins[ladder], 0] = gradient
            table[usual_bins[ladder], 1] = variance
    return np.asarray(table)


def best_cuts(
    const double[:, ::1] table,
    const int64_t[::1] offsets,
    const uint8_t[:, ::1] has_sides,
    const double[::1] costs,
    double total_variance,
    double prior_variance,
    double sign,
    bint is_normal,
):
    """Per ladder: the most nats that a condition gains beyond the ladder's cost, and its cut, negated for "below".

    The gradients add up to 0 over all rows. `has_sides` is ladders x (below, from the cut up). Only conditions whose
    weight would have that `sign` count, unless it is 0. Unless errors are normal, the gain is Bennett's bound.
    """
    cdef Py_ssize_t ladder, at, n_ladders = offsets.shape[0] - 1
    cdef double[::1] margins = np.empty(n_ladders)
    cdef int64_t[::1] cuts = np.zeros(n_ladders, np.int64)
    cdef GainSettings settings = GainSettings(1 / total_variance, prior_variance, sign, is_normal)
    cdef double all_gradient, all_variance, gradient, variance, gain, best
    with nogil:
        for ladder in range(n_ladders):
            all_gradient = all_variance = gradient = variance = 0
            best = -1
            for at in range(offsets[ladder] + 1, offsets[ladder + 1]):
                all_gradient += table[at, 0]
                all_variance += table[at, 1]
            for at in range(offsets[ladder] + 2, offsets[ladder + 1] if costs[ladder] < INFINITY else 0):
                gradient += table[at - 1, 0]
                variance += table[at - 1, 1]
                if has_sides[ladder, 0] and (gain := gain_if_above(best, gradient, variance, settings)) > best:
                    best = gain
                    cuts[ladder] = offsets[ladder] - at
                if not has_sides[ladder, 1]:
                    continue
                if (gain := gain_if_above(best, all_gradient - gradient, all_variance - variance, settings)) > best:
                    best = gain
                    cuts[ladder] = at - offsets[ladder]
            margins[ladder] = best - costs[ladder] if cuts[ladder] else -INFINITY
    return np.asarray(margins), np.asarray(cuts)


cdef inline double gain_if_above(double best, double gradient, double variance, GainSettings settings) noexcept nogil:
    """The gain, or -1 if it cannot beat `best`. The normal estimate, a bound, rules most out without a division."""
    cdef double spread = max(variance * (1 - variance * settings.inverse_total), 0) + settings.prior_variance
    cdef double pull = fabs(gradient)
    if pull * pull <= 2 * spread * best or settings.sign * gradient > 0:
        return -1
    return pull * pull / (2 * spread) if settings.is_normal else (spread + pull) * log1p(pull / spread) - pull
