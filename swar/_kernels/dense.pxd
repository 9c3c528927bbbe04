from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t


cdef extern from "dense.h" nogil:
    enum:
        DENSE_ROWS
        DENSE_COLUMNS

    ctypedef struct Matrix:
        const float* values
        ptrdiff_t row_step, column_step

    ctypedef struct Product:
        ptrdiff_t rows, depth, columns
        Matrix left, right
        const float* bias
        const float* gate
        int relu
        float* out
        float* panel
        float* tiles
        uint64_t* nonzeros

    ctypedef void (*Multiply)(const Product*) noexcept nogil
    Multiply multiply_for(const char* path)
