"""Products with a design matrix in CSC form: column j has the rows rows[starts[j]:starts[j + 1]], in order.

Its `values` there are 1 if they are None. Each sum has one fixed order, whatever the processor.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

cdef enum:
    BLOCK_ROWS = 1_024  # their lists stay in the nearest cache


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
    """design.T @ diag(weights) @ design. A block of rows at a time is turned into a list of columns for each row."""
    cdef Py_ssize_t n_columns = len(starts) - 1
    cdef bint valued = values is not None
    cdef double[:, ::1] lower = np.zeros((n_columns, n_columns))
    cdef int64_t[::1] begins = np.array(starts[:n_columns])  # of each column's entries in the present block of rows
    cdef int64_t[::1] ends = np.empty(n_columns, np.int64)
    cdef Py_ssize_t capacity = min(len(rows), BLOCK_ROWS * n_columns) + 1
    cdef int32_t[::1] listed_columns = np.empty(capacity, np.int32)
    cdef double[::1] listed_values = np.empty(capacity if valued else 1)
    cdef int32_t list_start[BLOCK_ROWS + 1]
    cdef int32_t list_end[BLOCK_ROWS]
    cdef Py_ssize_t block, first, column, i, row
    with nogil:
        for block in range((weights.shape[0] + BLOCK_ROWS - 1) // BLOCK_ROWS):
            first = block * BLOCK_ROWS
            memset(list_start, 0, sizeof(list_start))
            for column in range(n_columns):
                i = begins[column]
                while i < starts[column + 1] and rows[i] < first + BLOCK_ROWS:
                    list_start[rows[i] - first + 1] += 1
                    i += 1
                ends[column] = i
            for row in range(BLOCK_ROWS):
                list_end[row] = list_start[row]
                list_start[row + 1] += list_start[row]
            for column in range(n_columns):
                for i in range(begins[column], ends[column]):
                    row = rows[i] - first
                    listed_columns[list_end[row]] = column
                    if valued:
                        listed_values[list_end[row]] = values[i]
                    list_end[row] += 1
                begins[column] = ends[column]
            for row in range(min(<Py_ssize_t>BLOCK_ROWS, weights.shape[0] - first)):
                add_products(
                    &lower[0, 0],
                    n_columns,
                    weights[first + row],
                    &listed_columns[list_start[row]],
                    &listed_values[list_start[row]] if valued else NULL,
                    list_end[row] - list_start[row],
                )
    return np.asarray(lower) + np.tril(lower, -1).T


cdef inline void add_products(
    double* lower, Py_ssize_t n_columns, double weight, const int32_t* columns, const double* values, Py_ssize_t n
) noexcept nogil:
    """Adds the products of one row's entries to the lower triangle."""
    cdef Py_ssize_t i, j
    cdef double* products
    cdef double factor
    for i in range(n):
        products = lower + columns[i] * n_columns
        if values:
            factor = weight * values[i]
            for j in range(i + 1):
                products[columns[j]] += factor * values[j]
        else:
            for j in range(i + 1):
                products[columns[j]] += weight
