/* dense.h includes this once per path, with NAME, TARGET, LANES, VECTORS and SPARSE_MAX_DENSITY defined. */

typedef float NAME(floats) __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int NAME(flags) __attribute__((vector_size(4 * LANES)));

#define INLINE TARGET static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

/* The first `count` lanes, and zeros after them. */
INLINE NAME(floats) NAME(load)(const float *values, ptrdiff_t count) {
    if (count >= LANES) return *(const NAME(floats) *)values;
    NAME(floats) some = {0};
    for (ptrdiff_t lane = 0; lane < count; lane++) some[lane] = values[lane];
    return some;
}

/* Copies `count` columns of the right matrix, from `first` on, into rows of `vectors` whole vectors. */
INLINE void NAME(pack)(const Product *p, ptrdiff_t first, ptrdiff_t count, const int vectors) {
    const Matrix right = p->right;
    const float *source = right.values + first * right.column_step;
    const ptrdiff_t depth = p->depth, width = vectors * LANES;
    float *restrict panel = p->panel;
    if (right.column_step == 1) {
        for (ptrdiff_t k = 0; k < depth; k++)
            UNROLLED for (int v = 0; v < vectors; v++)
                ((NAME(floats) *)panel)[k * vectors + v] = NAME(load)(source + k * right.row_step + v * LANES, count - v * LANES);
        return;
    }
    if (count < width) memset(panel, 0, 4 * depth * width);
    copy_by_rows((Matrix){source, right.row_step, right.column_step}, depth, count, panel, width);
}

INLINE void NAME(finish)(const Product *p, NAME(floats) sums, ptrdiff_t at, ptrdiff_t count) {
    /* Both tests are of the kind that lets a NaN through, as torch does. */
    if (p->relu) sums = (NAME(floats))((NAME(flags))sums & ~(sums < 0));
    if (p->gate) sums = (NAME(floats))((NAME(flags))sums & ~(NAME(load)(p->gate + at, count) <= 0));
    if (count >= LANES) *(NAME(floats) *)(p->out + at) = sums;
    else
        for (ptrdiff_t lane = 0; lane < count; lane++) p->out[at + lane] = sums[lane];
}

/* The left matrix's tile of rows from `top` on starts `top * tile_step` values in. */
INLINE void NAME(multiply_columns)(const Product *given, ptrdiff_t tile_step, ptrdiff_t first, ptrdiff_t count, const int vectors) {
    const Product copy = *given, *p = &copy; /* no store can alias a copy */
    NAME(pack)(p, first, count, vectors);
    for (ptrdiff_t top = 0; top < p->rows; top += DENSE_ROWS) {
        NAME(floats) sums[DENSE_ROWS][VECTORS];
        const float *left[DENSE_ROWS];
        UNROLLED for (int i = 0; i < DENSE_ROWS; i++) {
            left[i] = p->left.values + top * tile_step + (top + i < p->rows ? i : 0) * p->left.row_step;
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[i][v] = p->bias ? NAME(load)(p->bias + first + v * LANES, count - v * LANES) : (NAME(floats)){0};
        }
        const NAME(floats) *right = (const NAME(floats) *)p->panel;
        for (ptrdiff_t k = 0; k < p->depth; k++, right += vectors)
            UNROLLED for (int i = 0; i < DENSE_ROWS; i++)
                UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] += left[i][k * p->left.column_step] * right[v];
        UNROLLED for (int i = 0; i < DENSE_ROWS; i++)
            UNROLLED for (int v = 0; v < vectors; v++)
                if (top + i < p->rows)
                    NAME(finish)(p, sums[i][v], (top + i) * p->columns + first + v * LANES, count - v * LANES);
    }
}

INLINE float NAME(dot)(const float *left, const float *right, ptrdiff_t depth) {
    NAME(floats) sums = {0};
    ptrdiff_t k = 0;
    for (; k + LANES <= depth; k += LANES) sums += NAME(load)(left + k, LANES) * NAME(load)(right + k, LANES);
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    for (; k < depth; k++) sum += left[k] * right[k];
    return sum;
}

/* A result of one row or one column reads each value once, so packing would only cost. One step of `matrix` is 1. */
INLINE void NAME(multiply_vector)(const Product *p, const Matrix matrix, const Matrix vector) {
    const ptrdiff_t count = p->rows * p->columns, depth = p->depth;
    float *out = p->out, *restrict factors = p->panel;
    for (ptrdiff_t k = 0; k < depth; k++) factors[k] = vector.values[k * vector.row_step];
    for (ptrdiff_t i = 0; i < count; i++) out[i] = p->bias ? p->bias[p->columns == 1 ? 0 : i] : 0;
    if (matrix.column_step == 1)
        for (ptrdiff_t i = 0; i < count; i++) out[i] += NAME(dot)(matrix.values + i * matrix.row_step, factors, depth);
    else
        for (ptrdiff_t k = 0; k < depth; k++)
            for (ptrdiff_t i = 0; i < count; i++) out[i] += factors[k] * matrix.values[k * matrix.column_step + i];
    for (ptrdiff_t i = 0; i < count; i += LANES) NAME(finish)(p, NAME(load)(out + i, count - i), i, count - i);
}

/* The columns from `first` on. Inlined beside the sparse loop, its sums no longer stay in registers. */
TARGET __attribute__((noinline)) static void NAME(multiply_dense)(const Product *given, ptrdiff_t first) {
    Product copy = *given, *p = &copy;
    ptrdiff_t tile_step = p->left.row_step;
    if (p->left.row_step == 1) {
        pack_tiles(p);
        p->left = (Matrix){p->tiles, 1, DENSE_ROWS};
        tile_step = p->depth;
    }
    for (; first + VECTORS * LANES <= p->columns; first += VECTORS * LANES)
        NAME(multiply_columns)(p, tile_step, first, VECTORS * LANES, VECTORS);
    const ptrdiff_t rest = p->columns - first;
#if VECTORS == 4
    if (rest > 3 * LANES) NAME(multiply_columns)(p, tile_step, first, rest, 4);
    else if (rest > 2 * LANES) NAME(multiply_columns)(p, tile_step, first, rest, 3);
    else
#endif
    if (rest > LANES) NAME(multiply_columns)(p, tile_step, first, rest, 2);
    else if (rest > 0) NAME(multiply_columns)(p, tile_step, first, rest, 1);
}

#include "sparse_loops.h"

TARGET static void NAME(multiply)(const Product *given) {
    const Product copy = *given, *p = &copy;
    if (p->columns == 1 && (p->left.row_step == 1 || p->left.column_step == 1)) {
        NAME(multiply_vector)(p, p->left, p->right);
    } else if (p->rows == 1 && (p->right.row_step == 1 || p->right.column_step == 1)) {
        NAME(multiply_vector)(p, transposed(p->right), transposed(p->left));
    } else {
        const ptrdiff_t first = NAME(multiply_sparse)(p);
        if (first < p->columns) NAME(multiply_dense)(p, first);
    }
}

#undef INLINE
#undef UNROLLED
#undef NAME
#undef TARGET
#undef LANES
#undef VECTORS
#undef SPARSE_MAX_DENSITY
