"""Picks each candidate's best outcome term, from its sums."""

import numpy as np

from libc.math cimport fabs, log1p
from libc.stdint cimport int32_t, int64_t, uint8_t

# Both sides of a split gain alike, so small discounts choose: the rarer side, or else the one with a positive weight.
cdef double COMMON_SIDE_DISCOUNT = 0.1  # times the side's share of the variance
cdef double NEGATIVE_WEIGHT_DISCOUNT = 0.02


def steepest_terms(const double[:, ::1] table):
    """Per candidate, the column of its largest absolute gradient, and that gradient."""
    cdef int32_t[::1] terms = np.zeros(len(table), np.int32)
    cdef double[::1] slopes = np.zeros(len(table))
    cdef Py_ssize_t c, term
    with nogil:
        for c in range(table.shape[0]):
            for term in range(table.shape[1]):
                if fabs(table[c, term]) > fabs(slopes[c]):
                    terms[c] = term
                    slopes[c] = table[c, term]
    return np.asarray(terms), np.asarray(slopes)


def likeliest_terms(
    const double[:, ::1] table,
    const int64_t[::1] candidate_starts,
    const uint8_t[:, ::1] fitted,
    const double[::1] variances,
    const uint8_t[::1] valued=None,
):
    """Per candidate, the term that promises the most log-likelihood, and that gain with the sign of its weight.

    The table holds each term's gradient, then each term's variance. A parent's first candidate is the parent alone.
    Where fitted[parent, term], the others are judged as splits of it, since a refit moves the parent's weight too.
    Elsewhere they are splits of all rows, whose gradient is zero and whose variances are given. A `valued` candidate
    is no indicator, and so no split: its sums are taken as they are.
    """
    cdef int32_t[::1] terms = np.zeros(len(table), np.int32)
    cdef double[::1] gains = np.zeros(len(table))
    cdef Py_ssize_t parent, own, c, term, n_terms = table.shape[1] // 2
    cdef double whole_slope, whole_variance, share, gain
    cdef bint any_valued = valued is not None
    with nogil:
        for parent in range(candidate_starts.shape[0] - 1):
            own = candidate_starts[parent]
            for c in range(own, candidate_starts[parent + 1]):
                for term in range(n_terms):
                    whole_slope = table[own, term] if fitted[parent, term] else 0
                    whole_variance = table[own, n_terms + term] if fitted[parent, term] else variances[term]
                    share = 0 if any_valued and valued[c] else table[c, n_terms + term] / (whole_variance + 1e-300)
                    gain = split_gain(table[c, term] - share * whole_slope, table[c, n_terms + term], share, gains[c])
                    if fabs(gain) > fabs(gains[c]):
                        terms[c] = term
                        gains[c] = gain
    return np.asarray(terms), np.asarray(gains)


cdef inline double split_gain(double slope, double variance, double share, double to_beat) noexcept nogil:
    """The gain of splitting off rows with that share of the variance, with the sign of their weight.

    It is 0 if a quick bound shows that it cannot pass `to_beat`.
    """
    cdef double gain
    variance = max(variance * (1 - share), 1e-6)
    if slope * slope <= 2 * variance * fabs(to_beat):  # the normal approximation bounds the gain from above
        return 0
    # Bennett's bound, which unlike that approximation stays honest for rare events.
    gain = (variance + fabs(slope)) * log1p(fabs(slope) / variance) - fabs(slope)
    gain *= max(1 - COMMON_SIDE_DISCOUNT * share - NEGATIVE_WEIGHT_DISCOUNT * (slope > 0), 0)
    return gain if slope < 0 else -gain


cdef class SparseTable:
    """A table of gradients and variances for many terms, most of which only follow their base rates.

    Term t of candidate c has the gradient scales[c, 0] * base_rates[t], and that less scales[c, 1] * base_rates[t]²
    as its variance. The CSR matrix (`starts`, `columns`, `values`), of candidates x twice the terms, is added to those.
    Of the terms for which it has nothing, the one with the highest base rate is the best, so no other is looked at.
    """

    cdef const double[::1] base_rates, values
    cdef const double[:, ::1] scales
    cdef const int64_t[::1] starts, by_rate
    cdef const int32_t[::1] columns
    cdef double[::1] slopes, variances  # of the candidate that was read last, for the terms that are `listed`
    cdef int32_t[::1] listed
    cdef uint8_t[::1] is_listed
    cdef Py_ssize_t n_terms, n_listed

    def __init__(self, base_rates, scales, starts, columns, values):
        self.base_rates = base_rates
        self.scales = scales
        self.starts = starts
        self.columns = columns
        self.values = values
        self.by_rate = np.argsort(-base_rates, kind="stable")
        self.n_terms = len(base_rates)
        self.slopes, self.variances = np.empty((2, self.n_terms))
        self.listed = np.empty(self.n_terms, np.int32)
        self.is_listed = np.zeros(self.n_terms, np.uint8)

    def steepest_terms(self):
        """As the function of that name."""
        cdef int32_t[::1] terms = np.zeros(len(self.scales), np.int32)
        cdef double[::1] slopes = np.zeros(len(self.scales))
        cdef Py_ssize_t c, i
        with nogil:
            for c in range(terms.shape[0]):
                self.read(c)
                for i in range(self.n_listed):
                    if fabs(self.slopes[self.listed[i]]) > fabs(slopes[c]):
                        terms[c] = self.listed[i]
                        slopes[c] = self.slopes[self.listed[i]]
        return np.asarray(terms), np.asarray(slopes)

    def likeliest_terms(
        self, const int64_t[::1] candidate_starts, const uint8_t[:, ::1] fitted, const double[::1] variances
    ):
        """As the function of that name."""
        cdef int32_t[::1] terms = np.zeros(len(self.scales), np.int32)
        cdef double[::1] gains = np.zeros(len(self.scales))
        cdef double[::1] whole_slopes = np.empty(self.n_terms)
        cdef double[::1] whole_variances = np.empty(self.n_terms)
        cdef Py_ssize_t parent, own, c, i, term
        cdef double share, gain
        with nogil:
            for parent in range(candidate_starts.shape[0] - 1):
                own = candidate_starts[parent]
                self.read(own)
                for term in range(self.n_terms):
                    if fitted[parent, term]:
                        self.list_term(own, term)
                    whole_slopes[term] = self.slopes[term] if fitted[parent, term] else 0
                    whole_variances[term] = self.variances[term] if fitted[parent, term] else variances[term]
                for c in range(own, candidate_starts[parent + 1]):
                    self.read(c)
                    for i in range(self.n_listed):
                        term = self.listed[i]
                        share = self.variances[term] / (whole_variances[term] + 1e-300)
                        gain = split_gain(
                            self.slopes[term] - share * whole_slopes[term], self.variances[term], share, gains[c]
                        )
                        if fabs(gain) > fabs(gains[c]):
                            terms[c] = term
                            gains[c] = gain
        return np.asarray(terms), np.asarray(gains)

    cdef void read(self, Py_ssize_t c) noexcept nogil:
        """List the terms that have entries, and the commonest other one."""
        cdef Py_ssize_t i, term
        for i in range(self.n_listed):
            self.is_listed[self.listed[i]] = False
        self.n_listed = 0
        for i in range(self.starts[c], self.starts[c + 1]):
            term = self.columns[i]
            if term < self.n_terms:
                self.list_term(c, term)
                self.slopes[term] += self.values[i]
            else:
                self.list_term(c, term - self.n_terms)
                self.variances[term - self.n_terms] += self.values[i]
        for i in range(self.n_terms):
            if not self.is_listed[self.by_rate[i]]:
                self.list_term(c, self.by_rate[i])
                break

    cdef inline void list_term(self, Py_ssize_t c, Py_ssize_t term) noexcept nogil:
        if self.is_listed[term]:
            return
        self.is_listed[term] = True
        self.listed[self.n_listed] = term
        self.n_listed += 1
        self.slopes[term] = self.scales[c, 0] * self.base_rates[term]
        self.variances[term] = self.slopes[term] - self.scales[c, 1] * self.base_rates[term] ** 2
