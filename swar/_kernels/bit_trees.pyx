"""A regression tree on rows of bits.

A tree is an array with a row per node: the bit that it tests, or -1 for a leaf; and the child for a clear bit, or the
leaf's number. The child for a set bit is the next one.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from swar._kernels.simd cimport lowest_bit

cdef enum:
    BIT, NEXT


cdef inline bint is_set(const uint64_t* row, Py_ssize_t bit) noexcept nogil:
    return row[bit >> 6] >> (bit & 63) & 1


def grow_tree(const uint64_t[:, ::1] rows, const double[::1] targets, Py_ssize_t min_leaf, double min_gain):
    """Splits each node on the bit that lowers the squared error most, if by over `min_gain`. Ties go to the lowest."""
    cdef Py_ssize_t n_rows = rows.shape[0], n_bits = 64 * rows.shape[1]
    cdef int32_t[:, ::1] tree = np.empty((2 * n_rows + 1, 2), np.int32)
    cdef int32_t[:, ::1] spans = np.empty((2 * n_rows + 1, 2), np.int32)  # of each node's rows in `order`
    cdef int32_t[::1] order = np.arange(n_rows, dtype=np.int32)
    cdef double[:, ::1] totals = np.empty((n_bits, 2))  # where each bit is set: the rows, and their targets
    cdef Py_ssize_t node = 0, n_nodes = 1, n_leaves = 0, start, stop, middle, i, word, bit, best
    cdef uint64_t bits
    cdef double mean, target, size, gain, best_gain
    spans[0, 0] = 0
    spans[0, 1] = n_rows
    with nogil:
        while node < n_nodes:
            start = spans[node, 0]
            stop = spans[node, 1]
            size = stop - start
            best = -1
            if size >= 2 * min_leaf:
                mean = 0
                for i in range(start, stop):
                    mean += targets[order[i]] / size
                memset(&totals[0, 0], 0, 16 * n_bits)
                for i in range(start, stop):
                    target = targets[order[i]] - mean
                    for word in range(rows.shape[1]):
                        bits = rows[order[i], word]
                        while bits:
                            bit = 64 * word + lowest_bit(bits)
                            totals[bit, 0] += 1
                            totals[bit, 1] += target
                            bits &= bits - 1
                best_gain = min_gain
                for bit in range(n_bits):
                    if min_leaf <= totals[bit, 0] <= size - min_leaf:
                        gain = totals[bit, 1] * totals[bit, 1] * size / (totals[bit, 0] * (size - totals[bit, 0]))
                        if gain > best_gain * (1 + 1e-9):
                            best = bit
                            best_gain = gain
            tree[node, BIT] = best
            if best < 0:
                tree[node, NEXT] = n_leaves
                n_leaves += 1
            else:
                middle = start
                for i in range(start, stop):
                    if not is_set(&rows[order[i], 0], best):
                        order[i], order[middle] = order[middle], order[i]
                        middle += 1
                tree[node, NEXT] = n_nodes
                spans[n_nodes, 0] = start
                spans[n_nodes, 1] = spans[n_nodes + 1, 0] = middle
                spans[n_nodes + 1, 1] = stop
                n_nodes += 2
            node += 1
    return np.array(tree[:n_nodes])


def leaves_of(const int32_t[:, ::1] tree, const uint64_t[:, ::1] rows):
    """The number of each row's leaf."""
    cdef int64_t[::1] leaves = np.empty(rows.shape[0], np.int64)
    cdef Py_ssize_t i, node
    with nogil:
        for i in range(rows.shape[0]):
            node = 0
            while tree[node, BIT] >= 0:
                node = tree[node, NEXT] + is_set(&rows[i, 0], tree[node, BIT])
            leaves[i] = tree[node, NEXT]
    return np.asarray(leaves)
