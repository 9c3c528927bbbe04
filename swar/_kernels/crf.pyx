"""The normaliser of a sparse CRF and its gradient, on weighted groups of rows."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from swar._kernels.simd cimport active

cdef Py_ssize_t BLOCK_LOGITS = 32_768  # a block's logits stay in the second-level cache


cdef class Normaliser:
    """sum_g size[g] * log sum_k exp(logit[g, k]), from which the observed features are subtracted to give the loss.

    (`starts`, `groups`) is the groups x conjunctions indicator matrix in CSC form, with sorted indices. Entry e adds
    weights[entry_weight[e]] to the logit of class entry_class[e] wherever conjunction entry_column[e] holds, times
    the matrix's `values` there if it has any.
    Methods take a range of blocks of groups, and their results add up over ranges.
    """

    cdef readonly Py_ssize_t n_blocks
    cdef Py_ssize_t block_size, stride, n_classes
    cdef const int32_t[::1] groups, entry_column, entry_class, entry_weight
    cdef const double[::1] size, values
    cdef bint valued
    cdef int64_t[:, ::1] block_starts

    def __init__(
        self,
        const int64_t[::1] starts,
        const int32_t[::1] groups,
        const double[::1] size,
        const int32_t[::1] entry_column,
        const int32_t[::1] entry_class,
        const int32_t[::1] entry_weight,
        Py_ssize_t n_classes,
        const double[::1] values=None,
    ):
        self.values = values
        self.valued = values is not None
        self.groups = groups
        self.size = size
        self.n_classes = n_classes
        self.entry_column = entry_column
        self.entry_class = entry_class
        self.entry_weight = entry_weight
        self.block_size = min(max(BLOCK_LOGITS // n_classes, 16), len(size))
        self.stride = self.block_size + 8  # off a power of two, so that classes do not share cache sets
        self.n_blocks = (len(size) + self.block_size - 1) // self.block_size
        self.block_starts = np.empty((self.n_blocks + 1, len(starts) - 1), np.int64)
        cdef Py_ssize_t column, block, i
        with nogil:
            for column in range(starts.shape[0] - 1):
                i = starts[column]
                for block in range(self.n_blocks + 1):
                    while i < starts[column + 1] and groups[i] < block * self.block_size:
                        i += 1
                    self.block_starts[block, column] = i

    cdef double predict(self, const double* weights, Py_ssize_t block, double* work) noexcept nogil:
        """Leave size * probability in `work`, a row per class, and return the block's share of the normaliser."""
        cdef Py_ssize_t first = block * self.block_size
        cdef Py_ssize_t n_groups = min(self.block_size, self.size.shape[0] - first)
        cdef double* log_z = work + self.n_classes * self.stride
        cdef const int32_t* groups = &self.groups[0] if self.groups.shape[0] else NULL
        cdef Py_ssize_t entry, column, offset, i
        cdef double weight, total = 0
        memset(work, 0, 8 * self.n_classes * self.stride)
        for entry in range(self.entry_column.shape[0]):
            weight = weights[self.entry_weight[entry]]
            column = self.entry_column[entry]
            offset = self.entry_class[entry] * self.stride - first
            if weight != 0 and self.valued:
                for i in range(self.block_starts[block, column], self.block_starts[block + 1, column]):
                    work[offset + groups[i]] += weight * self.values[i]
            elif weight != 0:
                for i in range(self.block_starts[block, column], self.block_starts[block + 1, column]):
                    work[offset + groups[i]] += weight
        active().softmax(work, self.n_classes, n_groups, self.stride, &self.size[first], log_z, log_z + self.stride)
        for i in range(n_groups):
            total += self.size[first + i] * log_z[i]
        return total

    def evaluate(self, const double[::1] weights, Py_ssize_t first_block, Py_ssize_t last_block):
        """The gradient, which is each feature's expected count, followed by the value."""
        cdef double[::1] result = np.zeros(len(weights) + 1)
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t block, entry, column, begin
        with nogil:
            for block in range(first_block, last_block):
                result[weights.shape[0]] += self.predict(&weights[0], block, &work[0])
                for entry in range(self.entry_column.shape[0]):
                    column = self.entry_column[entry]
                    begin = self.block_starts[block, column]
                    if begin == self.block_starts[block + 1, column]:
                        continue
                    result[self.entry_weight[entry]] += sum_at(
                        &work[0],
                        self.entry_class[entry] * self.stride - block * self.block_size,
                        &self.groups[begin],
                        &self.values[begin] if self.valued else NULL,
                        self.block_starts[block + 1, column] - begin,
                    )
        return np.asarray(result)

    def curvature(self, const double[::1] weights, Py_ssize_t first_block, Py_ssize_t last_block):
        """The sum of size * p * (1 - p) over each weight's entries: the Hessian's diagonal, if it has one entry."""
        cdef double[::1] result = np.zeros(len(weights))
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t block, entry, column, offset, i
        cdef double count, square, total
        with nogil:
            for block in range(first_block, last_block):
                self.predict(&weights[0], block, &work[0])
                for entry in range(self.entry_column.shape[0]):
                    column = self.entry_column[entry]
                    total = 0
                    offset = self.entry_class[entry] * self.stride - block * self.block_size
                    for i in range(self.block_starts[block, column], self.block_starts[block + 1, column]):
                        count = work[offset + self.groups[i]]
                        square = self.values[i] ** 2 if self.valued else 1
                        total += count * (1 - count / self.size[self.groups[i]]) * square
                    result[self.entry_weight[entry]] += total
        return np.asarray(result)

    def probabilities(self, const double[::1] weights):
        """groups x classes."""
        cdef double[:, ::1] result = np.empty((len(self.size), self.n_classes))
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t group, k, within
        with nogil:
            for group in range(result.shape[0]):
                within = group % self.block_size
                if within == 0:
                    self.predict(&weights[0], group // self.block_size, &work[0])
                for k in range(self.n_classes):
                    result[group, k] = work[k * self.stride + within] / self.size[group]
        return np.asarray(result)


def hessian(
    const int64_t[::1] starts,
    const int32_t[::1] entries,
    const int32_t[::1] entry_class,
    const int32_t[::1] entry_weight,
    Py_ssize_t n_weights,
    const double[::1] size,
    const double[:, ::1] probabilities,
    const double[::1] values=None,
):
    """The normaliser's second derivatives. (`starts`, `entries`) is the groups x entries indicator matrix, as CSR."""
    cdef double[:, ::1] lower = np.zeros((n_weights, n_weights))
    cdef Py_ssize_t group, i, j, k
    cdef double count, value
    cdef double* row
    cdef bint valued = values is not None
    with nogil:
        for group in range(size.shape[0]):
            for i in range(starts[group], starts[group + 1]):
                k = entry_class[entries[i]]
                row = &lower[entry_weight[entries[i]], 0]
                value = values[i] if valued else 1
                count = size[group] * probabilities[group, k] * value
                row[entry_weight[entries[i]]] += count * value * (1 - probabilities[group, k]) / 2
                for j in range(starts[group], i):
                    row[entry_weight[entries[j]]] += count * (values[j] if valued else 1) * (
                        (entry_class[entries[j]] == k) - probabilities[group, entry_class[entries[j]]]
                    )
    return np.asarray(lower) + np.asarray(lower).T


cdef inline double sum_at(
    const double* values, Py_ssize_t offset, const int32_t* at, const double* factors, Py_ssize_t n
) noexcept nogil:
    cdef double even = 0, odd = 0  # two sums, because a single one waits on its own last addition
    cdef Py_ssize_t i
    if factors:
        for i in range(n):
            even += values[offset + at[i]] * factors[i]
        return even
    if n & 1:
        even = values[offset + at[n - 1]]
    for i in range(n >> 1):
        even += values[offset + at[2 * i]]
        odd += values[offset + at[2 * i + 1]]
    return even + odd
