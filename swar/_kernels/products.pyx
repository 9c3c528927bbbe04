"""Scores the extensions of a parent whose rows each have weights of their own, as a product with a scalar has.

The parent's `rows` ascend, and weights[i] belongs to rows[i]. A row sees back to its depth. Both tables are
lags x atoms x columns, for the lags from `nearest` to `furthest` and for the atoms that are asked for.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from swar._kernels.shard cimport Shard
from swar._kernels.simd cimport active, lowest_bit


cdef extern from "products.h" nogil:
    enum:
        TILE_ROWS

    ctypedef struct ProductLoops:
        void (*add_powers)(double*, const double**, const double*, Py_ssize_t, int) noexcept nogil
        void (*add_at)(double*, const int64_t*, Py_ssize_t, const double*, Py_ssize_t) noexcept nogil

    const ProductLoops* product_loops(const char* path)


def power_sums(
    const double[:, ::1] values,
    const uint16_t[::1] depth,
    const int32_t[::1] rows,
    const double[:, ::1] weights,
    const int32_t[::1] powers,
    Py_ssize_t nearest,
    Py_ssize_t furthest,
):
    """The sums of the weights times a power of each scalar. Each column has one of the `powers`, from 1 to 4.

    `values` is steps x scalars, and begins with the context before row 0.
    """
    cdef Py_ssize_t n_scalars = values.shape[1], n_context = values.shape[0] - depth.shape[0]
    cdef Py_ssize_t size = (furthest - nearest + 1) * n_scalars  # of a row's window, which is one slice of `values`
    table = np.zeros((len(powers), size))
    cdef double[:, ::1] sums = table
    cdef double[:, ::1] cut_windows = np.empty((TILE_ROWS, size))
    cdef const double* windows[TILE_ROWS]
    cdef double of_tile[TILE_ROWS]
    cdef const ProductLoops* loops = product_loops(active().name)
    cdef Py_ssize_t tile, first, i, row, column, n_rows = rows.shape[0]
    with nogil:
        for tile in range((n_rows + TILE_ROWS - 1) // TILE_ROWS):
            first = tile * TILE_ROWS
            for i in range(TILE_ROWS):
                row = rows[min(first + i, n_rows - 1)]
                windows[i] = &values[n_context + row - furthest, 0]
                if depth[row] < furthest:
                    memcpy(&cut_windows[i, 0], windows[i], 8 * size)
                    memset(&cut_windows[i, 0], 0, 8 * min((furthest - depth[row]) * n_scalars, size))
                    windows[i] = &cut_windows[i, 0]
            for column in range(powers.shape[0]):
                for i in range(TILE_ROWS):
                    of_tile[i] = weights[first + i, column] if first + i < n_rows else 0
                loops.add_powers(&sums[column, 0], windows, of_tile, size, powers[column])
    return table.T.reshape(-1, n_scalars, len(powers))[::-1]


def event_sums(
    Shard shard,
    atoms,
    const int32_t[::1] rows,
    const double[:, ::1] weights,
    Py_ssize_t nearest,
    Py_ssize_t furthest,
):
    """The sums of the weights where each of the distinct `atoms` occurred.

    It goes by events and not by rows: the weights of a run of rows are one slice, which serves many lags at once.
    """
    cdef Py_ssize_t width = weights.shape[1], n_rows = rows.shape[0]
    table = np.zeros((len(atoms), furthest - nearest + 1, width))
    starts = np.full(shard.n_atoms, -1, np.int64)
    starts[np.asarray(shard.place)[atoms]] = np.arange(len(atoms)) * table[0].size
    cdef double[:, :, ::1] sums = table
    cdef const int64_t[::1] start_of_place = starts
    cdef int64_t[::1] hits = np.empty(shard.n_atoms + 1, np.int64)
    cdef const ProductLoops* loops = product_loops(active().name)
    cdef Py_ssize_t step, lag, n_hits, begin, end, first = 0
    with nogil:
        for step in range(-furthest, shard.n_rows - nearest):
            while first < n_rows and rows[first] < step + nearest:
                first += 1
            n_hits = -1
            end = first
            while end < n_rows and rows[end] <= step + furthest:
                begin = end
                lag = rows[begin] - step
                while end < n_rows and rows[end] - step == lag + end - begin <= min(shard.depth[rows[end]], furthest):
                    end += 1
                if end == begin:  # that row's episode began after the step
                    end += 1
                    continue
                if n_hits < 0:
                    n_hits = list_events(shard, shard.horizon + step, &start_of_place[0], &hits[0])
                loops.add_at(&sums[0, lag - nearest, 0], &hits[0], n_hits, &weights[begin, 0], (end - begin) * width)
    return table.transpose(1, 0, 2)


cdef inline Py_ssize_t list_events(Shard shard, Py_ssize_t step, const int64_t* of_place, int64_t* hits) noexcept nogil:
    """Lists of_place[place] for the step's atoms, unless that is negative. Steps count from the context's start."""
    cdef Py_ssize_t word, event, n_hits = 0
    cdef uint64_t bits
    for word in range((shard.n_dense + 63) // 64):
        memcpy(&bits, &shard.bit_rows[step * shard.row_bytes + 8 * word], 8)
        if shard.n_dense - 64 * word < 64:  # the rest belongs to the next steps
            bits &= (<uint64_t>1 << (shard.n_dense - 64 * word)) - 1
        while bits:
            hits[n_hits] = of_place[64 * word + lowest_bit(bits)]
            n_hits += hits[n_hits] >= 0
            bits &= bits - 1
    for event in range(shard.rare_row_starts[step], shard.rare_row_starts[step + 1]):
        hits[n_hits] = of_place[shard.n_dense + shard.rare_by_row[event]]
        n_hits += hits[n_hits] >= 0
    return n_hits
