"""Scores every candidate `parent AND slot` without building any of them."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from swar._kernels.shard cimport Shard, start_of
from swar._kernels.simd cimport SIMD_COUNT_BATCH, SIMD_LIST_SLACK, SIMD_MAX_BYTES, active, lowest_bit

cdef enum:
    BULK_WIDTH = 4  # the most columns for which `Histogram` adds its counts in whole vectors
    FEW_CELLS = 4  # up to this many, `filter_by_cell` is faster than `sort_by_cell`


def candidate_sums(
    Shard shard,
    const uint64_t[::1] among,
    const int64_t[::1] parent_starts,
    const int32_t[::1] parent_slots,
    const int64_t[::1] candidate_starts,
    const int32_t[::1] candidate_slots,
    const int32_t[::1] cell_of_row,
    const int32_t[::1] cell_group,
    const int32_t[::1] cell_class,
    const double[::1] cell_weight,
    const double[:, ::1] expected,
    const int32_t[:, ::1] observed_columns,
):
    """Sum a vector per row over the rows of each candidate: the table is candidates x columns.

    Parent p owns the candidates candidate_starts[p]:candidate_starts[p + 1], whose slots are distinct; the slot -1
    stands for the parent alone. The rows of a cell share their vector: expected[cell_group], less 1 in each of
    observed_columns[cell_class] that is not negative, all times cell_weight unless that is None. With probabilities
    for `expected`, the sums are gradients.
    """
    cdef double[:, ::1] table = np.zeros((len(candidate_slots), expected.shape[1]))
    cdef Histogram histogram = Histogram(shard, table)
    cdef Parents parents = Parents(shard, among, parent_starts, parent_slots)
    cdef int32_t[::1] rows = parents.rows
    cdef int32_t[::1] by_cell = np.empty(shard.n_rows + 1, np.int32)
    cdef Py_ssize_t n_classes = len(observed_columns)
    cdef Py_ssize_t most = max(len(cell_group), len(expected), n_classes)
    cdef int32_t[::1] cells = np.empty(most + 1, np.int32)
    cdef int32_t[::1] cell_end = np.zeros(most, np.int32)
    cdef int32_t[::1] last_parent = np.full(len(expected), -1, np.int32)
    cdef double[::1] vector = np.empty(expected.shape[1])
    cdef Py_ssize_t parent, n_found, n_cells, n_groups, i, j, cell, begin
    cdef Py_ssize_t n_observed = observed_columns.shape[1]
    cdef const int32_t* observed = &observed_columns[0, 0] if n_observed else NULL
    cdef bint weighted = cell_weight is not None
    with nogil:
        for parent in range(parent_starts.shape[0] - 1):
            n_found = parents.list_rows(parent)
            if n_found == 0:
                continue
            if cell_group.shape[0] <= FEW_CELLS:
                n_cells = filter_by_cell(
                    &rows[0], n_found, &cell_of_row[0], cell_group.shape[0], &by_cell[0], &cells[0], &cell_end[0]
                )
            else:
                n_cells = sort_by_cell(&rows[0], n_found, &cell_of_row[0], NULL, &by_cell[0], &cells[0], &cell_end[0])
            histogram.open(&candidate_slots[0], candidate_starts[parent], candidate_starts[parent + 1])
            n_groups = n_cells
            if not weighted and n_cells > 2 * n_classes > 4:
                n_groups = 0
                for i in range(n_cells):
                    n_groups += last_parent[cell_group[cells[i]]] != parent
                    last_parent[cell_group[cells[i]]] = parent
            if 2 * (n_groups + n_classes) < n_cells:
                # With many classes, a pass by group for `expected` and one by class count far more rows at a time.
                for i in range(n_cells):
                    cell_end[cells[i]] = 0
                n_cells = sort_by_cell(
                    &rows[0], n_found, &cell_of_row[0], &cell_group[0], &by_cell[0], &cells[0], &cell_end[0]
                )
                begin = 0
                for i in range(n_cells):
                    histogram.add(&by_cell[begin], cell_end[cells[i]] - begin, &expected[cells[i], 0])
                    begin = cell_end[cells[i]]
                    cell_end[cells[i]] = 0
                n_cells = sort_by_cell(
                    &rows[0], n_found, &cell_of_row[0], &cell_class[0], &by_cell[0], &cells[0], &cell_end[0]
                )
                begin = 0
                for i in range(n_cells):
                    memset(&vector[0], 0, 8 * vector.shape[0])
                    observe(&vector[0], observed + cells[i] * n_observed, n_observed)
                    histogram.add(&by_cell[begin], cell_end[cells[i]] - begin, &vector[0])
                    begin = cell_end[cells[i]]
                    cell_end[cells[i]] = 0
                n_cells = 0
            begin = 0
            for i in range(n_cells):
                cell = cells[i]
                memcpy(&vector[0], &expected[cell_group[cell], 0], 8 * vector.shape[0])
                observe(&vector[0], observed + cell_class[cell] * n_observed, n_observed)
                if weighted:
                    for j in range(vector.shape[0]):
                        vector[j] *= cell_weight[cell]
                histogram.add(&by_cell[begin], cell_end[cell] - begin, &vector[0])
                begin = cell_end[cell]
                cell_end[cell] = 0
            histogram.close()
    return np.asarray(table)


def candidate_rows(
    Shard shard,
    const uint64_t[::1] among,
    const int64_t[::1] parent_starts,
    const int32_t[::1] parent_slots,
    const int64_t[::1] candidate_starts,
    const int32_t[::1] candidate_slots,
):
    """Each pair of a candidate and a row on which it holds, as two arrays. Candidates are as for `candidate_sums`."""
    cdef Histogram histogram = Histogram(shard, np.zeros((1, 1)))
    cdef Parents parents = Parents(shard, among, parent_starts, parent_slots)
    cdef int32_t[::1] rows = parents.rows
    cdef int32_t[:, ::1] pairs = np.empty((shard.n_rows + len(histogram.hits), 2), np.int32)
    cdef Py_ssize_t parent, n_found, i, j, n_hits, n_pairs = 0
    with nogil:
        for parent in range(parent_starts.shape[0] - 1):
            n_found = parents.list_rows(parent)
            histogram.open(&candidate_slots[0], candidate_starts[parent], candidate_starts[parent + 1])
            for i in range(n_found):
                n_hits = histogram.list_dense(rows[i]) if histogram.n_counted else 0
                if histogram.any_rare:
                    n_hits = histogram.list_rare(rows[i], n_hits)
                histogram.hits[n_hits] = histogram.own_target
                n_hits += histogram.own_target >= 0
                if n_pairs + n_hits > pairs.shape[0]:
                    with gil:
                        pairs = np.concatenate([pairs, np.empty_like(pairs)])
                for j in range(n_hits):
                    pairs[n_pairs + j, 0] = histogram.hits[j]
                    pairs[n_pairs + j, 1] = rows[i]
                n_pairs += n_hits
            histogram.close()
    return np.asarray(pairs)[:n_pairs].T


cdef inline void observe(double* vector, const int32_t* columns, Py_ssize_t n_columns) noexcept nogil:
    """Subtract 1 in each of the columns that is not negative."""
    cdef Py_ssize_t j
    for j in range(n_columns):
        if columns[j] >= 0:
            vector[columns[j]] -= 1


cdef inline Py_ssize_t sort_by_cell(
    const int32_t* rows, Py_ssize_t n_rows, const int32_t* cell_of_row, const int32_t* merged, int32_t* by_cell,
    int32_t* cells, int32_t* cell_end,
) noexcept nogil:
    """A counting sort that visits only the cells which occur, and lists them. `cell_end` must come zeroed.

    Unless NULL, `merged` renumbers the cells.
    """
    cdef Py_ssize_t i, cell, size, n_cells = 0, total = 0
    for i in range(n_rows):
        cell = merged[cell_of_row[rows[i]]] if merged else cell_of_row[rows[i]]
        cells[n_cells] = cell
        n_cells += cell_end[cell] == 0
        cell_end[cell] += 1
    for i in range(n_cells):
        size = cell_end[cells[i]]
        cell_end[cells[i]] = total
        total += size
    for i in range(n_rows):
        cell = merged[cell_of_row[rows[i]]] if merged else cell_of_row[rows[i]]
        by_cell[cell_end[cell]] = rows[i]
        cell_end[cell] += 1
    return n_cells


cdef inline Py_ssize_t filter_by_cell(
    const int32_t* rows, Py_ssize_t n_rows, const int32_t* cell_of_row, Py_ssize_t n_possible, int32_t* by_cell,
    int32_t* cells, int32_t* cell_end,
) noexcept nogil:
    """`sort_by_cell` in a pass per cell. With few cells, each of that sort's counts would wait for the one before.

    `by_cell` needs room for one more row.
    """
    cdef Py_ssize_t i, cell, begin, n_cells = 0, end = 0
    for cell in range(n_possible):
        begin = end
        for i in range(n_rows):
            by_cell[end] = rows[i]
            end += cell_of_row[rows[i]] == cell
        if end > begin:
            cells[n_cells] = cell
            cell_end[cell] = end
            n_cells += 1
    return n_cells


cdef class Parents:
    """Packed conjunctions, whose rows are listed for one at a time."""

    cdef Shard shard
    cdef const uint64_t[::1] among
    cdef const int64_t[::1] starts
    cdef const int32_t* slots  # the caller keeps them alive
    cdef uint64_t[::1] scratch
    cdef int32_t[::1] rows

    def __init__(self, Shard shard, const uint64_t[::1] among, const int64_t[::1] starts, const int32_t[::1] slots):
        self.shard = shard
        self.among = among
        self.starts = starts
        self.slots = start_of(slots)
        self.scratch = np.empty(4 * shard.n_words, np.uint64)
        self.rows = np.empty(shard.n_rows + SIMD_LIST_SLACK, np.int32)

    cdef Py_ssize_t list_rows(self, Py_ssize_t parent) noexcept nogil:
        """Leave in `rows` those of `among` on which that parent holds, and return their number."""
        cdef const int32_t* slots = self.slots + self.starts[parent]
        cdef Py_ssize_t n_slots = self.starts[parent + 1] - self.starts[parent]
        return self.shard.rows_of(slots, n_slots, &self.among[0], &self.scratch[0], &self.rows[0])


cdef class Histogram:
    """Adds vectors into the table rows of one parent's candidates.

    A row's window is one slice of the shard's bit rows, from the furthest lag to lag 0, so lagged copies never exist.
    Rows that share a vector are added in one of two ways. Few rows are *listed*: each adds the vector to the candidates
    that hold on it. Many are *counted*: each candidate gets the vector once, times its number of rows.
    """

    cdef Shard shard
    cdef double* table
    cdef Py_ssize_t width, window_bytes, n_rare, min_rows_to_count
    cdef int32_t[::1] targets  # the table row of each bit of a window, then of each rare slot; or -1
    cdef int32_t[::1] opened, hits, counted_targets, counted_at
    cdef uint32_t[::1] counts, times
    cdef double[::1] sums  # laid out like `counts`, once per column
    cdef uint8_t[::1] ramp  # zeros, then ones: a slice of it masks the part of a window before the episode
    cdef Py_ssize_t padded, stride, skipped, counted_bytes, own_target, n_opened, n_counted, furthest_lag
    cdef bint any_rare, in_bulk, any_sums

    def __init__(self, Shard shard, double[:, ::1] table):
        self.shard = shard
        self.table = &table[0, 0]
        self.width = table.shape[1]
        self.window_bytes = (shard.horizon + 1) * shard.row_bytes
        self.padded = self.window_bytes + SIMD_MAX_BYTES
        self.n_rare = shard.n_atoms - shard.n_dense
        self.targets = np.full(8 * self.padded + (shard.horizon + 1) * self.n_rare, -1, np.int32)
        self.opened, self.hits = np.empty((2, (shard.horizon + 1) * shard.n_atoms + 1), np.int32)
        self.counted_targets, self.counted_at = np.empty((2, 8 * self.padded), np.int32)
        self.counts, self.times = np.zeros((2, 8 * self.padded), np.uint32)
        self.sums = np.zeros(8 * self.padded * min(self.width, <Py_ssize_t>BULK_WIDTH))
        self.ramp = np.repeat(np.array([0, 255], np.uint8), self.padded)

    cdef void open(self, const int32_t* slots, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Get ready for one parent's candidates, from `begin` up to `end`."""
        cdef Py_ssize_t candidate, bit, place, lag = 0, n_opened = 0, n_counted = 0, furthest = 0, last_bit = 0
        cdef Py_ssize_t n_atoms = self.shard.n_atoms
        cdef Py_ssize_t n_dense = self.shard.n_dense
        cdef Py_ssize_t row_bits = 8 * self.shard.row_bytes
        self.own_target = -1
        for candidate in range(begin, end):
            if slots[candidate] < 0:
                self.own_target = candidate
                continue
            if <size_t>(slots[candidate] - lag * n_atoms) >= <size_t>n_atoms:  # slots mostly come sorted
                lag = slots[candidate] // n_atoms
                furthest = max(furthest, lag)
            place = self.shard.place[slots[candidate] - lag * n_atoms]
            if place < n_dense:
                bit = (self.shard.horizon - lag) * row_bits + place
                self.counted_targets[n_counted] = candidate
                self.counted_at[n_counted] = bit
                n_counted += 1
                last_bit = max(last_bit, bit)
            else:
                bit = 8 * self.padded + lag * self.n_rare + place - n_dense
            self.targets[bit] = candidate
            self.opened[n_opened] = bit
            n_opened += 1
        self.n_opened = n_opened
        self.n_counted = n_counted
        self.furthest_lag = furthest
        self.any_rare = n_opened > n_counted
        self.skipped = (self.shard.horizon - furthest) * self.shard.row_bytes
        self.counted_bytes = max(last_bit // 8 + 1 - self.skipped, 1)
        self.stride = (self.counted_bytes + SIMD_MAX_BYTES - 1) // SIMD_MAX_BYTES * SIMD_MAX_BYTES
        for candidate in range(n_counted):
            bit = self.counted_at[candidate]
            self.counted_at[candidate] = (bit & 7) * self.stride + (bit >> 3) - self.skipped
        # If most bits are candidates, all counts are added in whole vectors, and sorted out once at the end.
        self.in_bulk = self.width <= BULK_WIDTH and 2 * self.stride <= n_counted
        self.any_sums = False
        # Counting pays once a cell's rows hold about as many events as a window has bits; in bulk, much sooner.
        self.min_rows_to_count = n_dense * (self.shard.horizon + self.shard.n_rows) // (self.shard.n_dense_events + 1)
        self.min_rows_to_count = 2 + self.min_rows_to_count // 4 if self.in_bulk else 4 + self.min_rows_to_count

    cdef void close(self) noexcept nogil:
        """Finish the parent's rows of the table, and forget its candidates."""
        cdef Py_ssize_t i, j, n = 8 * self.stride
        for i in range(self.n_opened):
            self.targets[self.opened[i]] = -1
        if self.any_sums:
            for j in range(self.width):
                for i in range(self.n_counted):
                    self.table[self.counted_targets[i] * self.width + j] += self.sums[j * n + self.counted_at[i]]
            memset(&self.sums[0], 0, 8 * n * self.width)

    cdef void add(self, const int32_t* rows, Py_ssize_t n_rows, const double* vector) noexcept nogil:
        cdef Py_ssize_t i, n_hits
        cdef int32_t own = self.own_target
        cdef uint32_t times = n_rows
        cdef bint counting = n_rows >= self.min_rows_to_count
        cdef bint listing = self.n_counted and not counting
        if own >= 0:
            active().add_to_rows(self.table, &own, &times, 1, vector, self.width)
        if counting and self.n_counted:
            self.count(rows, n_rows)
            self.add_counts(vector)
        if self.any_rare or listing:
            for i in range(n_rows):
                n_hits = self.list_dense(rows[i]) if listing else 0
                if self.any_rare:
                    n_hits = self.list_rare(rows[i], n_hits)
                active().add_to_rows(self.table, &self.hits[0], NULL, n_hits, vector, self.width)

    cdef void count(self, const int32_t* rows, Py_ssize_t n_rows) noexcept nogil:
        """Leave in `counts` how many of the rows hold each bit of the window."""
        cdef const uint8_t* windows[SIMD_COUNT_BATCH]
        cdef const uint8_t* masks[SIMD_COUNT_BATCH]
        cdef Py_ssize_t row_bytes = self.shard.row_bytes
        cdef Py_ssize_t furthest = self.furthest_lag
        cdef Py_ssize_t i, size
        cdef const uint8_t* bit_rows = &self.shard.bit_rows[self.skipped]
        cdef const uint16_t* depth = &self.shard.depth[0]
        cdef bint any_cut
        while n_rows:
            size = min(n_rows, <Py_ssize_t>SIMD_COUNT_BATCH)
            any_cut = False
            for i in range(size):
                windows[i] = bit_rows + rows[i] * row_bytes
            if rows[0] < 64 * self.shard.n_shallow_words:  # a cell's rows are in order
                for i in range(size):
                    masks[i] = &self.ramp[self.padded - max(furthest - depth[rows[i]], 0) * row_bytes]
                    any_cut |= furthest > depth[rows[i]]
            rows += size
            n_rows -= size
            while size % 16:
                windows[size] = masks[size] = &self.ramp[0]
                size += 1
            active().count_bits(
                windows,
                &masks[0] if any_cut else NULL,
                size,
                self.counted_bytes,
                &self.counts[0],
                self.stride,
            )

    cdef inline void add_counts(self, const double* vector) noexcept nogil:
        cdef Py_ssize_t i
        if self.in_bulk:
            active().add_counts(&self.sums[0], &self.counts[0], 8 * self.stride, vector, self.width)
            self.any_sums = True
            return
        for i in range(self.n_counted):
            self.times[i] = self.counts[self.counted_at[i]]
        memset(&self.counts[0], 0, 32 * self.stride)
        active().add_to_rows(self.table, &self.counted_targets[0], &self.times[0], self.n_counted, vector, self.width)

    cdef inline Py_ssize_t list_dense(self, Py_ssize_t row) noexcept nogil:
        """List in `hits` the candidates on frequent atoms that hold on the row, and return their number."""
        cdef Py_ssize_t reach = min(self.shard.depth[row], self.furthest_lag)
        cdef Py_ssize_t n_hits = 0
        cdef Py_ssize_t byte = (self.shard.horizon - reach) * self.shard.row_bytes
        cdef const uint8_t* window = &self.shard.bit_rows[row * self.shard.row_bytes]
        cdef const int32_t* targets = &self.targets[0]
        cdef int32_t* hits = &self.hits[0]
        cdef int32_t target
        cdef uint64_t bits
        while byte < self.window_bytes:
            memcpy(&bits, window + byte, 8)  # bits past the window have no target
            while bits:
                target = targets[8 * byte + lowest_bit(bits)]
                hits[n_hits] = target
                n_hits += target >= 0
                bits &= bits - 1
            byte += 8
        return n_hits

    cdef inline Py_ssize_t list_rare(self, Py_ssize_t row, Py_ssize_t n_hits) noexcept nogil:
        """Add those on rare atoms to the first `n_hits`."""
        cdef Py_ssize_t lag, event
        cdef const int32_t* starts = &self.shard.rare_row_starts[row + self.shard.horizon]
        cdef int32_t target
        for lag in range(min(self.shard.depth[row], self.furthest_lag) + 1):
            for event in range(starts[-lag], starts[1 - lag]):
                target = self.targets[8 * self.padded + lag * self.n_rare + self.shard.rare_by_row[event]]
                self.hits[n_hits] = target
                n_hits += target >= 0
        return n_hits
