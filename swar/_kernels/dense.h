/* A dense layer's matrix product, with its bias and ReLU applied while the sums are still in registers. */
#ifndef SWAR_DENSE_H
#define SWAR_DENSE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define DENSE_ROWS 6      /* in a tile */
#define DENSE_COLUMNS 128 /* in the widest tile */

#define SPARSE_DEPTH 64       /* of a block, whose nonzeros are one word and whose panel stays in the first cache */
#define SPARSE_VECTORS 8      /* sums at a time: enough to hide the latency of a multiply-add */
#define SPARSE_SAMPLE_STEP 16 /* one line in this many is counted, to estimate the share of nonzeros */

typedef struct {
    const float *values;
    ptrdiff_t row_step, column_step;
} Matrix;

/* out = left @ right + bias, then max(out, 0) if relu, then 0 wherever gate <= 0. bias and gate may be NULL. */
typedef struct {
    ptrdiff_t rows, depth, columns;
    Matrix left, right;
    const float *bias, *gate;
    int relu;
    float *out;
    float *panel; /* scratch for depth * DENSE_COLUMNS values */
    float *tiles; /* scratch for depth * (rows + DENSE_ROWS) values */
    uint64_t *nonzeros; /* scratch for a word a row; NULL turns the skipping of zeros off */
} Product;

static inline Matrix transposed(Matrix matrix) { return (Matrix){matrix.values, matrix.column_step, matrix.row_step}; }

#ifdef __x86_64__
#include <immintrin.h>

/* Writes the transpose of a block of 4 by 4. */
static inline void transpose_block(const float *from, ptrdiff_t from_step, float *to, ptrdiff_t to_step) {
    __m128 rows[4];
    for (int i = 0; i < 4; i++) rows[i] = _mm_loadu_ps(from + i * from_step);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    for (int i = 0; i < 4; i++) _mm_storeu_ps(to + i * to_step, rows[i]);
}

/* Copies a matrix so that each of its rows is contiguous. */
static inline __attribute__((always_inline)) void copy_by_rows(
    const Matrix from, ptrdiff_t rows, ptrdiff_t columns, float *restrict to, ptrdiff_t to_step
) {
    if (from.column_step == 1) {
        for (ptrdiff_t i = 0; i < rows; i++) memcpy(to + i * to_step, from.values + i * from.row_step, sizeof(float) * columns);
        return;
    }
    const ptrdiff_t blocked_rows = from.row_step == 1 ? rows / 16 * 16 : 0, blocked_columns = columns / 4 * 4;
    for (ptrdiff_t line = 0; line < blocked_rows; line += 16) /* a cache line of each column at a time */
        for (ptrdiff_t j = 0; j < blocked_columns; j += 4)
            for (ptrdiff_t i = line; i < line + 16; i += 4)
                transpose_block(from.values + i + j * from.column_step, from.column_step, to + i * to_step + j, to_step);
    for (ptrdiff_t j = 0; j < columns; j++)
        for (ptrdiff_t i = j < blocked_columns ? blocked_rows : 0; i < rows; i++)
            to[i * to_step + j] = from.values[i * from.row_step + j * from.column_step];
}

/* Copies a column-major left matrix so that each tile of rows is contiguous. Read in place, a tile's values lie a
   power of two apart, and evict one another from the cache. */
static inline void pack_tiles(const Product *p) {
    for (ptrdiff_t block = 0; block < p->depth; block += 8)
        for (ptrdiff_t top = 0; top < p->rows; top += DENSE_ROWS)
            for (ptrdiff_t k = block; k < block + 8 && k < p->depth; k++) {
                const float *from = p->left.values + k * p->left.column_step + top;
                float *to = p->tiles + top * p->depth + k * DENSE_ROWS;
                if (top + DENSE_ROWS <= p->rows) memcpy(to, from, sizeof(float) * DENSE_ROWS);
                else memcpy(to, from, sizeof(float) * (p->rows - top));
            }
}

#define NAME(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define VECTORS 2 /* 12 sums in 16 registers */
#define SPARSE_MAX_DENSITY 0.7 /* the share of nonzeros at which both loops take equally long, on Zen 3 */
#include "dense_loops.h"

#define NAME(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define LANES 16
#define VECTORS 4 /* 24 sums in 32 registers */
#define SPARSE_MAX_DENSITY 0.5 /* unmeasured. It is lower, since a panel twice as wide fills the first cache */
#include "dense_loops.h"
#endif

typedef void (*Multiply)(const Product *);

/* NULL for a SIMD path that has no kernel: there the platform's BLAS is faster. */
static Multiply multiply_for(const char *path) {
#ifdef __x86_64__
    if (strcmp(path, "avx512") == 0) return multiply_avx512;
    if (strcmp(path, "avx2") == 0 && __builtin_cpu_supports("fma")) return multiply_avx2;
#endif
    return NULL;
}

#endif
