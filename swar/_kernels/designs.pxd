from libc.stdint cimport int32_t


cdef inline double sum_at(
    const double* values, Py_ssize_t offset, const int32_t* at, const double* factors, Py_ssize_t n
) noexcept nogil:
    """The sum of values[offset + at[i]], each times factors[i] unless those are NULL."""
    cdef double sums[4]  # a single one would wait on its own last addition
    cdef Py_ssize_t i, lane
    sums[0] = sums[1] = sums[2] = sums[3] = 0
    if factors:
        for i in range(n >> 2):
            for lane in range(4):
                sums[lane] += values[offset + at[4 * i + lane]] * factors[4 * i + lane]
    else:
        for i in range(n >> 2):
            for lane in range(4):
                sums[lane] += values[offset + at[4 * i + lane]]
    for i in range(n & ~3, n):
        sums[0] += values[offset + at[i]] * (factors[i] if factors else 1)
    return (sums[0] + sums[1]) + (sums[2] + sums[3])
