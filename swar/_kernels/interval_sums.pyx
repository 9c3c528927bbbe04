"""Scores every candidate `parent AND plain condition` on an `EventShard`, without building any of them.

The sum of a vector over an interval is the difference of two running totals. So a candidate costs two look-ups for
each of its events, however many steps lie between them.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from swar._kernels.intervals cimport ALL_EVENTS, Evaluator, EventShard, count_below

cdef enum:  # the columns of `timings`
    NEAREST, FURTHEST, AT_LEAST, AMONG


def interval_sums(
    EventShard shard,
    const int64_t[::1] parent_starts,
    const int64_t[::1] parent_items,
    const int64_t[::1] candidate_starts,
    const int32_t[::1] candidate_slots,
    const int64_t[:, ::1] timings,
    const int32_t[::1] timing_of_template,
    const int64_t[::1] bounds,
    const int32_t[::1] cell_of_run,
    const double[:, ::1] vectors,
):
    """Sum a vector per step over the steps of each candidate: the table is candidates x columns.

    Parent p owns the candidates candidate_starts[p]:candidate_starts[p + 1], whose slots are distinct. The first is
    -1, for the parent alone. Slot template * n_atoms + atom adds a clause on that atom, whose first four numbers are
    timings[timing_of_template[template]]; or if that index is ~i, the negation of timings[i].
    Each step from bounds[i] up to bounds[i + 1] has vectors[cell_of_run[i]], or nothing if that index is negative.
    """
    cdef double[:, ::1] table = np.zeros((len(candidate_slots), vectors.shape[1]))
    cdef Evaluator evaluator = Evaluator(shard, parent_starts)
    cdef Totals of_parent = Totals(shard, bounds, cell_of_run, vectors, evaluator.buffers.shape[1] // 2)
    cdef Totals of_shard = Totals(shard, bounds, cell_of_run, vectors, 1)
    cdef Scanner scanner = Scanner(shard, timings, timing_of_template, of_parent)
    cdef Py_ssize_t parent, first, past, size
    cdef int64_t[2] everything = [0, shard.n_steps]
    cdef bint any_alone = (np.diff(candidate_starts) == 1).any()
    with nogil:
        if any_alone:
            of_shard.cover(everything, 2)
        for parent in range(parent_starts.shape[0] - 1):
            first = candidate_starts[parent]
            past = candidate_starts[parent + 1]
            size = evaluator.evaluate(parent_starts, parent_items, parent)
            if past == first + 1:
                of_shard.add_steps(&table[first, 0], evaluator.holds, size)
            elif size:
                of_parent.cover(evaluator.holds, size)
                of_parent.add_steps(&table[first, 0], everything, 2)
                scanner.scan(&candidate_slots[first], past - first, &table[first, 0])
    return np.asarray(table)


@cython.final
cdef class Totals:
    """Running totals of the vectors over some steps, which are cut into segments that each have one vector.

    Unless steps are times, a segment is one step.
    """

    cdef EventShard shard
    cdef const int64_t[::1] bounds
    cdef const int32_t[::1] cell_of_run
    cdef const double[:, ::1] vectors
    cdef int64_t[::1] step, time, length
    cdef int32_t[::1] cell
    cdef double[:, ::1] before  # the running totals before each segment, and then after the last
    cdef Py_ssize_t size, width

    def __init__(self, EventShard shard, bounds, cell_of_run, vectors, Py_ssize_t most_intervals):
        room = 1 + (len(cell_of_run) + most_intervals if shard.steps_are_times else shard.n_steps)
        self.shard = shard
        self.bounds = bounds
        self.cell_of_run = cell_of_run
        self.vectors = vectors
        self.width = self.vectors.shape[1]
        self.step = np.empty(room, np.int64)
        self.time = self.step if shard.steps_are_times else np.empty(room, np.int64)
        self.length = np.empty(room, np.int64)
        self.cell = np.empty(room, np.int32)
        self.before = np.empty((room, self.width))
        self.before[0, :] = 0

    cdef void cover(self, const int64_t* intervals, Py_ssize_t size) noexcept nogil:
        """Start again, with totals over these steps."""
        cdef Py_ssize_t i, run = 0
        cdef int64_t start, stop
        self.size = 0
        for i in range(0, size, 2):
            start = intervals[i]
            while start < intervals[i + 1]:
                run = count_below(&self.bounds[0], self.bounds.shape[0], start + 1, run + 1) - 1
                stop = min(self.bounds[run + 1], intervals[i + 1]) if self.shard.steps_are_times else start + 1
                if self.cell_of_run[run] >= 0:
                    self.append(start, stop - start, self.cell_of_run[run])
                start = stop

    cdef inline void append(self, int64_t step, int64_t length, int32_t cell) noexcept nogil:
        cdef double* before = &self.before[self.size, 0]
        cdef const double* vector = &self.vectors[cell, 0]
        cdef Py_ssize_t j
        self.step[self.size] = step
        self.time[self.size] = step if self.shard.steps_are_times else self.shard.now[step]
        self.length[self.size] = length
        self.cell[self.size] = cell
        for j in range(self.width):
            before[self.width + j] = before[j] + length * vector[j]
        self.size += 1

    cdef void add_steps(self, double* into, const int64_t* intervals, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, n_begun = 0
        for i in range(0, size, 2):
            n_begun = self.add(into, &self.step[0], intervals[i], intervals[i + 1], n_begun)

    cdef inline Py_ssize_t add(
        self, double* into, const int64_t* axis, int64_t start, int64_t stop, Py_ssize_t known
    ) noexcept nogil:
        """Add the sum from `start` up to `stop`, on the axis of steps or of times.

        At least `known` segments begin before `start`. Returns how many do.
        """
        cdef Py_ssize_t j
        cdef Py_ssize_t low = count_below(axis, self.size, start, known)
        cdef Py_ssize_t high = count_below(axis, self.size, stop, low)
        cdef const double* at_low = &self.before[low, 0]
        cdef const double* at_high = &self.before[high, 0]
        cdef int64_t rest
        if low and (rest := min(axis[low - 1] + self.length[low - 1], stop) - start) > 0:
            self.add_part(into, low - 1, rest)
        if high > low:
            for j in range(self.width):
                into[j] += at_high[j] - at_low[j]
            if (rest := axis[high - 1] + self.length[high - 1] - stop) > 0:
                self.add_part(into, high - 1, -rest)
        return low

    cdef inline void add_part(self, double* into, Py_ssize_t segment, double n_steps) noexcept nogil:
        cdef const double* vector = &self.vectors[self.cell[segment], 0]
        cdef Py_ssize_t j
        for j in range(self.width):
            into[j] += n_steps * vector[j]

    cdef inline int64_t next_time(self, int64_t time, Py_ssize_t n_begun) noexcept nogil:
        """The first time in a segment from this one on, before which `n_begun` segments begin."""
        if n_begun and self.time[n_begun - 1] + self.length[n_begun - 1] > time:
            return time
        return self.time[n_begun] if n_begun < self.size else <int64_t>1 << 62


@cython.final
cdef class Scanner:
    """Sums one atom at a time under every timing. The timings of a *family* share one walk over its events."""

    cdef EventShard shard
    cdef Totals totals
    cdef const int64_t[:, ::1] timings
    cdef const int32_t[::1] timing_of_template
    cdef int32_t[::1] family_starts, family_of_timing, candidate_of_slot, is_offered
    cdef double[:, ::1] sums  # of the present atom, by timing

    def __init__(self, EventShard shard, timings, timing_of_template, Totals totals):
        self.shard = shard
        self.totals = totals
        self.timings = timings
        self.timing_of_template = timing_of_template
        self.family_of_timing = families(np.asarray(timings))
        n_families = self.family_of_timing[len(timings) - 1] + 1
        self.family_starts = np.searchsorted(self.family_of_timing, np.arange(n_families + 1)).astype(np.int32)
        self.is_offered = np.zeros(n_families, np.int32)
        self.candidate_of_slot = np.zeros(len(timing_of_template) * shard.n_atoms, np.int32)
        self.sums = np.zeros((len(timings), totals.width))

    cdef void scan(self, const int32_t* slots, Py_ssize_t n_slots, double* table) noexcept nogil:
        """The table's first row has the parent's sums, and the others get those of their slots."""
        cdef Py_ssize_t candidate, atom, template, timing, family, j, width = self.totals.width
        cdef Py_ssize_t n_atoms = self.shard.n_atoms
        for candidate in range(1, n_slots):
            self.candidate_of_slot[slots[candidate]] = candidate
        for atom in range(n_atoms):
            for template in range(self.timing_of_template.shape[0]):
                if self.candidate_of_slot[template * n_atoms + atom]:
                    timing = self.timing_of_template[template]
                    self.is_offered[self.family_of_timing[max(timing, ~timing)]] = True
            for family in range(self.is_offered.shape[0]):
                if self.is_offered[family]:
                    self.sum_family(atom, self.family_starts[family], self.family_starts[family + 1])
                    self.is_offered[family] = False
            for template in range(self.timing_of_template.shape[0]):
                candidate = self.candidate_of_slot[template * n_atoms + atom]
                timing = self.timing_of_template[template]
                if candidate:
                    for j in range(width):
                        table[candidate * width + j] = self.sums[timing, j] if timing >= 0 else table[j] - self.sums[~timing, j]
                    self.candidate_of_slot[template * n_atoms + atom] = 0

    cdef void sum_family(self, Py_ssize_t atom, Py_ssize_t first, Py_ssize_t past) noexcept nogil:
        cdef Py_ssize_t timing, j, n_events = self.shard.atom_starts[atom + 1] - self.shard.atom_starts[atom]
        cdef const int32_t* events
        memset(&self.sums[first, 0], 0, 8 * (past - first) * self.totals.width)
        if n_events == 0:
            return
        events = &self.shard.by_atom[self.shard.atom_starts[atom]]
        if self.timings[first, FURTHEST] == 0:
            self.sum_own_steps(events, n_events, first)
        elif self.timings[first, AMONG] != ALL_EVENTS:
            self.sum_outermost(events, n_events, self.shard.channel_of_atom[atom], first)
        elif self.timings[first, NEAREST] < self.timings[past - 1, NEAREST]:
            self.sum_moving_windows(events, n_events, first, past)
        else:
            self.sum_growing_windows(events, n_events, first, past)
            for timing in range(first + 1, past):
                for j in range(self.totals.width):
                    self.sums[timing, j] += self.sums[timing - 1, j]

    cdef void sum_own_steps(self, const int32_t* events, Py_ssize_t n_events, Py_ssize_t timing) noexcept nogil:
        cdef Py_ssize_t i, n_begun = 0
        cdef int64_t step
        for i in range(n_events):
            step = self.shard.step[events[i]]
            if i == 0 or step != self.shard.step[events[i - 1]]:
                n_begun = self.totals.add(&self.sums[timing, 0], &self.totals.step[0], step, step + 1, n_begun)

    cdef void sum_outermost(
        self, const int32_t* events, Py_ssize_t n_events, Py_ssize_t channel, Py_ssize_t timing
    ) noexcept nogil:
        cdef Py_ssize_t i, n_begun = 0
        cdef int64_t start, stop
        for i in range(n_events):
            start, stop = self.shard.outermost_span(events[i], channel, self.timings[timing, AMONG])
            if start < stop:
                n_begun = self.totals.add(&self.sums[timing, 0], &self.totals.time[0], start, stop, n_begun)

    cdef void sum_moving_windows(
        self, const int32_t* events, Py_ssize_t n_events, Py_ssize_t first, Py_ssize_t past
    ) noexcept nogil:
        """For windows that lie further and further back. An event answers for one until the next event enters it."""
        cdef Py_ssize_t i, timing, n_begun, n_before_event = 0
        cdef const int64_t* axis = &self.totals.time[0]
        cdef int64_t time, following, end, start, stop, covered
        for i in range(n_events):
            time = self.shard.time[events[i]]
            end = self.shard.episode_end[self.shard.episode[events[i]]]
            following = self.shard.time[events[i + 1]] if i + 1 < n_events else end
            n_begun = n_before_event = count_below(axis, self.totals.size, time, n_before_event)
            covered = self.totals.next_time(time, n_begun)
            if covered > time + self.timings[past - 1, FURTHEST]:
                continue
            for timing in range(first, past):
                if time + self.timings[timing, FURTHEST] < covered:  # the parent has no step in reach
                    continue
                start = time + self.timings[timing, NEAREST]
                stop = min(time + self.timings[timing, FURTHEST] + 1, following + self.timings[timing, NEAREST], end)
                if start >= stop:
                    break
                n_begun = self.totals.add(&self.sums[timing, 0], axis, start, stop, n_begun)
                covered = self.totals.next_time(start, n_begun)

    cdef void sum_growing_windows(
        self, const int32_t* events, Py_ssize_t n_events, Py_ssize_t first, Py_ssize_t past
    ) noexcept nogil:
        """For windows that share their near end: what each adds to the one before."""
        cdef Py_ssize_t i, timing, oldest, n_begun, n_before_event = 0
        cdef Py_ssize_t at_least = self.timings[first, AT_LEAST]
        cdef const int64_t* axis = &self.totals.time[0]
        cdef int64_t start, stop, end, leaves, nearest = self.timings[first, NEAREST]
        for i in range(at_least - 1, n_events):
            oldest = events[i + 1 - at_least]
            leaves = self.shard.time[oldest] + 1  # a window, once its furthest lag is added
            start = self.shard.time[events[i]] + nearest
            end = min(self.shard.episode_end[self.shard.episode[oldest]], leaves + self.timings[past - 1, FURTHEST])
            if i + 1 < n_events:
                end = min(end, self.shard.time[events[i + 1]] + nearest)
            if start >= end:
                continue
            n_begun = n_before_event = count_below(axis, self.totals.size, start, n_before_event)
            start = self.totals.next_time(start, n_begun)
            timing = first
            while start < end:
                stop = min(leaves + self.timings[timing, FURTHEST], end)
                if start < stop:
                    n_begun = self.totals.add(&self.sums[timing, 0], axis, start, stop, n_begun)
                    start = stop
                timing += 1


def families(timings):
    """Numbers the runs of timings that are alike but for a window that grows at its far end, or that moves back."""
    numbers = np.zeros(len(timings), np.int32)
    earlier = timings[: len(timings) - 1]
    later = timings[1:]
    is_alike = (later[:, AT_LEAST] == earlier[:, AT_LEAST]) & (later[:, FURTHEST] >= earlier[:, FURTHEST])
    is_alike &= (later[:, AMONG] == ALL_EVENTS) & (earlier[:, AMONG] == ALL_EVENTS) & (earlier[:, FURTHEST] > 0)
    grows = is_alike & (later[:, NEAREST] == earlier[:, NEAREST])
    moves = is_alike & (later[:, NEAREST] > earlier[:, NEAREST]) & (later[:, AT_LEAST] == 1)
    moves[1:] &= ~grows[: len(grows) - 1]  # a family is of one sort
    grows[1:] &= ~moves[: len(moves) - 1]
    numbers[1:] = np.cumsum(~(grows | moves))
    return numbers
