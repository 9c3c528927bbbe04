/* A dense layer's matrix product, with its bias and ReLU applied while the sums are still in registers. */
#ifndef SWAR_DENSE_H
#define SWAR_DENSE_H

#include <stddef.h>
#include <string.h>

#define DENSE_ROWS 6     /* in a tile */
#define DENSE_COLUMNS 64 /* in the widest tile */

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
} Product;

static inline Matrix transposed(Matrix matrix) { return (Matrix){matrix.values, matrix.column_step, matrix.row_step}; }

#ifdef __x86_64__
#include <xmmintrin.h>

/* Writes the transpose of a block of 4 by 4. */
static inline void transpose_block(const float *from, ptrdiff_t from_step, float *to, ptrdiff_t to_step) {
    __m128 rows[4];
    for (int i = 0; i < 4; i++) rows[i] = _mm_loadu_ps(from + i * from_step);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    for (int i = 0; i < 4; i++) _mm_storeu_ps(to + i * to_step, rows[i]);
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
#include "dense_loops.h"

#define NAME(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define LANES 16
#define VECTORS 4 /* 24 sums in 32 registers */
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
