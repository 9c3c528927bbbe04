"""Least-squares policy iteration on indicator features. Matrices of them come as CSR lists (`starts`, `features`)."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t


def row_sums(const int64_t[::1] starts, const int32_t[::1] features, const double[::1] weights):
    """design @ weights."""
    cdef double[::1] sums = np.empty(len(starts) - 1)
    cdef Py_ssize_t row, i
    cdef double total
    with nogil:
        for row in range(sums.shape[0]):
            total = 0
            for i in range(starts[row], starts[row + 1]):
                total += weights[features[i]]
            sums[row] = total
    return np.asarray(sums)


def cross_products(
    const int64_t[::1] starts,
    const int32_t[::1] features,
    Py_ssize_t n_features,
    const int64_t[::1] left,
    const int64_t[::1] right,
    const double[::1] counts,
):
    """design[left].T @ diag(counts) @ design[right], for counts above 0. A `right` of -1 is a row of zeros.

    A run of equal `left` rows first sums its right rows, and so costs one outer product.
    """
    cdef double[:, ::1] result = np.zeros((n_features, n_features))
    cdef double[::1] sums = np.zeros(n_features)
    cdef double[::1] packed = np.empty(n_features)
    cdef int32_t[::1] touched = np.empty(n_features + 1, np.int32)
    cdef Py_ssize_t n = left.shape[0]
    cdef Py_ssize_t t, i, j, n_touched = 0
    cdef double* row
    with nogil:
        for t in range(n):
            if right[t] >= 0:
                for j in range(starts[right[t]], starts[right[t] + 1]):
                    touched[n_touched] = features[j]
                    n_touched += sums[features[j]] == 0
                    sums[features[j]] += counts[t]
            if t + 1 < n and left[t + 1] == left[t]:
                continue
            for j in range(n_touched):
                packed[j] = sums[touched[j]]
                sums[touched[j]] = 0
            for i in range(starts[left[t]], starts[left[t] + 1]):
                row = &result[features[i], 0]
                for j in range(n_touched):
                    row[touched[j]] += packed[j]
            n_touched = 0
    return np.asarray(result)


def descend_coordinates(
    const double[:, ::1] columns,
    double[::1] slack,
    const double[::1] penalty,
    double[::1] x,
    double tolerance,
    Py_ssize_t max_sweeps,
):
    """Move x towards the point where b - A @ x is a subgradient of penalty @ |x|, one weight at a time.

    That is the lasso if A is symmetric, and else the L1 fixed point of Kolter and Ng. `columns` is A.T, and `slack`
    is b - A @ x, which is kept up to date. Returns whether a sweep's steps were all below tolerance / sqrt(A[i, i]).
    """
    cdef Py_ssize_t _sweep, i, j, n = x.shape[0]
    cdef double pull, shrunk, step, largest = 0
    with nogil:
        for _sweep in range(max_sweeps):
            largest = 0
            for i in range(n):
                pull = slack[i] + columns[i, i] * x[i]
                shrunk = 0 if fabs(pull) <= penalty[i] else pull - penalty[i] if pull > 0 else pull + penalty[i]
                step = shrunk / columns[i, i] - x[i]
                if step != 0:
                    x[i] += step
                    for j in range(n):
                        slack[j] -= step * columns[i, j]
                    largest = max(largest, fabs(step) * sqrt(columns[i, i]))
            if largest <= tolerance:
                break
    return largest <= tolerance
