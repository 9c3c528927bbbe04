/* Compiles simd_loops.h for each instruction set, and tells which of them this processor runs. */
#include <math.h>
#include <string.h>

#include "simd.h"

#define JOIN(name, path) name##_##path
#define SUFFIXED(name, path) JOIN(name, path)
#define NAME(name) SUFFIXED(name, PATH)
#define TEXT(word) #word
#define QUOTE(word) TEXT(word)

/* exp(x) for x <= 0, to a few units in the last place. Unlike libm's, it vectorises. */
static inline __attribute__((always_inline)) double exp_of_negative(double x) {
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves round(x / ln 2), biased, in the low bits */
    x = x < -600 ? -600 : x;
    double power = x * 0x1.71547652b82fep0 + rounder;
    const double n = power - rounder;
    const double r = x - n * 0x1.62e42fee00000p-1 - n * 0x1.a39ef35793c76p-33, r2 = r * r;
    /* The (6, 6) Pade approximant. */
    const double even = 1 + r2 * (5. / 44 + r2 * (1. / 792 + r2 * (1. / 665280)));
    const double odd = r * (1. / 2 + r2 * (1. / 66 + r2 * (1. / 15840)));
    uint64_t exponent;
    memcpy(&exponent, &power, 8);
    exponent <<= 52;
    memcpy(&power, &exponent, 8);
    return (even + odd) / (even - odd) * power;
}

/* Likewise log(x), for a normal x > 0. */
static inline __attribute__((always_inline)) double log_of_positive(double x) {
    const uint64_t root_of_half = 0x3FE6A09E667F3BCDULL, one = 0x3FF0000000000000ULL, two_to_52 = 0x4330000000000000ULL;
    uint64_t bits;
    memcpy(&bits, &x, 8);
    /* x = m * 2^n, with m from sqrt(1/2) up to sqrt(2). */
    const uint64_t biased = (bits + (one - root_of_half)) >> 52;
    const uint64_t m_bits = bits - (biased << 52) + one, n_bits = two_to_52 | biased;
    double m, n;
    memcpy(&m, &m_bits, 8);
    memcpy(&n, &n_bits, 8);
    n -= 0x1p52 + 1023;
    /* log(m) = 2 atanh(s), by its series. */
    const double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2;
    const double even = 1 + s4 * (1. / 5 + s4 * (1. / 9 + s4 * (1. / 13 + s4 * (1. / 17))));
    const double odd = 1. / 3 + s4 * (1. / 7 + s4 * (1. / 11 + s4 * (1. / 15 + s4 * (1. / 19))));
    return n * 0x1.62e42fefa39efp-1 + 2 * s * (even + s2 * odd);
}

/* The positions of each byte's set bits, and their number. */
static int32_t bits_of_byte[256][8];
static uint8_t n_bits_of_byte[256];

__attribute__((constructor)) static void list_bits_of_bytes(void) {
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++)
            if (byte >> bit & 1) bits_of_byte[byte][n_bits_of_byte[byte]++] = bit;
}

#define PATH portable
#define TARGET
#define BYTES 16
#include "simd_loops.h"

#ifdef __x86_64__
#define PATH avx2
#define TARGET __attribute__((target("avx2")))
#define BYTES 32
#include "simd_loops.h"

#define PATH avx512
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define BYTES 64
#include "simd_loops.h"
#endif

/* Fills in the paths that run here, slowest first, and returns their number. */
static int supported_paths(const SimdPath **paths) {
    int n = 0;
    paths[n++] = &path_portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) paths[n++] = &path_avx2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        paths[n++] = &path_avx512;
#endif
    return n;
}
