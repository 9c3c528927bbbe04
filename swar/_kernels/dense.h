/* A dense layer's matrix product, with its bias and ReLU applied while the sums are still in registers. */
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
} Product;

#ifdef __x86_64__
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
