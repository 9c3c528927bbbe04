"""The normaliser of a sparse CRF and its gradient, on weighted groups of rows."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from swar._kernels.designs cimport sum_at
from swar._kernels.simd cimport active

cdef Py_ssize_t BLOCK_LOGITS = 8_192  # a block's logits stay in the nearest caches
cdef Py_ssize_t MIN_BLOCK_GROUPS = 64


cdef class Normaliser:
    """sum_g size[g] * log sum_k exp(logit[g, k]), from which the observed features are subtracted to give the loss.

    (`starts`, `groups`) is the groups x conjunctions indicator matrix in CSC form, with sorted indices. Entry e adds
    weights[entry_weight[e]] to the logit of class entry_class[e] wherever conjunction entry_column[e] holds, times
    the matrix's `values` there if it has any.
    """

    cdef Py_ssize_t n_blocks, block_size, stride, n_classes
    cdef const int32_t[::1] groups, entry_column, entry_class, entry_weight
    cdef const double[::1] size, values
    cdef bint valued
    cdef int64_t[:, ::1] block_starts  # for each block of groups and each column, its first position in `groups`
    cdef tuple arguments

    def __init__(
        self, const int64_t[::1] starts, groups, size, entry_column, entry_class, entry_weight, n_classes, values=None
    ):
        self.arguments = np.asarray(starts), groups, size, entry_column, entry_class, entry_weight, n_classes, values
        self.values = values
        self.valued = values is not None
        self.groups = groups
        self.size = size
        self.n_classes = n_classes
        self.entry_column = entry_column
        self.entry_class = entry_class
        self.entry_weight = entry_weight
        self.block_size = min(max(BLOCK_LOGITS // self.n_classes, MIN_BLOCK_GROUPS), max(len(size), 1))
        self.stride = self.block_size + 8  # off a power of two, so that classes do not share cache sets
        self.n_blocks = (len(size) + self.block_size - 1) // self.block_size
        self.block_starts = np.empty((self.n_blocks + 1, len(starts) - 1), np.int64)
        cdef Py_ssize_t column, block, low, high, middle
        with nogil:
            for column in range(starts.shape[0] - 1):
                low = starts[column]
                for block in range(self.n_blocks + 1):
                    high = min(low + self.block_size, starts[column + 1])
                    while low < high:
                        middle = (low + high) // 2
                        if self.groups[middle] < block * self.block_size:
                            low = middle + 1
                        else:
                            high = middle
                    self.block_starts[block, column] = low

    def __reduce__(self):
        return Normaliser, self.arguments

    cdef double predict(self, const double* weights, Py_ssize_t block, double* work) noexcept nogil:
        """Leave size * probability in `work`, a row per class, and return the block's share of the normaliser."""
        cdef Py_ssize_t first = block * self.block_size
        cdef Py_ssize_t n_groups = min(self.block_size, self.size.shape[0] - first)
        cdef double* log_z = work + self.n_classes * self.stride
        cdef const int32_t* groups = &self.groups[0] if self.groups.shape[0] else NULL
        cdef Py_ssize_t entry, begin, end, i
        cdef double weight
        cdef double* logits
        memset(work, 0, 8 * self.n_classes * self.stride)
        for entry in range(self.entry_column.shape[0]):
            weight = weights[self.entry_weight[entry]]
            if weight == 0:
                continue
            begin = self.block_starts[block, self.entry_column[entry]]
            end = self.block_starts[block + 1, self.entry_column[entry]]
            logits = work + self.entry_class[entry] * self.stride
            if self.valued:
                for i in range(begin, end):
                    logits[groups[i] - first] += weight * self.values[i]
            elif end - begin == n_groups:  # as an intercept does, it holds everywhere
                for i in range(n_groups):
                    logits[i] += weight
            else:
                for i in range(begin, end):
                    logits[groups[i] - first] += weight
        return active().softmax(
            work, self.n_classes, n_groups, self.stride, &self.size[first], log_z, log_z + self.stride
        )

    def evaluate(self, const double[::1] weights):
        """The gradient, which is each feature's expected count, followed by the value."""
        cdef double[::1] result = np.zeros(len(weights) + 1)
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t block, entry, column, begin
        with nogil:
            for block in range(self.n_blocks):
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

    def curvature(self, const double[::1] weights):
        """The sum of size * p * (1 - p) over each weight's entries: the Hessian's diagonal, if it has one entry."""
        cdef double[::1] result = np.zeros(len(weights))
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t block, entry, column, offset, i
        cdef double count, square, total
        with nogil:
            for block in range(self.n_blocks):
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
        """Each class's probability, as groups x classes."""
        cdef double[:, ::1] result = np.empty((len(self.size), self.n_classes))
        cdef double[::1] work = np.empty((self.n_classes + 2) * self.stride)
        cdef Py_ssize_t block, first, group, k
        with nogil:
            for block in range(self.n_blocks):
                self.predict(&weights[0], block, &work[0])
                first = block * self.block_size
                for k in range(self.n_classes):
                    for group in range(first, min(first + self.block_size, result.shape[0])):
                        result[group, k] = work[k * self.stride + group - first] / self.size[group]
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
