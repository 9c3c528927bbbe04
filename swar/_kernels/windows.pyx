"""Estimates events at every lag and in every window, from the sums at single lags.

`sums` is lags x events x statistics, which are each term's gradient; and then, `with_variances`, its variance and its
share of the parent's variance. Scores of at most `bar` are given as 0, and most of those are never worked out.
"""

import numpy as np

from libc.math cimport expm1
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

cdef enum:
    BLOCK = 32  # events that are screened side by side, in a loop that the compiler vectorises


cdef inline double window_score(double square, double variance, double share, double to_beat) noexcept nogil:
    """A window shows whether an event occurred, not how often, and so loses some of a frequent one's signal."""
    if square <= to_beat * (variance + 1) * least_loss(share):
        return 0
    return square / (variance + 1) * (share / expm1(min(max(share, 1e-9), 50)))


cdef inline double least_loss(double share) noexcept nogil:
    """At most expm1(share) / share."""
    return 1 + share * (0.5 + share * (1 / 6.0))


def split_sums(const double[:, :] table, const int32_t[:] slots, Py_ssize_t n_slots, bint with_variances):
    """slots x statistics, from a table of the parent alone and then of the parent with each of the `slots`.

    The table holds each term's gradient and then, `with_variances`, its variance. The gradients are then those of
    splitting the parent. Slots from `n_slots` on are left out.
    """
    cdef Py_ssize_t row, term, n_terms = table.shape[1] // 2 if with_variances else table.shape[1]
    result = np.zeros((n_slots, 3 * n_terms if with_variances else n_terms))
    cdef double[:, ::1] sums = result
    cdef double share
    with nogil:
        for row in range(slots.shape[0]):
            if slots[row] >= n_slots:
                continue
            for term in range(n_terms):
                sums[slots[row], term] = table[row + 1, term]
                if with_variances:
                    share = table[row + 1, n_terms + term] / (table[0, n_terms + term] + 1e-300)
                    sums[slots[row], term] -= share * table[0, term]
                    sums[slots[row], n_terms + term] = table[row + 1, n_terms + term]
                    sums[slots[row], 2 * n_terms + term] = share
    return result


def best_lags(const double[:, :, :] sums, const int64_t[::1] n_parts, bint with_variances, double bar):
    """Per event: the best score of any lag and term, and that lag.

    A lag of several `n_parts` is scored as a window. For one part, the score is
    gradient² / (variance + 1) / (1 - share), or without variances, gradient².
    """
    cdef Py_ssize_t n_events = sums.shape[1], n_terms = sums.shape[2] // 3 if with_variances else sums.shape[2]
    scores, lags = np.zeros(n_events), np.zeros(n_events, np.int64)
    cdef double[::1] best_scores = scores
    cdef int64_t[::1] best_places = lags
    cdef Py_ssize_t event, lag, term
    cdef double square, variance, share, divisor, score, best
    with nogil:
        for lag in range(sums.shape[0]):
            for event in range(n_events):
                best = max(best_scores[event], bar)
                for term in range(n_terms):
                    square = sums[lag, event, term] * sums[lag, event, term]
                    if with_variances:
                        variance = sums[lag, event, n_terms + term]
                        share = sums[lag, event, 2 * n_terms + term]
                    if with_variances and n_parts[lag] > 1:
                        score = window_score(square, variance, share, best)
                    else:
                        divisor = (variance + 1) * max(1 - share, 1e-3) if with_variances else n_parts[lag]
                        score = square / divisor if square > best * divisor else 0
                    if score > best:
                        best = best_scores[event] = score
                        best_places[event] = lag
    return scores, lags


def best_windows(
    const double[:, :, :] sums, const int64_t[::1] widths, bint with_variances, double bar, Py_ssize_t n_wanted
):
    """Per event: the best score of any window and term, that window's width, and its nearest lag, which is not 0.

    A window's statistics are those of its lags, added up. Its score is gradient² / (variance + 1) * share /
    expm1(share), or without variances, gradient² / width. All but the `n_wanted` best scores may be given as 0.
    """
    cdef Py_ssize_t n_lags = sums.shape[0], n_events = sums.shape[1]
    cdef Py_ssize_t n_terms = sums.shape[2] // 3 if with_variances else sums.shape[2]
    scores, windows = np.zeros(n_events), np.zeros((2, n_events), np.int64)
    cdef double[::1] best_scores = scores
    cdef int64_t[:, ::1] best_places = windows
    cdef double[::1] leaders = np.full(n_wanted, bar)  # the best scores so far, ascending
    cdef double[:, :, ::1] running = np.zeros((n_lags, 3, BLOCK))  # each statistic's total from lag 1 on
    cdef double excess[BLOCK]
    cdef Py_ssize_t block, first, size, lane, event, nth, nearest, last, term
    cdef double square, variance, share, score, best
    with nogil:
        for block in range((n_events + BLOCK - 1) // BLOCK):
            first = block * BLOCK
            size = min(<Py_ssize_t>BLOCK, n_events - first)
            for term in range(n_terms):
                add_up_lags(sums, first, size, term, with_variances, running)
                most_excess(running, widths, with_variances, leaders[0], excess)
                for lane in range(size):
                    if excess[lane] <= 0:
                        continue
                    event = first + lane
                    best = max(best_scores[event], leaders[0])
                    for nth in range(widths.shape[0]):
                        for nearest in range(1, n_lags - widths[nth] + 1):
                            last = nearest + widths[nth] - 1
                            square = running[last, 0, lane] - running[nearest - 1, 0, lane]
                            square *= square
                            variance = running[last, 1, lane] - running[nearest - 1, 1, lane]
                            share = running[last, 2, lane] - running[nearest - 1, 2, lane]
                            score = window_score(square, variance, share, best) if with_variances else square / variance
                            if score > best:
                                best = best_scores[event] = score
                                best_places[0, event] = widths[nth]
                                best_places[1, event] = nearest
            for event in range(first, first + size):
                join_leaders(leaders, best_scores[event])
    return scores, windows[0], windows[1]


cdef inline void add_up_lags(
    const double[:, :, :] sums, Py_ssize_t first, Py_ssize_t size, Py_ssize_t term, bint with_variances,
    double[:, :, ::1] running,
) noexcept nogil:
    """Without variances, each lag has one of 1, and no share."""
    cdef Py_ssize_t lag, lane, n_terms = sums.shape[2] // 3
    for lag in range(1, sums.shape[0]):
        for lane in range(size):
            running[lag, 0, lane] = running[lag - 1, 0, lane] + sums[lag, first + lane, term]
            if with_variances:
                running[lag, 1, lane] = running[lag - 1, 1, lane] + sums[lag, first + lane, n_terms + term]
                running[lag, 2, lane] = running[lag - 1, 2, lane] + sums[lag, first + lane, 2 * n_terms + term]
            else:
                running[lag, 1, lane] = lag


cdef inline void most_excess(
    const double[:, :, ::1] running, const int64_t[::1] widths, double prior, double bar, double* result
) noexcept nogil:
    """Positive for each event of the block that may have a window above the bar. `prior` is added to variances."""
    cdef double excess[BLOCK]
    cdef const double* before
    cdef const double* through
    cdef Py_ssize_t nth, nearest, lane
    cdef double gradient, variance, share
    memset(excess, 0, sizeof(excess))
    for nth in range(widths.shape[0]):
        for nearest in range(1, running.shape[0] - widths[nth] + 1):
            before = &running[nearest - 1, 0, 0]
            through = &running[nearest + widths[nth] - 1, 0, 0]
            for lane in range(BLOCK):
                gradient = through[lane] - before[lane]
                variance = through[BLOCK + lane] - before[BLOCK + lane] + prior
                share = through[2 * BLOCK + lane] - before[2 * BLOCK + lane]
                excess[lane] = max(excess[lane], gradient * gradient - bar * variance * least_loss(share))
    memcpy(result, excess, sizeof(excess))


cdef inline void join_leaders(double[::1] leaders, double score) noexcept nogil:
    """Puts a score among the ascending best ones, in place of the lowest, if it is higher."""
    cdef Py_ssize_t place = 0
    while place < leaders.shape[0] and leaders[place] < score:
        if place:
            leaders[place - 1] = leaders[place]
        leaders[place] = score
        place += 1


def tail_sums(const double[:, :, :] sums):
    """The events are a channel's bins. The result's are the bins below each cut, and then those from each cut up."""
    cdef Py_ssize_t n_cuts = sums.shape[1] - 1, lag, cut, statistic
    result = np.empty((sums.shape[0], 2 * n_cuts, sums.shape[2]))
    cdef double[:, :, ::1] tails = result
    cdef double total
    with nogil:
        for lag in range(sums.shape[0]):
            for statistic in range(sums.shape[2]):
                total = 0
                for cut in range(n_cuts):
                    total += sums[lag, cut, statistic]
                    tails[lag, cut, statistic] = total
                total += sums[lag, n_cuts, statistic]
                for cut in range(n_cuts):
                    tails[lag, n_cuts + cut, statistic] = total - tails[lag, cut, statistic]
    return result
