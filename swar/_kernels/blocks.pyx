"""Adds up rows by the block of time, or of episodes, that they lie in."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

cdef enum:
    WIDTH = 5  # of a vector. It is fixed, so that a vector is added without a loop


def block_sums(
    const int32_t[::1] runs,
    const double[::1] values,
    const double[::1] lengths,
    const int32_t[::1] cell_of_run,
    const double[:, ::1] vectors,
    const double[::1] positions,
    const double[::1] extents,
    Py_ssize_t n_blocks,
):
    """Per block, the sum over the listed runs of value x length x the vector of the run's cell. Cell -1 adds 0.

    `values` are those of the listed runs, and `lengths` those of all. Without either, they are 1.
    Without `cell_of_run`, each listed run has a vector of its own.
    Block b reaches from position b up to b + 1, and past the last block they begin again.
    A run lies at its position or, with `extents`, is spread evenly from there over that many blocks.
    A vector has five numbers. A sixth sum has the first of them again, with the value squared.
    """
    cdef double[:, ::1] sums = np.zeros((n_blocks, WIDTH + 1))
    # What the blocks that a run covers wholly get, as differences from each block to the next.
    cdef double[:, ::1] changes = None if extents is None else np.zeros((n_blocks, WIDTH + 1))
    cdef bint has_values = values is not None
    cdef bint has_lengths = lengths is not None
    cdef bint has_cells = cell_of_run is not None
    cdef bint is_spread = extents is not None
    cdef Py_ssize_t i, run, cell, first, last, n_between, n_turns, start
    cdef int64_t whole
    cdef double value, scale, into, reach, density
    cdef const double* vector
    # Runs mostly lie in the block of the one before, whose sums can then stay in registers.
    cdef Py_ssize_t open_block = 0
    cdef double[WIDTH + 1] pending = [0, 0, 0, 0, 0, 0]
    with nogil:
        for i in range(runs.shape[0]):
            run = runs[i]
            cell = cell_of_run[run] if has_cells else i
            if cell < 0:
                continue
            vector = &vectors[cell, 0]
            value = values[i] if has_values else 1
            scale = value * lengths[run] if has_lengths else value
            whole = <int64_t>positions[run]
            whole -= whole > positions[run]  # a cast rounds a negative number up
            first = whole if 0 <= whole < n_blocks else (whole % n_blocks + n_blocks) % n_blocks
            into = positions[run] - whole
            if not is_spread or into + extents[run] <= 1:
                if first != open_block:
                    flush(&sums[open_block, 0], pending)
                    open_block = first
                add(pending, vector, scale, value)
                continue
            reach = into + extents[run]
            density = scale / (reach - into)
            n_between = <int64_t>reach - 1
            last = (first + n_between + 1) % n_blocks
            add(&sums[first, 0], vector, density * (1 - into), value)
            add(&sums[last, 0], vector, density * (reach - n_between - 1), value)
            if not n_between:
                continue
            start = (first + 1) % n_blocks
            n_turns = (start + n_between) // n_blocks
            add(&changes[0, 0], vector, density * n_turns, value)
            add(&changes[start, 0], vector, density, value)
            add(&changes[last, 0], vector, -density, value)
        flush(&sums[open_block, 0], pending)
    if not is_spread:
        return np.asarray(sums)
    return np.asarray(sums) + np.cumsum(changes, axis=0)


cdef inline void add(double* total, const double* vector, double scale, double value) noexcept nogil:
    cdef double scaled[WIDTH]  # read before any is written, or the compiler must fear that the two overlap
    cdef Py_ssize_t k
    for k in range(WIDTH):
        scaled[k] = scale * vector[k]
    for k in range(WIDTH):
        total[k] += scaled[k]
    total[WIDTH] += value * scaled[0]


cdef inline void flush(double* total, double* pending) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(WIDTH + 1):
        total[k] += pending[k]
        pending[k] = 0
