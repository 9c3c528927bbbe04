"""Estimates every window of every event from the sums at single lags."""

import numpy as np

from libc.math cimport expm1
from libc.stdint cimport int64_t


def best_windows(const double[:, :, :] sums, const int64_t[::1] widths, bint with_variances):
    """Per event: the best score of any window and term, that window's width, and its nearest lag, which is not 0.

    `sums` is lags x events x statistics, which are each term's gradient; and then, `with_variances`, its variance and
    its share of the parent's variance. A window's statistics are those of its lags, added up. Its score is
    gradient² / (variance + 1) * share / expm1(share), or without variances, gradient² / width.
    """
    cdef Py_ssize_t n_lags = sums.shape[0], n_events = sums.shape[1], n_statistics = sums.shape[2]
    cdef Py_ssize_t n_terms = n_statistics // 3 if with_variances else n_statistics
    cdef double[:, ::1] running = np.empty((n_lags, n_statistics))
    cdef double[::1] scores = np.zeros(n_events)
    cdef int64_t[:, ::1] windows = np.zeros((2, n_events), np.int64)
    cdef Py_ssize_t event, lag, nth, nearest, term, width
    cdef const double* before
    cdef const double* through
    cdef double square, scale, share, score, best
    with nogil:
        for event in range(n_events):
            for lag in range(n_lags):
                for term in range(n_statistics):
                    running[lag, term] = sums[lag, event, term] + (running[lag - 1, term] if lag else 0)
            best = 0
            for nth in range(widths.shape[0]):
                width = widths[nth]
                for nearest in range(1, n_lags - width + 1):
                    before = &running[nearest - 1, 0]
                    through = &running[nearest + width - 1, 0]
                    for term in range(n_terms):
                        square = (through[term] - before[term]) * (through[term] - before[term])
                        scale = through[n_terms + term] - before[n_terms + term] + 1 if with_variances else width
                        if square <= best * scale:  # the factor for the share is at most 1
                            continue
                        score = square / scale
                        if with_variances:
                            share = through[2 * n_terms + term] - before[2 * n_terms + term]
                            score *= share / expm1(min(max(share, 1e-9), 50))
                        if score > best:
                            best = score
                            windows[0, event] = width
                            windows[1, event] = nearest
            scores[event] = best
    return np.asarray(scores), np.asarray(windows[0]), np.asarray(windows[1])
