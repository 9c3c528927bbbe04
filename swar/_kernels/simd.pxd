from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        SIMD_MAX_BYTES
        SIMD_COUNT_BATCH
        SIMD_LIST_SLACK

    ctypedef struct SimdPath:
        const char* name
        void (*count_bits)(const uint8_t**, const uint8_t**, ptrdiff_t, ptrdiff_t, uint32_t*, ptrdiff_t) noexcept nogil
        void (*and_shifted)(uint64_t*, const uint64_t*, ptrdiff_t, ptrdiff_t) noexcept nogil
        ptrdiff_t (*list_bits)(const uint64_t*, ptrdiff_t, int32_t*) noexcept nogil
        void (*add_to_rows)(
            double*, const int32_t*, const uint32_t*, ptrdiff_t, const double*, ptrdiff_t
        ) noexcept nogil
        void (*add_counts)(double*, uint32_t*, ptrdiff_t, const double*, ptrdiff_t) noexcept nogil
        void (*digest)(const uint64_t*, ptrdiff_t, uint64_t, uint64_t*) noexcept nogil
        double (*softmax)(double*, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double*, double*, double*) noexcept nogil

    int lowest_bit(uint64_t word)


cdef const SimdPath* active() noexcept nogil
