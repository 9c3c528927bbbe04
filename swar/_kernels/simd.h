/* The inner loops, compiled once per instruction set. All paths of these give the same bits. */
#ifndef SWAR_SIMD_H
#define SWAR_SIMD_H

#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The kernels read bit rows as little-endian words."
#endif

#define SIMD_MAX_BYTES 64    /* the widest vector: buffers are padded by this much */
#define SIMD_LIST_SLACK 8
#define SIMD_COUNT_BATCH 4080 /* rows in one call of count_bits: 255 * 16, as many as its byte counters hold */
#define SIMD_TILE_BYTES 512   /* of each row, counted together: the tile and its counters fit the first cache */

typedef struct {
    const char *name;
    /* counts[bit * stride + byte] += how many rows have that bit set. n_rows is a multiple of 16.
       If there are masks, each row is ANDed with its own. Reads and writes round n_bytes up to a vector. */
    void (*count_bits)(const uint8_t **rows, const uint8_t **masks, ptrdiff_t n_rows, ptrdiff_t n_bytes,
                       uint32_t *counts, ptrdiff_t stride);
    /* into &= source[offset : offset + 64 * n_words], in bits. Reads one word past that. */
    void (*and_shifted)(uint64_t *into, const uint64_t *source, ptrdiff_t offset, ptrdiff_t n_words);
    /* Lists the set bits of the words, and returns their number. It writes up to SIMD_LIST_SLACK more. */
    ptrdiff_t (*list_bits)(const uint64_t *words, ptrdiff_t n_words, int32_t *list);
    /* table[rows[i]] += times[i] * vector; with no times, once each. */
    void (*add_to_rows)(double *table, const int32_t *rows, const uint32_t *times, ptrdiff_t n_rows,
                        const double *vector, ptrdiff_t width);
    /* sums[j * n + i] += counts[i] * vector[j], for counts below 2^31, which are then zeroed. */
    void (*add_counts)(double *sums, uint32_t *counts, ptrdiff_t n, const double *vector, ptrdiff_t width);
    /* result[0] gets the number of set bits, and result[1] a sum of hashes of each word and its number. */
    void (*digest)(const uint64_t *words, ptrdiff_t n_words, uint64_t first_number, uint64_t *result);
    /* logits[k * stride + g] becomes weight[g] * softmax over k; log_z[g] gets the log normaliser.
       Returns the sum of weight[g] * log_z[g]. */
    double (*softmax)(double *logits, ptrdiff_t n_classes, ptrdiff_t n_groups, ptrdiff_t stride, const double *weight,
                      double *log_z, double *scratch);
} SimdPath;

static inline int lowest_bit(uint64_t word) { return __builtin_ctzll(word); }

#endif
