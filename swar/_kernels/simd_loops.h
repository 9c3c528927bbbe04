/* One set of inner loops. simd_paths.h includes this once per path, with PATH, TARGET and BYTES defined. */

typedef uint64_t NAME(bits) __attribute__((vector_size(BYTES), aligned(1), may_alias));

/* A carry-save adder: low + a + b, bit by bit, leaves its sum in low and its carry in high. */
#define ADD(high, low, a, b)                    \
    {                                           \
        NAME(bits) x = (a), y = (b), z = low;   \
        high = (x & y) | ((x ^ y) & z);         \
        low = x ^ y ^ z;                        \
    }
#define LOAD(pointer) (*(const NAME(bits) *)((pointer) + byte))
#define ROW(i) (LOAD(rows[i]) & LOAD(masked ? masks[i] : rows[i]))
#define ADD_4(high, i) ADD(two_a, ones, ROW(i), ROW(i + 1)) ADD(two_b, ones, ROW(i + 2), ROW(i + 3)) ADD(high, twos, two_a, two_b)
#define ADD_8(high, i) ADD_4(four_a, i) ADD_4(four_b, i + 4) ADD(high, fours, four_a, four_b)
#define BIT_PER_BYTE(vector) (((vector) >> bit) & 0x0101010101010101ULL)

/* How often each bit of one vector was set: in binary below 16, and beyond that in a byte for each bit. */
typedef struct {
    NAME(bits) ones, twos, fours, eights, sixteens[8];
} NAME(counter);

/* Harley-Seal counting: 16 rows cost 15 adders, and only their last carry is spread into byte counters. */
TARGET static inline __attribute__((always_inline)) void NAME(count_16_rows)(
    const uint8_t **rows, const uint8_t **masks, const int masked, ptrdiff_t byte, NAME(counter) *restrict counter) {
    NAME(bits) ones = counter->ones, twos = counter->twos, fours = counter->fours, eights = counter->eights;
    NAME(bits) two_a, two_b, four_a, four_b, eight_a, eight_b, carry;
    ADD_8(eight_a, 0) ADD_8(eight_b, 8) ADD(carry, eights, eight_a, eight_b)
    for (int bit = 0; bit < 8; bit++) counter->sixteens[bit] += BIT_PER_BYTE(carry);
    counter->ones = ones, counter->twos = twos, counter->fours = fours, counter->eights = eights;
}

TARGET static inline __attribute__((always_inline)) void NAME(add_counter)(
    const NAME(counter) *restrict counter, uint32_t *restrict counts, ptrdiff_t stride) {
    for (int bit = 0; bit < 8; bit++) {
        NAME(bits) rest = BIT_PER_BYTE(counter->ones) | BIT_PER_BYTE(counter->twos) << 1 |
                          BIT_PER_BYTE(counter->fours) << 2 | BIT_PER_BYTE(counter->eights) << 3;
        uint8_t low[BYTES], high[BYTES];
        memcpy(low, &rest, BYTES);
        memcpy(high, &counter->sixteens[bit], BYTES);
        for (int lane = 0; lane < BYTES; lane++) counts[bit * stride + lane] += 16 * high[lane] + low[lane];
    }
}

/* In tiles of 16 rows, so that each cache line is fetched once, and while the tile before it is counted. */
TARGET static inline __attribute__((always_inline)) void NAME(count_rows)(
    const uint8_t **rows, const uint8_t **masks, const int masked, ptrdiff_t n_rows, ptrdiff_t n_bytes,
    uint32_t *restrict counts, ptrdiff_t stride) {
    NAME(counter) counters[SIMD_TILE_BYTES / BYTES] __attribute__((aligned(BYTES)));
    for (ptrdiff_t first = 0; first < n_bytes; first += SIMD_TILE_BYTES) {
        ptrdiff_t width = n_bytes - first < SIMD_TILE_BYTES ? n_bytes - first : SIMD_TILE_BYTES;
        ptrdiff_t n_vectors = (width + BYTES - 1) / BYTES;
        memset(counters, 0, n_vectors * sizeof *counters);
        for (ptrdiff_t row = 0; row < n_rows; row += 16) {
            for (ptrdiff_t v = 0; v < n_vectors; v++) {
                ptrdiff_t byte = first + v * BYTES;
                if (row + 16 < n_rows && byte % 64 == 0)
                    for (int next = 16; next < 32; next++) __builtin_prefetch(rows[row + next] + byte);
                NAME(count_16_rows)(rows + row, masked ? masks + row : NULL, masked, byte, counters + v);
            }
        }
        for (ptrdiff_t v = 0; v < n_vectors; v++) NAME(add_counter)(counters + v, counts + first + v * BYTES, stride);
    }
}

#undef ADD
#undef LOAD
#undef ROW
#undef ADD_4
#undef ADD_8
#undef BIT_PER_BYTE

TARGET static void NAME(count_bits)(const uint8_t **rows, const uint8_t **masks, ptrdiff_t n_rows, ptrdiff_t n_bytes,
                                    uint32_t *counts, ptrdiff_t stride) {
    if (masks) NAME(count_rows)(rows, masks, 1, n_rows, n_bytes, counts, stride);
    else NAME(count_rows)(rows, masks, 0, n_rows, n_bytes, counts, stride);
}

TARGET static void NAME(and_shifted)(uint64_t *restrict into, const uint64_t *restrict source, ptrdiff_t offset,
                                     ptrdiff_t n_words) {
    const int shift = offset % 64;
    source += offset / 64;
    /* Two shifts, because one of 64 bits is undefined. */
    for (ptrdiff_t w = 0; w < n_words; w++) into[w] &= source[w] >> shift | (source[w + 1] << 1) << (63 - shift);
}

/* A loop that ends with a word's bits is mispredicted for most words. So a busy word takes a table for each byte. */
TARGET static ptrdiff_t NAME(list_bits)(const uint64_t *words, ptrdiff_t n_words, int32_t *list) {
    typedef int32_t eight __attribute__((vector_size(32), aligned(4), may_alias));
    ptrdiff_t n = 0, n_bits = 0;
    for (ptrdiff_t w = 0; w < n_words; w++) n_bits += __builtin_popcountll(words[w]);
    if (n_bits > 2 * n_words) {
        const uint8_t *bytes = (const uint8_t *)words;
        for (ptrdiff_t byte = 0; byte < 8 * n_words; byte++) {
            *(eight *)(list + n) = *(const eight *)bits_of_byte[bytes[byte]] + (int32_t)(8 * byte);
            n += n_bits_of_byte[bytes[byte]];
        }
        return n;
    }
    for (ptrdiff_t w = 0; w < n_words; w++) {
        uint64_t bits = words[w];
        int32_t *next = list + n;
        n += __builtin_popcountll(bits);
        for (int i = 0; i < 3; i++, bits &= bits - 1) *next++ = 64 * w + lowest_bit(bits | 1ULL << 63);
        for (; bits; bits &= bits - 1) *next++ = 64 * w + lowest_bit(bits);
    }
    return n;
}

TARGET static inline __attribute__((always_inline)) void NAME(add_width)(
    double *restrict table, const int32_t *rows, const uint32_t *times, ptrdiff_t n_rows,
    const double *restrict vector, const ptrdiff_t width) {
    if (times)
        for (ptrdiff_t i = 0; i < n_rows; i++)
            for (ptrdiff_t j = 0; j < width; j++) table[rows[i] * width + j] += times[i] * vector[j];
    else
        for (ptrdiff_t i = 0; i < n_rows; i++)
            for (ptrdiff_t j = 0; j < width; j++) table[rows[i] * width + j] += vector[j];
}

TARGET static void NAME(add_to_rows)(double *table, const int32_t *rows, const uint32_t *times, ptrdiff_t n_rows,
                                     const double *vector, ptrdiff_t width) {
    /* A yes-or-no target has one or two columns, where a loop of unknown length costs more than the sums. */
    if (width == 1) NAME(add_width)(table, rows, times, n_rows, vector, 1);
    else if (width == 2) NAME(add_width)(table, rows, times, n_rows, vector, 2);
    else NAME(add_width)(table, rows, times, n_rows, vector, width);
}

TARGET static void NAME(add_counts)(double *restrict sums, uint32_t *restrict counts, ptrdiff_t n,
                                    const double *restrict vector, ptrdiff_t width) {
    for (ptrdiff_t j = 0; j < width; j++)
        for (ptrdiff_t i = 0; i < n; i++) sums[j * n + i] += (int32_t)counts[i] * vector[j];
    memset(counts, 0, 4 * n);
}

TARGET static void NAME(digest)(const uint64_t *words, ptrdiff_t n_words, uint64_t first_number, uint64_t *result) {
    uint64_t count = 0, hash = 0;
    for (ptrdiff_t w = 0; w < n_words; w++) count += __builtin_popcountll(words[w]);
    for (ptrdiff_t w = 0; w < n_words; w++) { /* SplitMix64 */
        uint64_t x = words[w] + (first_number + w + 1) * 0x9E3779B97F4A7C15ULL;
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL;
        x = (x ^ x >> 27) * 0x94D049BB133111EBULL;
        hash += x ^ x >> 31;
    }
    result[0] = count, result[1] = hash;
}

TARGET static double NAME(softmax)(double *restrict logits, ptrdiff_t n_classes, ptrdiff_t n_groups, ptrdiff_t stride,
                                   const double *restrict weight, double *restrict log_z, double *restrict total) {
    for (ptrdiff_t g = 0; g < n_groups; g++) log_z[g] = logits[g], total[g] = 0;
    for (double *row = logits + stride; row < logits + n_classes * stride; row += stride)
        for (ptrdiff_t g = 0; g < n_groups; g++) log_z[g] = row[g] > log_z[g] ? row[g] : log_z[g];
    for (double *row = logits; row < logits + n_classes * stride; row += stride)
        for (ptrdiff_t g = 0; g < n_groups; g++) total[g] += row[g] = exp_of_negative(row[g] - log_z[g]);
    for (ptrdiff_t g = 0; g < n_groups; g++) log_z[g] += log_of_positive(total[g]);
    for (ptrdiff_t g = 0; g < n_groups; g++) total[g] = weight[g] / total[g];
    for (double *row = logits; row < logits + n_classes * stride; row += stride)
        for (ptrdiff_t g = 0; g < n_groups; g++) row[g] *= total[g];
    double sums[8] = {0}; /* as many on every path, so that all round alike */
    ptrdiff_t first = 0;
    for (; first + 8 <= n_groups; first += 8)
        for (int lane = 0; lane < 8; lane++) sums[lane] += weight[first + lane] * log_z[first + lane];
    for (ptrdiff_t g = first; g < n_groups; g++) sums[0] += weight[g] * log_z[g];
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

static const SimdPath NAME(path) = {
    QUOTE(PATH), NAME(count_bits), NAME(and_shifted), NAME(list_bits), NAME(add_to_rows), NAME(add_counts),
    NAME(digest), NAME(softmax),
};

#undef PATH
#undef TARGET
#undef BYTES
