"""Merges equal rows of a sparse indicator matrix: rows with the same active features share a prediction."""

import numpy as np

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

cdef enum:
    FEW_CODES = 16  # up to this many, a vectorised pass for each is faster than one pass through a table
    STRETCH = 240  # codes that are counted at once, so that a count fits in a byte

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t


def merge_rows(const int64_t[::1] starts, const int32_t[::1] rows, const int32_t[::1] labels, Py_ssize_t n_labels):
    """Group the rows of a CSC matrix that agree in every column and in their label; label -1 leaves a row out.

    Returns each row's group, each group's first row, and the CSC matrix of the groups. Groups are numbered by first
    row. Rows that are left out must be empty.
    """
    cdef Py_ssize_t n_rows = len(labels)
    cdef Py_ssize_t n_columns = len(starts) - 1
    cdef Py_ssize_t capacity = n_labels + len(rows)
    cdef int32_t[::1] group = np.array(labels)
    cdef int32_t[::1] first_row = np.empty(n_rows, np.int32)
    cdef int32_t[::1] split_by = np.zeros(capacity, np.int32)
    cdef int32_t[::1] child = np.empty(capacity, np.int32)
    cdef int64_t[::1] merged_starts = np.zeros(n_columns + 1, np.int64)
    cdef int32_t[::1] merged_rows = np.empty(len(rows) + 1, np.int32)
    cdef Py_ssize_t n_nodes = n_labels
    cdef Py_ssize_t column, i, row, node, n_groups = 0, n_merged = 0
    with nogil:
        # Partition refinement: each column moves its rows from their node to a new child of it.
        for column in range(n_columns):
            for i in range(starts[column], starts[column + 1]):
                node = group[rows[i]]
                if split_by[node] != column + 1:
                    split_by[node] = column + 1
                    child[node] = n_nodes
                    n_nodes += 1
                group[rows[i]] = child[node]
        for row in range(n_rows):
            node = group[row]
            if node < 0:
                continue
            if split_by[node] != -1:
                split_by[node] = -1
                child[node] = n_groups
                first_row[n_groups] = row
                n_groups += 1
            group[row] = child[node]
        for column in range(n_columns):
            for i in range(starts[column], starts[column + 1]):
                merged_rows[n_merged] = group[rows[i]]
                n_merged += first_row[group[rows[i]]] == rows[i]
            merged_starts[column + 1] = n_merged
    return (
        np.asarray(group),
        np.array(first_row[:n_groups]),
        np.asarray(merged_starts),
        np.array(merged_rows[:n_merged]),
    )


def count_codes(const code_t[::1] codes, Py_ssize_t n_codes):
    """np.bincount(codes[codes >= 0], minlength=n_codes), for codes of -1 and up, without widening them."""
    if code_t is int8_t:
        if n_codes <= FEW_CODES:
            return count_few_codes(codes, n_codes)
    cdef int64_t[:, ::1] counts = np.zeros((n_codes + 1, 4), np.int64)  # four, so that a repeat need not wait
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            counts[codes[i] + 1, i & 3] += 1
    return np.asarray(counts)[1:].sum(axis=1)


cdef count_few_codes(const int8_t[::1] codes, Py_ssize_t n_codes):
    """A pass for each code over a short stretch, which the compiler turns into vector compares."""
    cdef int64_t[::1] counts = np.zeros(n_codes, np.int64)
    cdef Py_ssize_t stretch, first, length, i
    cdef const int8_t* some
    cdef int8_t code
    cdef uint8_t found
    with nogil:
        for stretch in range((codes.shape[0] + STRETCH - 1) // STRETCH):
            first = stretch * STRETCH
            length = min(codes.shape[0] - first, <Py_ssize_t>STRETCH)
            some = &codes[first]
            for code in range(n_codes):
                found = 0
                for i in range(length):
                    found += some[i] == code
                counts[code] += found
    return np.asarray(counts)


def look_up(const int32_t[::1] table, const code_t[::1] codes):
    """table[codes + 1], for codes of -1 and up, without widening them."""
    cdef int32_t[::1] found = np.empty(codes.shape[0], np.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            found[i] = table[codes[i] + 1]
    return np.asarray(found)
