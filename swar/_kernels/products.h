/* The inner loops of products.pyx, once per instruction set. No sum spans lanes, so all give the same bits. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { TILE_ROWS = 8 };

static inline __attribute__((always_inline)) void add_one_power(
    double *restrict sums, const double *const *windows, const double *weights, ptrdiff_t n, const int power) {
    for (ptrdiff_t i = 0; i < n; i++) {
        double sum = sums[i];
        for (int row = 0; row < TILE_ROWS; row++) {
            const double x = windows[row][i], square = x * x;
            sum += weights[row] * (power == 1 ? x : power == 2 ? square : power == 3 ? square * x : square * square);
        }
        sums[i] = sum;
    }
}

/* The piece of the vector stays in registers. */
static inline __attribute__((always_inline)) void add_piece_at(
    double *restrict table, const int64_t *starts, ptrdiff_t n_starts, const double *vector, const int n) {
    double piece[8], sum[8];
    memcpy(piece, vector, 8 * n);
    for (ptrdiff_t nth = 0; nth < n_starts; nth++) {
        double *into = table + starts[nth];
        for (int i = 0; i < n; i++) sum[i] = into[i] + piece[i];
        for (int i = 0; i < n; i++) into[i] = sum[i];
    }
}

typedef struct {
    /* sums[i] += weights[row] * windows[row][i]^power, for each row of a tile in turn, and a power from 1 to 4. */
    void (*add_powers)(double *sums, const double *const *windows, const double *weights, ptrdiff_t n, int power);
    /* table[start + i] += vector[i], for each of the starts. */
    void (*add_at)(double *table, const int64_t *starts, ptrdiff_t n_starts, const double *vector, ptrdiff_t n);
} ProductLoops;

#define PRODUCT_LOOPS(path, target)                                                                                    \
    target static void add_powers_##path(                                                                              \
        double *restrict sums, const double *const *windows, const double *weights, ptrdiff_t n, int power) {          \
        if (power == 1) add_one_power(sums, windows, weights, n, 1);                                                   \
        if (power == 2) add_one_power(sums, windows, weights, n, 2);                                                   \
        if (power == 3) add_one_power(sums, windows, weights, n, 3);                                                   \
        if (power == 4) add_one_power(sums, windows, weights, n, 4);                                                   \
    }                                                                                                                  \
    target static void add_at_##path(                                                                                  \
        double *restrict table, const int64_t *starts, ptrdiff_t n_starts, const double *vector, ptrdiff_t n) {        \
        ptrdiff_t i = 0;                                                                                               \
        for (; i + 8 <= n; i += 8) add_piece_at(table + i, starts, n_starts, vector + i, 8);                           \
        for (; i + 2 <= n; i += 2) add_piece_at(table + i, starts, n_starts, vector + i, 2);                           \
        if (i < n) add_piece_at(table + i, starts, n_starts, vector + i, 1);                                           \
    }                                                                                                                  \
    static const ProductLoops product_loops_##path = {add_powers_##path, add_at_##path};

PRODUCT_LOOPS(portable, )
#ifdef __x86_64__
PRODUCT_LOOPS(avx2, __attribute__((target("avx2"))))
PRODUCT_LOOPS(avx512, __attribute__((target("avx512f"))))
#endif

static const ProductLoops *product_loops(const char *path) {
#ifdef __x86_64__
    if (!strcmp(path, "avx2")) return &product_loops_avx2;
    if (!strcmp(path, "avx512")) return &product_loops_avx512;
#endif
    return &product_loops_portable;
}
