"""A run of steps as events, and the evaluation of history features on it.

An *atom* is one value of one channel, and a *slot* is an atom at a lag: slot = lag * n_atoms + atom.
Conjunctions come as CSR lists (`starts`, `slots`). An item of a list is a slot, or a *clause* of several numbers:

    ANY_OF or NONE_OF, the nearest lag, the number of lags, the number of atoms, the atoms

It holds where any, or none, of these atoms occurred at these lags. Sets of rows are little-endian bitsets.
"""

import numpy as np

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from swar._kernels.simd cimport SIMD_LIST_SLACK, SIMD_MAX_BYTES, active

cdef enum:
    ANY_MARK = -1
    NONE_MARK = -2
    HUGE_PAGE_BYTES = 2097152
    CLAUSE_HEADER = 4  # the numbers before a clause's atoms
    FEW_CODES = 16  # a vectorised pass for each is then faster than one pass through a table
    MARKED_ROWS = 8192  # at once, so that those passes stay in the first cache
    TILE_ROWS = 512  # that are transposed at once, in local arrays, which the compiler can vectorise
    TILE_BYTES = 64  # of a bit column
    TILE_WORDS = 8

ANY_OF = ANY_MARK
NONE_OF = NONE_MARK

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t


cdef inline void mark(uint8_t* plane, const int8_t* codes, Py_ssize_t n_rows, int8_t code, uint8_t bit) noexcept nogil:
    """Sets the bit in each row that has the code. A *plane* has a byte for each row, and in it a bit for each atom."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        plane[i] |= bit & -(codes[i] == code)


cdef inline void copy_to_rows(
    const uint8_t* planes, Py_ssize_t plane_bytes, Py_ssize_t n_planes, uint8_t* rows, Py_ssize_t row_bytes, Py_ssize_t n_rows
) noexcept nogil:
    """Transposes a tile of at most eight planes into rows. Each row gets eight bytes all the same."""
    cdef uint8_t by_plane[8][TILE_ROWS]
    cdef uint8_t by_row[TILE_ROWS][8]
    cdef Py_ssize_t plane, row
    for plane in range(8):
        if plane < n_planes:
            memcpy(by_plane[plane], planes + plane * plane_bytes, n_rows)
        else:
            memset(by_plane[plane], 0, TILE_ROWS)
    for row in range(n_rows):
        for plane in range(8):
            by_row[row][plane] = by_plane[plane][row]
    for row in range(n_rows):
        memcpy(rows + row * row_bytes, by_row[row], 8)


cdef inline void copy_to_columns(const uint8_t* plane, uint64_t* columns, Py_ssize_t column_words) noexcept nogil:
    """Transposes a tile of one plane into its atoms' columns.

    Every eighth row goes to one line, and lines then trade bits until each has one atom.
    """
    cdef uint8_t spread[8][TILE_BYTES]
    cdef uint64_t lines[8][TILE_WORDS]
    cdef Py_ssize_t group, line
    for group in range(TILE_BYTES):
        for line in range(8):
            spread[line][group] = plane[8 * group + line]
    memcpy(lines, spread, TILE_ROWS)
    trade_bits(&lines[0][0], 1, 0x5555555555555555ULL)
    trade_bits(&lines[0][0], 2, 0x3333333333333333ULL)
    trade_bits(&lines[0][0], 4, 0x0F0F0F0F0F0F0F0FULL)
    for line in range(8):
        memcpy(columns + line * column_words, lines[line], TILE_BYTES)


cdef inline void trade_bits(uint64_t* lines, int distance, uint64_t mask) noexcept nogil:
    cdef uint64_t* near
    cdef uint64_t* far
    cdef uint64_t traded
    cdef int line, word
    for line in range(8):
        if not line & distance:
            near = lines + line * TILE_WORDS
            far = near + distance * TILE_WORDS
            for word in range(TILE_WORDS):
                traded = (near[word] >> distance ^ far[word]) & mask
                far[word] ^= traded
                near[word] ^= traded << distance


cdef zero_bytes(Py_ssize_t size):
    """NumPy asks Linux for huge pages for a large array, which spare many page faults, but only where aligned."""
    if size < HUGE_PAGE_BYTES:
        return np.zeros(size, np.uint8)
    room = np.zeros(size + HUGE_PAGE_BYTES, np.uint8)
    return room[-room.ctypes.data % HUGE_PAGE_BYTES :][:size]


cdef class Shard:
    """The events of `len(depth)` rows, after `horizon` rows of context.

    `depth` is how far each row can look back in its episode, at most `horizon`. `place` renumbers the atoms so
    that the `n_dense` frequent ones come first. Those are held as bits, by row and by atom; the rare ones as
    lists, likewise. Memory so follows the number of events, however many atoms there are.
    """

    def __init__(self, const uint16_t[::1] depth, Py_ssize_t horizon, const int32_t[::1] place, Py_ssize_t n_dense):
        self.depth = depth
        self.horizon = horizon
        self.place = place
        self.n_dense = n_dense
        self.measure()
        n_tiles = (64 * (horizon // 64 + self.n_words + 2) + TILE_ROWS - 1) // TILE_ROWS
        column_words = n_tiles * TILE_WORDS
        of_columns = 64 * self.row_bytes * column_words
        bits = zero_bytes(of_columns + (horizon + self.n_rows + 8) * self.row_bytes + SIMD_MAX_BYTES)
        self.bit_columns = bits[:of_columns].view(np.uint64).reshape(8 * self.row_bytes, column_words)
        self.bit_rows = bits[of_columns:]
        self.set_rare(*(np.zeros(n, np.int32) for n in (horizon + self.n_rows + 1, 0, self.n_atoms - n_dense + 1, 0)))
        # The depths' binary digits, as far as any row is shallower than the horizon.
        n_words = (np.flatnonzero(np.asarray(depth) < horizon).max(initial=-1) + 64) // 64
        padded = np.resize(np.asarray(depth[: 64 * n_words]), 64 * n_words)
        digits = padded & (1 << np.arange(int(horizon).bit_length(), dtype=np.uint16)[:, None])
        self.depth_digits = np.packbits(digits, axis=1, bitorder="little").view(np.uint64)
        self.n_shallow_words = n_words

    cdef void measure(self):
        self.n_rows = len(self.depth)
        self.n_atoms = len(self.place)
        self.n_words = (self.n_rows + 63) // 64
        self.row_bytes = (self.n_dense + 7) // 8

    def __reduce__(self):
        views = [self.depth, self.place, self.bit_rows, self.bit_columns, self.depth_digits]
        rare = [self.rare_row_starts, self.rare_by_row, self.rare_atom_starts, self.rare_by_atom]
        numbers = self.horizon, self.n_dense, self.n_dense_events, self.n_shallow_words
        return restore, (numbers, [np.asarray(view) for view in views], [np.asarray(view) for view in rare])

    def add_dense(self, const code_t[::1] codes, const int32_t[::1] places, Py_ssize_t first_row, const int32_t[::1] rows=None):
        """Record events of frequent atoms: places[code + 1], if frequent, in row first_row + rows[i] or first_row + i.

        Rows count from the start of the context. A place of -1 is no event. Call `finish` after the last of them.
        Until then, the room of each eight bit columns holds a byte per row, so that a channel is written in order.
        """
        cdef int64_t[::1] byte = np.zeros(len(places), np.int64)
        cdef uint8_t[::1] bit = np.zeros(len(places), np.uint8)
        cdef Py_ssize_t i, code, stretch, first, length, n_frequent = 0
        for code in range(len(places)):
            if 0 <= places[code] < self.n_dense:
                byte[code] = (places[code] >> 3) * 64 * self.bit_columns.shape[1]
                bit[code] = 1 << (places[code] & 7)
                n_frequent += 1
        if not n_frequent:
            return
        cdef bint listed = rows is not None
        cdef uint8_t* planes = <uint8_t*>&self.bit_columns[0, 0] + first_row
        cdef bint by_code = code_t is int8_t and not listed and n_frequent <= FEW_CODES
        with nogil:
            if by_code:
                for stretch in range((codes.shape[0] + MARKED_ROWS - 1) // MARKED_ROWS):
                    first = stretch * MARKED_ROWS
                    length = min(codes.shape[0] - first, <Py_ssize_t>MARKED_ROWS)
                    for code in range(min(bit.shape[0], 129)):
                        if bit[code]:
                            mark(planes + byte[code] + first, <const int8_t*>&codes[first], length, code - 1, bit[code])
            else:
                for i in range(codes.shape[0]):
                    code = codes[i] + 1
                    planes[byte[code] + (rows[i] if listed else i)] |= bit[code]

    def finish(self):
        """Copy the bytes into the bit rows, and turn them into bit columns."""
        if not self.n_dense:
            return
        cdef Py_ssize_t row_bytes = self.row_bytes, column_words = self.bit_columns.shape[1]
        cdef Py_ssize_t plane_bytes = 64 * column_words, n_rows = self.horizon + self.n_rows
        cdef Py_ssize_t tile, first, eight, byte
        cdef uint8_t* rows = <uint8_t*>&self.bit_rows[0]
        cdef uint64_t* columns = <uint64_t*>&self.bit_columns[0, 0]
        cdef uint8_t* planes = <uint8_t*>columns
        cdef uint8_t[::1] plane = np.empty(plane_bytes, np.uint8)
        cdef uint64_t digest[2]
        with nogil:
            for tile in range((n_rows + TILE_ROWS - 1) // TILE_ROWS):
                first = tile * TILE_ROWS
                for eight in reversed(range((row_bytes + 7) // 8)):  # the last spills into a row that is written later
                    byte = 8 * eight
                    copy_to_rows(
                        planes + byte * plane_bytes + first, plane_bytes, row_bytes - byte,
                        rows + first * row_bytes + byte, row_bytes, min(n_rows - first, <Py_ssize_t>TILE_ROWS),
                    )
            for byte in range(row_bytes):
                memcpy(&plane[0], planes + byte * plane_bytes, plane_bytes)
                for tile in range(plane_bytes // TILE_ROWS):
                    first = tile * TILE_ROWS
                    copy_to_columns(&plane[first], columns + 8 * byte * column_words + first // 64, column_words)
            active().digest(columns, 8 * row_bytes * column_words, 0, digest)
        self.n_dense_events = digest[0]

    def set_rare(self, row_starts, by_row, atom_starts, by_atom):
        """Record the rows x rare atoms matrix, in CSR and in CSC form, without duplicates."""
        self.rare_row_starts = row_starts
        self.rare_by_row = by_row
        self.rare_atom_starts = atom_starts
        self.rare_by_atom = by_atom

    cdef void bits_of(self, const int32_t* slots, Py_ssize_t n_slots, const uint64_t* among, uint64_t* scratch) noexcept nogil:
        """Leave the rows of `among` where all slots hold at the start of `scratch`, which has 4 * n_words words."""
        cdef uint64_t* holds = scratch
        cdef uint64_t* spare = scratch + self.n_words
        cdef Py_ssize_t i = 0, deepest = 0
        memcpy(holds, among, 8 * self.n_words)
        while i < n_slots:
            if slots[i] >= 0:
                self.require(holds, slots[i] % self.n_atoms, slots[i] // self.n_atoms, spare)
                deepest = max(deepest, slots[i] // self.n_atoms)
                i += 1
            else:
                self.require_clause(holds, slots + i, spare)
                i += CLAUSE_HEADER + slots[i + 3]
        self.require_depth(holds, deepest, spare)

    cdef void require_clause(self, uint64_t* holds, const int32_t* clause, uint64_t* spare) noexcept nogil:
        """Keep the rows of `holds` where the clause holds. `spare` has 3 * n_words words."""
        cdef uint64_t* occurred = spare + self.n_words
        cdef uint64_t* member = spare + 2 * self.n_words
        cdef bint negated = clause[0] == NONE_MARK
        cdef Py_ssize_t lag, nth, word
        memset(occurred, 0, 8 * self.n_words)
        for lag in range(clause[1], clause[1] + clause[2]):
            if not negated:  # a row too shallow for this lag is so for the further ones
                self.require_depth(holds, lag, spare)
            for nth in range(clause[3]):
                memcpy(member, holds, 8 * self.n_words)
                self.require(member, clause[CLAUSE_HEADER + nth], lag, spare)
                if negated:
                    self.require_depth(member, lag, spare)
                for word in range(self.n_words):
                    occurred[word] |= member[word]
        for word in range(self.n_words):
            holds[word] = holds[word] & ~occurred[word] if negated else occurred[word]

    cdef void require(self, uint64_t* holds, Py_ssize_t atom, Py_ssize_t lag, uint64_t* spare) noexcept nogil:
        """Keep the rows of `holds` that have the atom at this lag, even in an earlier episode."""
        cdef Py_ssize_t event, row, word, place = self.place[atom]
        if place < self.n_dense:
            active().and_shifted(holds, &self.bit_columns[place, 0], self.horizon - lag, self.n_words)
            return
        memset(spare, 0, 8 * self.n_words)
        for event in range(self.rare_atom_starts[place - self.n_dense], self.rare_atom_starts[place - self.n_dense + 1]):
            row = self.rare_by_atom[event] - self.horizon + lag
            if 0 <= row < self.n_rows:
                spare[row >> 6] |= <uint64_t>1 << (row & 63)
        for word in range(self.n_words):
            holds[word] &= spare[word]

    cdef void require_depth(self, uint64_t* holds, Py_ssize_t least, uint64_t* deep) noexcept nogil:
        """holds &= depth >= least, compared digit by digit from the lowest."""
        cdef Py_ssize_t digit, word, n_words = self.n_shallow_words
        cdef const uint64_t* digits
        memset(deep, 255, 8 * n_words)
        for digit in range(self.depth_digits.shape[0] if n_words else 0):
            digits = &self.depth_digits[digit, 0]
            for word in range(n_words):
                deep[word] = deep[word] & digits[word] if least >> digit & 1 else deep[word] | digits[word]
        for word in range(n_words):
            holds[word] &= deep[word]

    cdef Py_ssize_t rows_of(
        self, const int32_t* slots, Py_ssize_t n_slots, const uint64_t* among, uint64_t* scratch, int32_t* rows
    ) noexcept nogil:
        """List the rows of `bits_of`. The list needs room for SIMD_LIST_SLACK more."""
        self.bits_of(slots, n_slots, among, scratch)
        return active().list_bits(scratch, self.n_words, rows)

    def evaluate(self, const int64_t[::1] starts, const int32_t[::1] slots, const uint64_t[::1] among):
        """The rows x conjunctions indicator matrix, as CSC `indptr` and `indices`."""
        cdef uint64_t[::1] scratch = np.empty(4 * self.n_words, np.uint64)
        cdef int64_t[::1] ends = np.zeros(len(starts), np.int64)
        cdef int32_t[::1] rows
        cdef Py_ssize_t c = 0, n_conjunctions = len(starts) - 1
        cdef const int32_t* first = start_of(slots)
        found = np.empty(0, np.int32)
        while c < n_conjunctions:
            earlier = found[: ends[c]]
            found = np.empty(2 * (ends[c] + self.n_rows + SIMD_LIST_SLACK), np.int32)  # untouched room costs nothing
            found[: ends[c]] = earlier
            rows = found
            with nogil:
                while c < n_conjunctions and ends[c] + self.n_rows + SIMD_LIST_SLACK <= rows.shape[0]:
                    ends[c + 1] = ends[c] + self.rows_of(
                        first + starts[c], starts[c + 1] - starts[c], &among[0], &scratch[0], &rows[ends[c]]
                    )
                    c += 1
        return np.asarray(ends), found[: ends[c]].copy()

    def fingerprint(self, const int64_t[::1] starts, const int32_t[::1] slots, const uint64_t[::1] among, uint64_t first_step):
        """Per conjunction, its number of rows and a hash of them. Both add up over shards."""
        cdef uint64_t[::1] scratch = np.empty(4 * self.n_words, np.uint64)
        cdef uint64_t[:, ::1] result = np.zeros((len(starts) - 1, 2), np.uint64)
        cdef const int32_t* first = start_of(slots)
        cdef Py_ssize_t c
        with nogil:
            for c in range(result.shape[0]):
                self.bits_of(first + starts[c], starts[c + 1] - starts[c], &among[0], &scratch[0])
                active().digest(&scratch[0], self.n_words, first_step // 64, &result[c, 0])
        return np.asarray(result)


def restore(numbers, views, rare):
    """Unpickle a shard. Its arrays are used where they lie, which may be a read-only file."""
    cdef Shard shard = Shard.__new__(Shard)
    shard.horizon, shard.n_dense, shard.n_dense_events, shard.n_shallow_words = numbers
    shard.depth, shard.place, shard.bit_rows, shard.bit_columns, shard.depth_digits = views
    shard.set_rare(*rare)
    shard.measure()
    return shard
