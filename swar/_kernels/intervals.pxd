cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum Among:
    ALL_EVENTS = 0
    FIRST_EVENT = 1
    LAST_EVENT = 2


cdef inline Py_ssize_t count_below(
    const int64_t* ordered, Py_ssize_t size, int64_t limit, Py_ssize_t known
) noexcept nogil:
    """How many of the numbers lie below `limit`, given that `known` do. The answer is mostly near, so it gallops."""
    cdef Py_ssize_t half, stride = 1
    if known == size or ordered[known] >= limit:
        return known
    while known + stride < size and ordered[known + stride] < limit:
        known += stride
        stride *= 2
    stride = min(stride, size - known)
    while stride > 1:
        half = stride // 2
        known += half * (ordered[known + half] < limit)
        stride -= half
    return known + 1


@cython.final
cdef class EventShard:
    cdef readonly int64_t n_steps
    cdef readonly Py_ssize_t n_atoms, n_events
    cdef bint steps_are_times
    cdef const int64_t[::1] time, step, now, episode_end
    cdef const int32_t[::1] atom, episode, channel_of_atom, channel_starts, by_atom, atom_starts
    cdef tuple arguments

    cdef (int64_t, int64_t) outermost_span(self, Py_ssize_t event, Py_ssize_t channel, int64_t among) noexcept nogil


@cython.final
cdef class Evaluator:
    cdef EventShard shard
    cdef int64_t* holds
    cdef int64_t* of_clause
    cdef int64_t* spare
    cdef int64_t[:, ::1] buffers
    cdef int32_t[::1] matches
    cdef uint8_t[::1] is_wanted

    cdef Py_ssize_t evaluate(self, const int64_t[::1] starts, const int64_t[::1] items, Py_ssize_t nth) noexcept nogil
    cdef Py_ssize_t clause(self, const int64_t* clause) noexcept nogil
    cdef Py_ssize_t match(self, const int64_t* atoms, Py_ssize_t n_atoms) noexcept nogil
