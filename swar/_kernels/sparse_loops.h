/* The same product, for a left matrix with many zeros, as a ReLU leaves. dense_loops.h includes this.

   A row adds up only the right matrix's rows that its nonzeros pick. They are added in the dense loop's order, so
   both loops give the same sums. */

/* Bit k says whether values[k] is nonzero. A NaN is. */
INLINE uint64_t NAME(nonzeros)(const float *values, ptrdiff_t count) {
    uint64_t bits = 0;
    ptrdiff_t k = 0;
    for (; k + 8 <= count; k += 8) {
        const __m256 differs = _mm256_cmp_ps(_mm256_loadu_ps(values + k), _mm256_setzero_ps(), _CMP_NEQ_UQ);
        bits |= (uint64_t)_mm256_movemask_ps(differs) << k;
    }
    for (; k < count; k++) bits |= (uint64_t)(values[k] != 0) << k;
    return bits;
}

/* Adds one block of the depth to a panel's columns of the result. Each row of `block->left` is contiguous. */
INLINE void NAME(add_block)(const Product *block, int is_first, int is_last, ptrdiff_t first) {
    const Product copy = *block, *p = &copy; /* no store can alias a copy */
    NAME(pack)(p, first, SPARSE_VECTORS * LANES, SPARSE_VECTORS);
    for (ptrdiff_t row = 0; row < p->rows; row++) {
        const ptrdiff_t at = row * p->columns + first;
        const float *start = !is_first ? p->out + at : p->bias ? p->bias + first : NULL;
        const float *left = p->left.values + row * p->left.row_step;
        NAME(floats) sums[SPARSE_VECTORS];
        UNROLLED for (int v = 0; v < SPARSE_VECTORS; v++)
            sums[v] = start ? NAME(load)(start + v * LANES, LANES) : (NAME(floats)){0};
        for (uint64_t bits = p->nonzeros[row]; bits; bits &= bits - 1) {
            const ptrdiff_t k = __builtin_ctzll(bits);
            const NAME(floats) *right = (const NAME(floats) *)p->panel + k * SPARSE_VECTORS;
            UNROLLED for (int v = 0; v < SPARSE_VECTORS; v++) sums[v] += left[k] * right[v];
        }
        UNROLLED for (int v = 0; v < SPARSE_VECTORS; v++)
            if (is_last) NAME(finish)(p, sums[v], at + v * LANES, LANES);
            else ((NAME(floats) *)(p->out + at))[v] = sums[v];
    }
}

/* Whether skipping zeros would save time, going by a sample of the left matrix's rows or columns. */
INLINE int NAME(is_sparse)(const Product *p) {
    const int by_rows = p->left.column_step == 1;
    const Matrix lines = by_rows ? p->left : transposed(p->left);
    if (p->depth < SPARSE_DEPTH || lines.column_step != 1) return 0;
    const ptrdiff_t n_lines = by_rows ? p->rows : p->depth, length = by_rows ? p->depth : p->rows;
    int n_seen = 0, n_nonzero = 0;
    for (ptrdiff_t line = 0; line < n_lines; line += SPARSE_SAMPLE_STEP, n_seen += length)
        for (ptrdiff_t k = 0; k < length; k++) n_nonzero += lines.values[line * lines.row_step + k] != 0;
    return n_nonzero < SPARSE_MAX_DENSITY * n_seen;
}

/* Computes the columns that fill whole panels, if that pays. Returns the first column that is left to do. */
TARGET static ptrdiff_t NAME(multiply_sparse)(const Product *p) {
    const ptrdiff_t width = SPARSE_VECTORS * LANES, end = p->columns / width * width;
    if (!p->nonzeros || end == 0 || !NAME(is_sparse)(p)) return 0;
    for (ptrdiff_t start = 0; start < p->depth; start += SPARSE_DEPTH) {
        const int is_first = start == 0, is_last = start + SPARSE_DEPTH >= p->depth;
        Product block = *p;
        block.depth = is_last ? p->depth - start : SPARSE_DEPTH;
        block.left.values += start * p->left.column_step;
        block.right.values += start * p->right.row_step;
        copy_by_rows(block.left, p->rows, block.depth, p->tiles, block.depth);
        block.left = (Matrix){p->tiles, block.depth, 1};
        for (ptrdiff_t row = 0; row < p->rows; row++)
            p->nonzeros[row] = NAME(nonzeros)(p->tiles + row * block.depth, block.depth);
        for (ptrdiff_t first = 0; first < end; first += width) NAME(add_block)(&block, is_first, is_last, first);
    }
    return end;
}
