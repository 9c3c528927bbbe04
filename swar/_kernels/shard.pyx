"""A run of steps as events, and the evaluation of history features on it.

An *atom* is one value of one channel, and a *slot* is an atom at a lag: slot = lag * n_atoms + atom.
Conjunctions of slots come as CSR lists (`starts`, `slots`). Sets of rows are little-endian bitsets.
"""

import numpy as np

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from swar._kernels.simd cimport SIMD_MAX_BYTES, active, lowest_bit

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t


cdef class Shard:
    """The events of `len(depth)` rows, after `horizon` rows of context.

    `depth` is how far each row can look back in its episode, at most `horizon`. `place` renumbers the atoms so
    that the `n_dense` frequent ones come first. Those are held as bits, by row and by atom; the rare ones as
    lists, likewise. Memory so follows the number of events, however many atoms there are.
    """

    def __init__(self, const uint16_t[::1] depth, Py_ssize_t horizon, const int32_t[::1] place, Py_ssize_t n_dense):
        self.depth, self.horizon, self.place, self.n_dense = depth, horizon, place, n_dense
        self.n_rows, self.n_atoms = len(depth), len(place)
        self.n_words = (self.n_rows + 63) // 64
        self.row_bytes = (n_dense + 7) // 8
        self.bit_rows = np.zeros((horizon + self.n_rows) * self.row_bytes + SIMD_MAX_BYTES, np.uint8)
        self.bit_columns = np.zeros((n_dense, horizon // 64 + self.n_words + 2), np.uint64)
        self.set_rare(*(np.zeros(n, np.int32) for n in (horizon + self.n_rows + 1, 0, self.n_atoms - n_dense + 1, 0)))

    def add_dense(self, const code_t[::1] codes, const int32_t[::1] places, Py_ssize_t first_row, const int32_t[::1] rows=None):
        """Record events of frequent atoms: places[code + 1], if frequent, in row first_row + rows[i] or first_row + i.

        Rows count from the start of the context. A place of -1 is no event.
        """
        cdef Py_ssize_t i, row, place, n_events = 0, row_bytes = self.row_bytes, n_dense = self.n_dense
        cdef Py_ssize_t column_words = self.bit_columns.shape[1]
        cdef bint listed = rows is not None
        cdef uint8_t* bit_rows = &self.bit_rows[0]
        cdef uint64_t* bit_columns = &self.bit_columns[0, 0]
        with nogil:
            for i in range(codes.shape[0]):
                place = places[codes[i] + 1]
                if 0 <= place < n_dense:
                    row = first_row + (rows[i] if listed else i)
                    bit_rows[row * row_bytes + (place >> 3)] |= 1 << (place & 7)
                    bit_columns[place * column_words + (row >> 6)] |= <uint64_t>1 << (row & 63)
                    n_events += 1
        self.n_dense_events += n_events

    def set_rare(self, row_starts, by_row, atom_starts, by_atom):
        """Record the rows x rare atoms matrix, in CSR and in CSC form, without duplicates."""
        self.rare_row_starts, self.rare_by_row = row_starts, by_row
        self.rare_atom_starts, self.rare_by_atom = atom_starts, by_atom

    cdef Py_ssize_t rows_of(
        self, const int32_t* slots, Py_ssize_t n_slots, const uint64_t* among, uint64_t* scratch, int32_t* rows
    ) noexcept nogil:
        """List the rows of `among` where all slots hold. `scratch` has 2 * n_words words."""
        cdef uint64_t* holds = scratch
        cdef uint64_t* rare = scratch + self.n_words
        cdef Py_ssize_t i, event, word, row, lag, place, deepest = 0, n_found = 0
        cdef uint64_t bits
        memcpy(holds, among, 8 * self.n_words)
        for i in range(n_slots):
            lag, place = slots[i] // self.n_atoms, self.place[slots[i] % self.n_atoms]
            deepest = max(deepest, lag)
            if place < self.n_dense:
                active().and_shifted(holds, &self.bit_columns[place, 0], self.horizon - lag, self.n_words)
                continue
            memset(rare, 0, 8 * self.n_words)
            place -= self.n_dense
            for event in range(self.rare_atom_starts[place], self.rare_atom_starts[place + 1]):
                row = self.rare_by_atom[event] - self.horizon + lag
                if 0 <= row < self.n_rows:
                    rare[row >> 6] |= <uint64_t>1 << (row & 63)
            for word in range(self.n_words):
                holds[word] &= rare[word]
        for word in range(self.n_words):
            bits = holds[word]
            while bits:
                row = 64 * word + lowest_bit(bits)
                rows[n_found] = row
                n_found += self.depth[row] >= deepest
                bits &= bits - 1
        return n_found

    def evaluate(self, const int64_t[::1] starts, const int32_t[::1] slots, const uint64_t[::1] among):
        """The rows x conjunctions indicator matrix, as CSC `indptr` and `indices`."""
        cdef uint64_t[::1] scratch = np.empty(2 * self.n_words, np.uint64)
        cdef int64_t[::1] ends = np.zeros(len(starts), np.int64)
        cdef int32_t[::1] rows
        cdef Py_ssize_t c = 0, n_conjunctions = len(starts) - 1
        found = np.empty(0, np.int32)
        while c < n_conjunctions:
            found = np.concatenate([found[: ends[c]], np.empty(ends[c] + 4 * self.n_rows, np.int32)])
            rows = found
            with nogil:
                while c < n_conjunctions and ends[c] + self.n_rows <= rows.shape[0]:
                    ends[c + 1] = ends[c] + self.rows_of(
                        &slots[starts[c]], starts[c + 1] - starts[c], &among[0], &scratch[0], &rows[ends[c]]
                    )
                    c += 1
        return np.asarray(ends), found[: ends[c]].copy()

    def fingerprint(self, const int64_t[::1] starts, const int32_t[::1] slots, const uint64_t[::1] among, uint64_t first_step):
        """Per conjunction, its number of rows and a sum of their hashes. Both add up over shards."""
        cdef uint64_t[::1] scratch = np.empty(2 * self.n_words, np.uint64)
        cdef int32_t[::1] rows = np.empty(self.n_rows, np.int32)
        cdef uint64_t[:, ::1] result = np.zeros((len(starts) - 1, 2), np.uint64)
        cdef Py_ssize_t c, i, n_found
        cdef uint64_t total
        with nogil:
            for c in range(result.shape[0]):
                n_found = self.rows_of(&slots[starts[c]], starts[c + 1] - starts[c], &among[0], &scratch[0], &rows[0])
                total = 0
                for i in range(n_found):
                    total += splitmix(first_step + rows[i])
                result[c, 0], result[c, 1] = n_found, total
        return np.asarray(result)


cdef inline uint64_t splitmix(uint64_t x) noexcept nogil:
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)
