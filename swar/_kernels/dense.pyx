"""The matrix products of small ReLU networks, on one thread."""

from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free, malloc

from swar._kernels.simd cimport SIMD_MAX_BYTES, active


def is_available():
    """Whether the current SIMD path has this kernel."""
    return multiply_for(active().name) != NULL


def product(
    const float[:, :, :] left,
    const float[:, :, :] right,
    float[:, :, ::1] out,
    const float[:, :, ::1] bias=None,
    bint relu=False,
    const float[:, :, ::1] gate=None,
):
    """out = left @ right + bias, then np.maximum(out, 0) if `relu`, then out * (gate > 0).

    The first axis counts independent products. `bias` has one row, and `out` shares no memory with the rest. Zeros
    in `left` may be skipped, so a NaN in `right` need not reach the result.
    """
    cdef Multiply multiply = multiply_for(active().name)
    if multiply == NULL:
        raise RuntimeError("This SIMD path has no dense kernel.")
    cdef Py_ssize_t scratch_width = DENSE_COLUMNS + left.shape[1] + DENSE_ROWS
    cdef size_t nonzeros_bytes = sizeof(uint64_t) * left.shape[1]
    cdef void* scratch = malloc(nonzeros_bytes + SIMD_MAX_BYTES + sizeof(float) * left.shape[2] * scratch_width)
    if scratch == NULL:
        raise MemoryError
    cdef Product p
    cdef Py_ssize_t member
    p.rows = out.shape[1]
    p.depth = left.shape[2]
    p.columns = out.shape[2]
    p.relu = relu
    p.bias = NULL
    p.gate = NULL
    p.nonzeros = <uint64_t*>scratch
    p.panel = <float*>(((<uintptr_t>scratch + nonzeros_bytes) // SIMD_MAX_BYTES + 1) * SIMD_MAX_BYTES)
    p.tiles = p.panel + p.depth * DENSE_COLUMNS
    with nogil:
        for member in range(out.shape[0]):
            p.left = matrix(left, member)
            p.right = matrix(right, member)
            p.out = &out[member, 0, 0]
            if bias is not None:
                p.bias = &bias[member, 0, 0]
            if gate is not None:
                p.gate = &gate[member, 0, 0]
            multiply(&p)
    free(scratch)


cdef inline Matrix matrix(const float[:, :, :] stack, Py_ssize_t member) noexcept nogil:
    cdef Matrix one
    one.values = &stack[member, 0, 0]
    one.row_step = stack.strides[1] // 4
    one.column_step = stack.strides[2] // 4
    return one
