"""Scores every cut of every ladder at once, from histograms, as gradient-boosted trees do.

A *ladder* puts each row at a level. Level 0 is for rows to which it does not apply. A *cut* c from 2 up gives two
conditions: the level is c or more, and the level is from 1 to c - 1. Ladder j has the bins from offsets[j] up to
offsets[j + 1], one for each level.
"""

import numpy as np

from libc.math cimport fabs, log1p
from libc.stdint cimport int32_t, int64_t, uint8_t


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

    Rows list their bins in CSR form, but for each ladder's usual one, which gets what the others leave.
    """
    cdef double[:, ::1] table = np.zeros((offsets[offsets.shape[0] - 1], 2))
    cdef double* sums = &table[0, 0] if table.shape[0] else NULL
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
                sums[2 * row_bins[at]] += gradient
                sums[2 * row_bins[at] + 1] += variance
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
    """Per ladder: the most nats that a condition gains beyond the ladder's cost, and its cut; negative if below.

    The gradients add up to 0 over all rows. `has_sides` is ladders x (below, from the cut up). Only conditions whose
    weight would have that `sign` count, unless it is 0. Unless errors are normal, the gain is Bennett's bound.
    """
    cdef Py_ssize_t ladder, at, side, n_ladders = offsets.shape[0] - 1
    cdef double[::1] margins = np.full(n_ladders, -np.inf)
    cdef int64_t[::1] cuts = np.zeros(n_ladders, np.int64)
    cdef double[2] gradient, variance
    cdef double spread, pull, gain
    with nogil:
        for ladder in range(n_ladders):
            gradient[0] = gradient[1] = variance[0] = variance[1] = 0
            for at in range(offsets[ladder] + 1, offsets[ladder + 1]):
                gradient[1] += table[at, 0]
                variance[1] += table[at, 1]
            for at in range(offsets[ladder] + 2, offsets[ladder + 1]):
                gradient[0] += table[at - 1, 0]
                variance[0] += table[at - 1, 1]
                gradient[1] -= table[at - 1, 0]
                variance[1] -= table[at - 1, 1]
                for side in range(2):
                    if not has_sides[ladder, side] or sign * gradient[side] > 0:
                        continue
                    spread = max(variance[side] * (1 - variance[side] / total_variance), 0) + prior_variance
                    pull = fabs(gradient[side])
                    gain = pull * pull / (2 * spread)
                    if not is_normal and gain - costs[ladder] > margins[ladder]:  # the bound is lower, and dearer
                        gain = (spread + pull) * log1p(pull / spread) - pull
                    if gain - costs[ladder] > margins[ladder]:
                        margins[ladder] = gain - costs[ladder]
                        cuts[ladder] = (at - offsets[ladder]) * (2 * side - 1)
    return np.asarray(margins), np.asarray(cuts)
