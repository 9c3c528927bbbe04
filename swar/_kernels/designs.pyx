"""Products with a design matrix in CSC form: column j has the rows rows[starts[j]:starts[j + 1]], in order.

Its `values` there are 1 if they are None. Each sum has one fixed order, whatever the processor.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t


def column_sums(const int64_t[::1] starts, const int32_t[::1] rows, const double[::1] values, const double[::1] weights):
    """weights @ design."""
    cdef double[::1] sums = np.zeros(len(starts) - 1)
    cdef Py_ssize_t column, begin
    cdef bint valued = values is not None
    with nogil:
        for column in range(sums.shape[0]):
            begin = starts[column]
            if begin < starts[column + 1]:
                sums[column] = sum_at(
                    &weights[0], 0, &rows[begin], &values[begin] if valued else NULL, starts[column + 1] - begin
                )
    return np.asarray(sums)


def row_sums(
    const int64_t[::1] starts,
    const int32_t[::1] rows,
    const double[::1] values,
    Py_ssize_t n_rows,
    const double[::1] weights,
):
    """design @ weights."""
    cdef double[::1] sums = np.zeros(n_rows)
    cdef Py_ssize_t column, i
    cdef double weight
    cdef bint valued = values is not None
    with nogil:
        for column in range(starts.shape[0] - 1):
            weight = weights[column]
            if weight != 0:
                for i in range(starts[column], starts[column + 1]):
                    sums[rows[i]] += weight * values[i] if valued else weight
    return np.asarray(sums)


def cross_products(
    const int64_t[::1] starts, const int32_t[::1] rows, const double[::1] values, const double[::1] weights
):
    """design.T @ diag(weights) @ design.

    Each column meets the earlier ones, which every row lists as they pass. So it adds into one row of the result.
    """
    cdef Py_ssize_t n_columns = len(starts) - 1
    cdef bint valued = values is not None
    cdef double[:, ::1] lower = np.zeros((n_columns, n_columns))
    cdef int64_t[::1] list_start = np.zeros(len(weights) + 1, np.int64)
    cdef int32_t[::1] list_length = np.zeros(len(weights), np.int32)
    cdef int32_t[::1] listed_columns = np.empty(len(rows) + 1, np.int32)
    cdef double[::1] listed_values = np.empty(len(rows) + 1 if valued else 1)
    cdef Py_ssize_t column, i, j, row, begin, end
    cdef double weight
    cdef double* products
    with nogil:
        for i in range(rows.shape[0]):
            list_start[rows[i] + 1] += 1
        for row in range(weights.shape[0]):
            list_start[row + 1] += list_start[row]
        for column in range(n_columns):
            products = &lower[column, 0]
            for i in range(starts[column], starts[column + 1]):
                row = rows[i]
                begin = list_start[row]
                end = begin + list_length[row]
                list_length[row] += 1
                listed_columns[end] = column
                if valued:
                    listed_values[end] = values[i]
                    weight = weights[row] * values[i]
                    for j in range(begin, end + 1):
                        products[listed_columns[j]] += weight * listed_values[j]
                else:
                    weight = weights[row]
                    for j in range(begin, end + 1):
                        products[listed_columns[j]] += weight
    return np.asarray(lower) + np.tril(lower, -1).T
