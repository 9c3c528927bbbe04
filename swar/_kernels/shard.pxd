from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t


cdef inline const int32_t* start_of(const int32_t[::1] items):
    """A bounds check refuses &items[0] of an empty list."""
    return &items[0] if items.shape[0] else NULL


cdef class Shard:
    cdef readonly Py_ssize_t n_rows, horizon, n_atoms, n_dense
    cdef Py_ssize_t n_words, row_bytes, n_dense_events, n_shallow_words
    cdef const int32_t[::1] place
    cdef readonly const uint16_t[::1] depth
    cdef const uint8_t[::1] bit_rows
    cdef const uint64_t[:, ::1] bit_columns, depth_digits
    cdef const int32_t[::1] rare_row_starts, rare_by_row, rare_atom_starts, rare_by_atom

    cdef void measure(self)
    cdef void bits_of(self, const int32_t* slots, Py_ssize_t n_slots, const uint64_t* among, uint64_t* scratch) noexcept nogil
    cdef void require_clause(self, uint64_t* holds, const int32_t* clause, uint64_t* spare) noexcept nogil
    cdef void require(self, uint64_t* holds, Py_ssize_t atom, Py_ssize_t lag, uint64_t* spare) noexcept nogil
    cdef void require_depth(self, uint64_t* holds, Py_ssize_t least, uint64_t* deep) noexcept nogil
    cdef Py_ssize_t rows_of(
        self, const int32_t* slots, Py_ssize_t n_slots, const uint64_t* among, uint64_t* scratch, int32_t* rows
    ) noexcept nogil
