"""Cuts the columns of a sparse matrix into bins, and scores each column against residuals from its histogram."""

import numpy as np

from libc.math cimport INFINITY, fabs, isnan, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    MAX_BINS = 256
    MAX_CELLS = 256
    LINEAR = 0
    STEP = 1
    INTERACTION = 2


def bin_columns(
    const int64_t[::1] starts,
    const double[::1] values,
    const double[::1] ordered,
    const int64_t[::1] bin_rows,
    Py_ssize_t n_rows,
):
    """Bin the stored values of a CSC matrix. None is zero, and `ordered` has each column's sorted, with NaN last.

    A column's first bin is for NaN, if it has any. The others rise, and the zeros have one to themselves. A bin is
    closed once it has the column's `bin_rows`, or before a value that has as many. No column may need over 256.

    Returns each value's bin; each column's number of bins, and its bin of zeros (the first, if it has no zeros);
    and each bin's count and level. A level is the bin's mean, on the scale that gives the column's levels mean 0
    and variance 1. That of NaN is 0.
    """
    cdef Py_ssize_t n_columns = len(starts) - 1
    cdef Py_ssize_t capacity = min(len(values) + n_columns, MAX_BINS * n_columns)
    cdef uint8_t[::1] bins = np.empty(len(values), np.uint8)
    cdef int64_t[::1] n_bins = np.empty(n_columns, np.int64)
    cdef uint8_t[::1] zero_bins = np.zeros(n_columns, np.uint8)
    cdef double[::1] all_counts = np.empty(capacity + 1)
    cdef double[::1] all_levels = np.empty(capacity + 1)
    cdef double* counts = &all_counts[0]
    cdef double* levels = &all_levels[0]
    cdef double tops[MAX_BINS]  # each bin's largest value
    cdef Py_ssize_t j, at, stop, run_end, n_zeros, n, first, n_used = 0
    cdef double unit
    cdef bint is_open
    with nogil:
        for j in range(n_columns):
            at = starts[j]
            stop = starts[j + 1]
            n_zeros = n_rows - (stop - at)
            while stop > at and isnan(ordered[stop - 1]):
                stop -= 1
            first = stop < starts[j + 1]
            n = first
            counts[0] = starts[j + 1] - stop
            levels[0] = 0
            unit = max(fabs(ordered[at]), fabs(ordered[stop - 1])) if stop > at else 1  # so that no square overflows
            is_open = False
            while at < stop or n_zeros:
                if n_zeros and (at == stop or ordered[at] > 0):
                    counts[n] = n_zeros
                    levels[n] = 0
                    tops[n] = 0
                    zero_bins[j] = n
                    n += 1
                    n_zeros = 0
                    is_open = False
                    continue
                run_end = at + 1
                while run_end < stop and ordered[run_end] == ordered[at]:
                    run_end += 1
                if not is_open or run_end - at >= bin_rows[j]:
                    counts[n] = 0
                    levels[n] = 0
                    n += 1
                counts[n - 1] += run_end - at
                levels[n - 1] += (run_end - at) * (ordered[at] / unit)
                tops[n - 1] = ordered[at]
                is_open = counts[n - 1] < bin_rows[j]
                at = run_end

            sums_to_levels(levels + first, counts + first, n - first, n_rows)
            for at in range(starts[j], starts[j + 1]):
                bins[at] = 0 if isnan(values[at]) else first + count_below(tops + first, n - first, values[at])
            n_bins[j] = n
            n_used += n
            counts += n
            levels += n
    return bins.base, n_bins.base, zero_bins.base, all_counts.base[:n_used].copy(), all_levels.base[:n_used].copy()


cdef void sums_to_levels(double* sums, const double* counts, Py_ssize_t n_bins, Py_ssize_t n_rows) noexcept nogil:
    cdef double total = 0, n_present = 0, squares = 0
    cdef Py_ssize_t b
    for b in range(n_bins):
        total += sums[b]
        n_present += counts[b]
    for b in range(n_bins):
        sums[b] = sums[b] / counts[b] - total / n_present
        squares += counts[b] * sums[b] * sums[b]
    for b in range(n_bins):
        sums[b] = sums[b] * sqrt(n_rows / squares) if squares > 0 else 0


cdef inline Py_ssize_t count_below(const double* rising, Py_ssize_t n, double value) noexcept nogil:
    """How many of the `n` numbers lie below `value`, given that the last does not. It has no branch to mispredict."""
    cdef Py_ssize_t low = 0, half
    while n > 1:
        half = n >> 1
        low += half * (rising[low + half - 1] < value)
        n -= half
    return low


cdef struct Column:
    const int32_t* rows
    const uint8_t* bins
    Py_ssize_t n_stored
    const double* counts
    const double* levels
    Py_ssize_t n_bins
    Py_ssize_t zero_bin


cdef struct Scan:
    const float* residuals
    const uint8_t* cells
    const double* cell_counts
    const double* cell_means  # of the residuals, (cells, outputs)
    const double* cell_variances
    Py_ssize_t n_rows
    Py_ssize_t n_cells
    double freedom
    double prior_rows
    float* bin_sums  # of the residuals, (bins, outputs)
    float* cell_sums  # for each cell, of x, of x², and of x times each residual
    float* running  # (outputs,)


def score_columns(
    table,
    const int64_t[::1] columns,
    const float[:, ::1] residuals,
    double freedom,
    const uint8_t[::1] cells,
    const double[::1] cell_counts,
    const double[:, ::1] cell_means,
    const double[::1] cell_variances,
    double prior_rows,
):
    """The evidence that each of a binned table's `columns` explains the `residuals`, in three ways.

    The residuals are centred, and a row's squares sum to `freedom` on average: the number of outputs that vary freely.
    The ways are a straight line (for categories, a mean for each), the best step between two bins, and a line in each
    of the rows' `cells`, whose residuals have the given means and variances. Every estimate is shrunk as if
    `prior_rows` more rows showed no effect.

    Returns the evidence as (columns, 3), with -inf where a way does not apply, and the last bin below each best step.
    """
    cdef const int64_t[::1] starts = table.starts
    cdef const int32_t[::1] rows = table.rows
    cdef const uint8_t[::1] bins = table.bins
    cdef const int64_t[::1] bin_starts = table.bin_starts
    cdef const double[::1] counts = table.counts
    cdef const double[::1] levels = table.levels
    cdef const uint8_t[::1] zero_bins = table.zero_bins
    cdef const uint8_t[::1] is_categorical = table.is_categorical.view(np.uint8)
    cdef Py_ssize_t width = residuals.shape[1]
    cdef float[::1] scratch = np.empty((MAX_BINS + 1) * width + MAX_CELLS * (width + 2), np.float32)
    cdef double[:, ::1] evidence = np.full((len(columns), 3), -INFINITY)
    cdef uint8_t[::1] cuts = np.zeros(len(columns), np.uint8)
    cdef Scan scan = Scan(
        &residuals[0, 0], &cells[0], &cell_counts[0], &cell_means[0, 0], &cell_variances[0],
        len(residuals), len(cell_counts), freedom, prior_rows,
        &scratch[width], &scratch[(MAX_BINS + 1) * width], &scratch[0],
    )
    cdef Column column
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(columns.shape[0]):
            j = columns[i]
            column.n_bins = bin_starts[j + 1] - bin_starts[j]
            if column.n_bins < 2:
                continue
            column.rows = &rows[starts[j]]
            column.bins = &bins[starts[j]]
            column.n_stored = starts[j + 1] - starts[j]
            column.counts = &counts[bin_starts[j]]
            column.levels = &levels[bin_starts[j]]
            column.zero_bin = zero_bins[j]
            if width == 1:  # as a constant, it removes the inner loops
                score_column(&scan, &column, is_categorical[j], 1, &evidence[i, 0], &cuts[i])
            else:
                score_column(&scan, &column, is_categorical[j], width, &evidence[i, 0], &cuts[i])
    return evidence.base, cuts.base


cdef extern from *:
    """
    #define ALWAYS_INLINE_VOID __attribute__((always_inline)) void
    """
    ctypedef void inlined "ALWAYS_INLINE_VOID"


cdef inline inlined score_column(
    const Scan* scan, const Column* column, bint is_categorical, Py_ssize_t width, double* evidence, uint8_t* cut
) noexcept nogil:
    fill_sums(scan, column, width)
    if is_categorical:
        evidence[LINEAR] = evidence_of_means(scan, column, width)
        return
    evidence[LINEAR] = evidence_of_line(scan, column, width)
    evidence[STEP] = evidence_of_step(scan, column, width, cut)
    if scan.n_cells > 1:
        evidence[INTERACTION] = evidence_of_lines_in_cells(scan, column, width)


cdef inline inlined fill_sums(const Scan* scan, const Column* column, Py_ssize_t width) noexcept nogil:
    """One pass over the stored values. x is the level less that of zero, so the other rows add nothing to a cell."""
    cdef float shifted[MAX_BINS]
    cdef const float* residual
    cdef float* in_bin
    cdef float* in_cell
    cdef float x
    cdef Py_ssize_t b, k, at, row
    memset(scan.bin_sums, 0, sizeof(float) * column.n_bins * width)
    memset(scan.cell_sums, 0, sizeof(float) * scan.n_cells * (width + 2))
    for b in range(column.n_bins):
        shifted[b] = column.levels[b] - column.levels[column.zero_bin]
    for at in range(column.n_stored):
        row = column.rows[at]
        x = shifted[column.bins[at]]
        residual = scan.residuals + row * width
        in_bin = scan.bin_sums + column.bins[at] * width
        in_cell = scan.cell_sums + scan.cells[row] * (width + 2)
        in_cell[0] += x
        in_cell[1] += x * x
        for k in range(width):
            in_bin[k] += residual[k]
            in_cell[2 + k] += x * residual[k]

    # The residuals sum to zero, so the bin of zeros has what the others lack.
    in_bin = scan.bin_sums + column.zero_bin * width
    for k in range(width):
        in_bin[k] = 0
    for b in range(column.n_bins):
        if b != column.zero_bin:
            for k in range(width):
                in_bin[k] -= scan.bin_sums[b * width + k]


cdef inline double evidence_of(double chi_square, double freedom) noexcept nogil:
    """-2 log p by Chernoff's bound, which lets tests with different degrees of freedom compete."""
    if chi_square <= freedom:
        return 0
    return chi_square - freedom * (1 + log(chi_square / freedom))


cdef inline double evidence_of_means(const Scan* scan, const Column* column, Py_ssize_t width) noexcept nogil:
    cdef double chi_square = 0, n_means = 0, count, total
    cdef Py_ssize_t b, k
    for b in range(column.n_bins):
        count = column.counts[b]
        n_means += count / (count + scan.prior_rows) * (1 - count / scan.n_rows)
        for k in range(width):
            total = scan.bin_sums[b * width + k]
            chi_square += total * total / (count + scan.prior_rows)
    return evidence_of(chi_square, n_means * scan.freedom)


cdef inline double evidence_of_line(const Scan* scan, const Column* column, Py_ssize_t width) noexcept nogil:
    cdef double squares = 0, covariance
    cdef Py_ssize_t b, k
    for k in range(width):
        covariance = 0
        for b in range(column.n_bins):
            covariance += scan.bin_sums[b * width + k] * column.levels[b]
        squares += covariance * covariance
    cdef double shrinkage = column.n_stored / (column.n_stored + scan.prior_rows)
    return evidence_of(shrinkage * squares / scan.n_rows, scan.freedom)


cdef inline double evidence_of_step(
    const Scan* scan, const Column* column, Py_ssize_t width, uint8_t* cut
) noexcept nogil:
    cdef double best = 0, n_below = 0, squares, chi_square
    cdef Py_ssize_t b, k
    for k in range(width):
        scan.running[k] = 0
    for b in range(column.n_bins - 1):
        n_below += column.counts[b]
        squares = 0
        for k in range(width):
            scan.running[k] += scan.bin_sums[b * width + k]
            squares += scan.running[k] * scan.running[k]
        chi_square = squares / (n_below * (1 - n_below / scan.n_rows) + scan.prior_rows)
        if chi_square > best:
            best = chi_square
            cut[0] = b
    return evidence_of(best, scan.freedom)


cdef inline double evidence_of_lines_in_cells(const Scan* scan, const Column* column, Py_ssize_t width) noexcept nogil:
    cdef double chi_square = 0, n_slopes = 0, prior_spread = 0, spread, covariance
    cdef const float* sums
    cdef Py_ssize_t cell, k
    for cell in range(scan.n_cells):
        prior_spread += scan.cell_sums[cell * (width + 2) + 1]
    prior_spread *= scan.prior_rows / column.n_stored
    for cell in range(scan.n_cells):
        sums = scan.cell_sums + cell * (width + 2)
        if sums[1] == 0:
            continue
        spread = max(sums[1] - sums[0] * sums[0] / scan.cell_counts[cell], 0)
        n_slopes += spread / (spread + prior_spread)
        for k in range(width):
            covariance = sums[2 + k] - sums[0] * scan.cell_means[cell * width + k]
            chi_square += covariance * covariance / ((spread + prior_spread) * scan.cell_variances[cell])
    return evidence_of(chi_square, max(n_slopes, 1) * scan.freedom)
