"""A running difference of two counts, within bounds."""

import numpy as np

from libc.stdint cimport int8_t, int64_t


def running_leads(const int8_t[::1] changes, const int64_t[::1] firsts, int bound):
    """Row t sums the changes from row firsts[t] to t, clipping to ±bound after each.

    firsts[t] is that of the row before, or else t, or t + 1 for an empty sum.
    """
    cdef int8_t[::1] leads = np.empty(changes.shape[0], np.int8)
    cdef Py_ssize_t row
    cdef int lead = 0
    with nogil:
        for row in range(changes.shape[0]):
            if firsts[row] >= row:
                lead = 0
            if firsts[row] <= row:
                lead = min(max(lead + changes[row], -bound), bound)
            leads[row] = lead
    return np.asarray(leads)
