/* dense.h includes this once per path, with NAME, TARGET, LANES and VECTORS defined. */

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
    for (ptrdiff_t block = 0; block < depth; block += 16) { /* a transpose stays in cache in blocks */
        const ptrdiff_t end = block + 16 < depth ? block + 16 : depth;
        for (ptrdiff_t j = 0; j < count; j++)
            for (ptrdiff_t k = block; k < end; k++) panel[k * width + j] = source[k * right.row_step + j * right.column_step];
    }
}

INLINE void NAME(finish)(const Product *p, NAME(floats) sums, ptrdiff_t at, ptrdiff_t count) {
    /* Both tests are of the kind that lets a NaN through, as torch does. */
    if (p->relu) sums = (NAME(floats))((NAME(flags))sums & ~(sums < 0));
    if (p->gate) sums = (NAME(floats))((NAME(flags))sums & ~(NAME(load)(p->gate + at, count) <= 0));
    if (count >= LANES) *(NAME(floats) *)(p->out + at) = sums;
    else
        for (ptrdiff_t lane = 0; lane < count; lane++) p->out[at + lane] = sums[lane];
}

INLINE void NAME(multiply_columns)(const Product *given, ptrdiff_t first, ptrdiff_t count, const int vectors) {
    const Product copy = *given, *p = &copy; /* no store can alias a copy */
    NAME(pack)(p, first, count, vectors);
    for (ptrdiff_t top = 0; top < p->rows; top += DENSE_ROWS) {
        NAME(floats) sums[DENSE_ROWS][VECTORS];
        const float *left[DENSE_ROWS];
        UNROLLED for (int i = 0; i < DENSE_ROWS; i++) {
            left[i] = p->left.values + (top + i < p->rows ? top + i : top) * p->left.row_step;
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

TARGET static void NAME(multiply)(const Product *p) {
    ptrdiff_t first = 0;
    for (; first + VECTORS * LANES <= p->columns; first += VECTORS * LANES)
        NAME(multiply_columns)(p, first, VECTORS * LANES, VECTORS);
    const ptrdiff_t rest = p->columns - first;
#if VECTORS == 4
    if (rest > 3 * LANES) NAME(multiply_columns)(p, first, rest, 4);
    else if (rest > 2 * LANES) NAME(multiply_columns)(p, first, rest, 3);
    else
#endif
    if (rest > LANES) NAME(multiply_columns)(p, first, rest, 2);
    else if (rest > 0) NAME(multiply_columns)(p, first, rest, 1);
}

#undef INLINE
#undef UNROLLED
#undef NAME
#undef TARGET
#undef LANES
#undef VECTORS
