"""Conditions on a run of events, as the intervals of steps where they hold. Quiet steps cost nothing.

An event is an *atom*, one value of one channel, at a time. A step looks back from its own time, `now`, and an event's
*lag* is now - time. Episodes lie one after another on one axis of time.

Conjunctions come as CSR lists (`starts`, `items`) of *clauses*, each of these numbers:

    the nearest lag, the furthest lag, at_least, among, whether it is negated, the number of atoms, the atoms

A clause holds where `at_least` events of these atoms, which share a channel, have such a lag in the step's episode.
With `among` FIRST or LAST, the channel's first or last earlier event must be one of them, at whatever lag.
Lag 0 alone means the step's own events. A set of steps is a sorted list: start, stop, start, stop and so on.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef enum:
    NEAREST, FURTHEST, AT_LEAST, AMONG, NEGATED, N_ATOMS, ATOMS

ALL = ALL_EVENTS
FIRST = FIRST_EVENT
LAST = LAST_EVENT
FOREVER = 2**61  # a lag that any time can be added to


cdef class EventShard:
    """The events that `n_steps` steps can see, sorted by channel and then by time.

    `atom` is -1 for a value that no clause names. `episode` indexes `episode_end`, the time after each one's last.
    Unless steps are times, `now` has each step's time, and `step` each event's step.
    """

    def __init__(self, n_steps, time, atom, episode, episode_end, channel_starts, channel_of_atom, now=None, step=None):
        named = np.flatnonzero(atom >= 0).astype(np.int32)
        keys = atom[named].astype(np.min_scalar_type(len(channel_of_atom)))  # NumPy sorts small integers by radix
        by_atom = named[np.argsort(keys, kind="stable")]
        atom_starts = np.r_[0, np.bincount(keys, minlength=len(channel_of_atom)).cumsum()].astype(np.int32)
        self.__setstate__(
            (n_steps, time, atom, episode, episode_end, channel_starts, channel_of_atom, now, step, by_atom, atom_starts)
        )

    def __reduce__(self):
        return blank_shard, (), self.arguments

    def __setstate__(self, arguments):
        """The arrays are used where they lie, which may be a read-only file."""
        self.arguments = arguments
        self.n_steps, self.time, self.atom, self.episode, self.episode_end = arguments[:5]
        self.channel_starts, self.channel_of_atom, self.now, self.step, self.by_atom, self.atom_starts = arguments[5:]
        self.steps_are_times = self.now is None
        if self.steps_are_times:
            self.step = self.time
        self.n_atoms = len(self.channel_of_atom)
        self.n_events = len(self.time)

    cdef (int64_t, int64_t) outermost_span(self, Py_ssize_t event, Py_ssize_t channel, int64_t among) noexcept nogil:
        """The times at which the event is its channel's first or last earlier one."""
        cdef int64_t start = self.time[event] + 1
        cdef int64_t stop = self.episode_end[self.episode[event]]
        if among == FIRST_EVENT:
            if event > self.channel_starts[channel] and self.episode[event - 1] == self.episode[event]:
                stop = start
        elif event + 1 < self.channel_starts[channel + 1]:
            stop = min(stop, self.time[event + 1] + 1)
        return start, stop

    def evaluate(self, const int64_t[::1] starts, const int64_t[::1] items):
        """Each conjunction's steps."""
        cdef Evaluator evaluator = Evaluator(self, starts)
        cdef Py_ssize_t nth, size
        found = []
        for nth in range(len(starts) - 1):
            with nogil:
                size = evaluator.evaluate(starts, items, nth)
            found.append(np.array(<int64_t[: size + 1]>evaluator.holds)[:size])
        return found

    def count_by_lag(self, const int64_t[::1] atoms, const int64_t[::1] steps, const int64_t[::1] edges):
        """Of these sorted steps, the positions of those that see any event of these atoms; and for each of those, its
        number of such events with a lag from edges[i] up to edges[i + 1].
        """
        cdef const int64_t[::1] times = np.asarray(self.time)[self.events_of(atoms)]
        cdef Py_ssize_t n_bands = len(edges) - 1
        cdef int64_t[::1] seeing = np.empty(len(steps), np.int64)
        cdef double[:, ::1] counts = np.empty((len(steps), n_bands))
        cdef int64_t[::1] n_older = np.zeros(n_bands + 1, np.int64)  # the events whose lag has reached each edge
        cdef const int64_t* first = &times[0] if len(times) else NULL
        cdef Py_ssize_t i, band, size = 0, episode = 0, n_before_episode = 0
        cdef int64_t now
        with nogil:
            for i in range(steps.shape[0]):
                now = steps[i] if self.steps_are_times else self.now[steps[i]]
                episode = count_below(&self.episode_end[0], self.episode_end.shape[0], now + 1, episode)
                if episode:
                    n_before_episode = count_below(first, times.shape[0], self.episode_end[episode - 1], n_before_episode)
                n_older[n_bands] = count_below(
                    first, times.shape[0], now - edges[n_bands] + 1, max(n_older[n_bands], n_before_episode)
                )
                if n_older[n_bands] == times.shape[0] or times[n_older[n_bands]] > now - edges[0]:
                    continue
                for band in reversed(range(n_bands)):
                    n_older[band] = count_below(
                        first, times.shape[0], now - edges[band] + 1, max(n_older[band], n_older[band + 1])
                    )
                    counts[size, band] = n_older[band] - n_older[band + 1]
                seeing[size] = i
                size += 1
        return np.asarray(seeing[:size]), np.asarray(counts[:size])

    def exposure_by_lag(self, const int64_t[::1] atoms, const int64_t[::1] edges):
        """The counts of `count_by_lag`, added up over all steps."""
        cdef const int32_t[::1] events = self.events_of(atoms)
        cdef uint64_t[::1] n_before = np.zeros(len(edges), np.uint64)  # the steps before each edge, over all events
        cdef Py_ssize_t i, edge, n_below
        cdef int64_t time, end
        with nogil:
            for edge in range(edges.shape[0]):
                n_below = 0
                for i in range(events.shape[0]):
                    end = self.episode_end[self.episode[events[i]]]
                    time = min(self.time[events[i]] + edges[edge], end)
                    if not self.steps_are_times:
                        time = n_below = count_below(&self.now[0], self.n_steps, time, n_below)
                    n_before[edge] += max(time, 0)
        return np.diff(n_before).astype(np.float64)  # the sums may have wrapped around, which cancels here

    def recency_levels(
        self, const int64_t[::1] atoms, const int64_t[::1] steps, int64_t nearest, Py_ssize_t nth, const int64_t[::1] ends
    ):
        """For each of these sorted steps: how many `ends` lie below the lag of its nth latest event of these atoms.

        Events with a lag below `nearest` do not count. If too few are left, all ends do.
        """
        cdef const int32_t[::1] events = self.events_of(atoms)
        cdef const int64_t[::1] times = np.asarray(self.time)[events]
        cdef uint8_t[::1] levels = np.full(len(steps), len(ends), np.uint8)
        cdef Py_ssize_t i, n_seen = 0
        cdef int64_t now
        if len(times) >= nth:
            with nogil:
                for i in range(steps.shape[0]):
                    now = steps[i] if self.steps_are_times else self.now[steps[i]]
                    n_seen = count_below(&times[0], times.shape[0], now - nearest + 1, n_seen)
                    if n_seen >= nth and now < self.episode_end[self.episode[events[n_seen - nth]]]:
                        levels[i] = count_below(&ends[0], ends.shape[0], now - times[n_seen - nth], 0)
        return np.asarray(levels)

    def outermost_atoms(self, Py_ssize_t channel, const int64_t[::1] steps, int64_t nearest, int64_t among):
        """For each of these sorted steps: its channel's FIRST or LAST atom with a lag from `nearest` up, or -1."""
        cdef int32_t[::1] atoms = np.full(len(steps), -1, np.int32)
        cdef Py_ssize_t i, first = self.channel_starts[channel], past = first, stop = self.channel_starts[channel + 1]
        cdef int64_t now
        with nogil:
            for i in range(steps.shape[0] if stop > first else 0):
                now = steps[i] if self.steps_are_times else self.now[steps[i]]
                past = count_below(&self.time[0], stop, now - nearest + 1, past)
                while first < past and self.episode_end[self.episode[first]] <= now:
                    first += 1
                if first < past:
                    atoms[i] = self.atom[first if among == FIRST_EVENT else past - 1]
        return np.asarray(atoms)

    def events_of(self, const int64_t[::1] atoms):
        """In order. The atoms share a channel."""
        lists = [self.by_atom[self.atom_starts[atom] : self.atom_starts[atom + 1]] for atom in atoms]
        return np.asarray(lists[0]) if len(lists) == 1 else np.sort(np.concatenate(lists))

    def fingerprint(self, const int64_t[::1] starts, const int64_t[::1] items, const int64_t[::1] among, int64_t first_step):
        """Per conjunction, its number of steps in `among` and a hash of them. Both add up over shards."""
        cdef Evaluator evaluator = Evaluator(self, starts, len(among))
        cdef uint64_t[:, ::1] result = np.zeros((len(starts) - 1, 2), np.uint64)
        cdef const int64_t* counted = &among[0] if len(among) else NULL
        cdef int64_t* both
        cdef Py_ssize_t nth, size, i
        with nogil:
            for nth in range(result.shape[0]):
                size = evaluator.evaluate(starts, items, nth)
                both = evaluator.spare
                for i in range(0, intersect(evaluator.holds, size, counted, among.shape[0], both), 2):
                    result[nth, 0] += both[i + 1] - both[i]
                    result[nth, 1] += scrambled(first_step + both[i + 1]) - scrambled(first_step + both[i])
        return np.asarray(result)


def blank_shard():
    """For unpickling, which then calls `__setstate__`."""
    return EventShard.__new__(EventShard)


cdef class Evaluator:
    """The room in which one thread evaluates conjunctions."""

    def __init__(self, EventShard shard, const int64_t[::1] starts, Py_ssize_t further_room=0):
        # A clause has at most an interval for each event of its channel, and one more if it is negated.
        longest_channel = np.diff(shard.channel_starts).max(initial=0)
        most_clauses = max(np.diff(starts).max(initial=0) // (ATOMS + 1), 1)
        self.shard = shard
        self.buffers = np.empty((3, 2 * most_clauses * (longest_channel + 2) + further_room), np.int64)
        self.holds = &self.buffers[0, 0]
        self.of_clause = &self.buffers[1, 0]
        self.spare = &self.buffers[2, 0]
        self.matches = np.empty(longest_channel + 1, np.int32)
        self.is_wanted = np.zeros(shard.n_atoms + 1, np.uint8)

    cdef Py_ssize_t evaluate(self, const int64_t[::1] starts, const int64_t[::1] items, Py_ssize_t nth) noexcept nogil:
        """Leave the steps of a conjunction in `holds`, and return the length of that list."""
        cdef Py_ssize_t of_clause, size = 2, at = starts[nth]
        self.holds[0] = 0
        self.holds[1] = self.shard.n_steps
        while at < starts[nth + 1] and size:
            of_clause = self.clause(&items[at])
            if items[at + NEGATED]:
                of_clause = complement(self.of_clause, of_clause, self.shard.n_steps, self.spare)
                self.of_clause, self.spare = self.spare, self.of_clause
            size = intersect(self.holds, size, self.of_clause, of_clause, self.spare)
            self.holds, self.spare = self.spare, self.holds
            at += ATOMS + items[at + N_ATOMS]
        return size

    cdef Py_ssize_t clause(self, const int64_t* clause) noexcept nogil:
        """As `evaluate`, for one clause without its negation, into `of_clause`. Steps may lie outside the shard."""
        cdef Py_ssize_t i, event, oldest, size = 0, n_below = 0
        cdef Py_ssize_t n_matches = self.match(clause + ATOMS, clause[N_ATOMS])
        cdef Py_ssize_t channel = self.shard.channel_of_atom[clause[ATOMS]]
        cdef bint is_own_step = clause[FURTHEST] == 0
        cdef int64_t start, stop
        cdef int64_t* found = self.of_clause
        for i in range(clause[AT_LEAST] - 1, n_matches):
            event = self.matches[i]
            if is_own_step:
                start = self.shard.step[event]
                stop = start + 1
            elif clause[AMONG] != ALL_EVENTS:
                start, stop = self.shard.outermost_span(event, channel, clause[AMONG])
            else:  # from when this event enters the window until the oldest that is needed leaves it
                oldest = self.matches[i + 1 - clause[AT_LEAST]]
                start = self.shard.time[event] + clause[NEAREST]
                stop = min(self.shard.time[oldest] + clause[FURTHEST] + 1, self.shard.episode_end[self.shard.episode[oldest]])
            size = append(found, size, start, stop)
        if self.shard.steps_are_times or is_own_step:
            return size
        n_matches = size
        size = 0
        for i in range(0, n_matches, 2):
            start = n_below = count_below(&self.shard.now[0], self.shard.n_steps, found[i], n_below)
            stop = n_below = count_below(&self.shard.now[0], self.shard.n_steps, found[i + 1], n_below)
            size = append(found, size, start, stop)
        return size

    cdef Py_ssize_t match(self, const int64_t* atoms, Py_ssize_t n_atoms) noexcept nogil:
        """List the events of these atoms in `matches`, in order."""
        cdef Py_ssize_t i, n_matches = 0, channel = self.shard.channel_of_atom[atoms[0]]
        if n_atoms == 1:
            for i in range(self.shard.atom_starts[atoms[0]], self.shard.atom_starts[atoms[0] + 1]):
                self.matches[n_matches] = self.shard.by_atom[i]
                n_matches += 1
            return n_matches
        for i in range(n_atoms):
            self.is_wanted[atoms[i] + 1] = True
        for i in range(self.shard.channel_starts[channel], self.shard.channel_starts[channel + 1]):
            self.matches[n_matches] = i
            n_matches += self.is_wanted[self.shard.atom[i] + 1]
        for i in range(n_atoms):
            self.is_wanted[atoms[i] + 1] = False
        return n_matches


cdef inline Py_ssize_t append(int64_t* intervals, Py_ssize_t size, int64_t start, int64_t stop) noexcept nogil:
    """Add an interval that neither starts nor stops before the last one does."""
    if start >= stop:
        return size
    if size and start <= intervals[size - 1]:
        intervals[size - 1] = stop
        return size
    intervals[size] = start
    intervals[size + 1] = stop
    return size + 2


cdef Py_ssize_t complement(const int64_t* intervals, Py_ssize_t size, int64_t n_steps, int64_t* others) noexcept nogil:
    cdef Py_ssize_t i, n_others = 0
    cdef int64_t start = 0
    for i in range(0, size, 2):
        n_others = append(others, n_others, start, intervals[i])
        start = intervals[i + 1]
    return append(others, n_others, start, n_steps)


cdef Py_ssize_t intersect(
    const int64_t* one, Py_ssize_t n_one, const int64_t* other, Py_ssize_t n_other, int64_t* both
) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0, size = 0
    cdef bint one_stops_first
    while i < n_one and j < n_other:
        both[size] = max(one[i], other[j])
        both[size + 1] = min(one[i + 1], other[j + 1])
        size += 2 * (both[size] < both[size + 1])
        one_stops_first = one[i + 1] < other[j + 1]
        i += 2 * one_stops_first
        j += 2 * (not one_stops_first)
    return size


cdef inline uint64_t scrambled(uint64_t x) noexcept nogil:
    """SplitMix64."""
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31
