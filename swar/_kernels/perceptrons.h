/* What a small network does between its matrix products, compiled once for each path that dense.h has. */
#include <math.h>
#include <stdint.h>

#include "dense.h"

/* One step of AdamW. The rate and the epsilon hold the corrections for the moments' start at zero. */
typedef struct {
    float beta1, beta2, rate, epsilon, shrinkage;
} AdamStep;

/* Replaces the values with the function's, and writes its derivatives unless `slopes` is NULL. */
typedef void (*Activation)(float *values, float *slopes, ptrdiff_t n);

typedef struct {
    Multiply multiply;
    Activation silu, tanh;
    void (*exp)(float *values, ptrdiff_t n);
    void (*add)(float *values, const float *terms, ptrdiff_t n);
    void (*scale)(float *values, const float *factors, ptrdiff_t n);
    void (*sum_rows)(const float *values, ptrdiff_t rows, ptrdiff_t columns, float *sums);
    void (*adam)(AdamStep step, const float *gradient, float *means, float *squares, float *parameters, ptrdiff_t n);
} Loops;

#ifdef __x86_64__
/* exp(x) to 3 parts in 10^7, with x held within 80 of zero. Unlike libm's, it vectorises. A NaN stays one. */
static inline __attribute__((always_inline)) float bounded_exp(float x) {
    const float rounder = 0x1.8p23f + 127; /* adding it leaves round(x / ln 2), biased, in the low bits */
    x = fabsf(x) > 80 ? copysignf(80, x) : x;
    float power = x * 1.44269504f + rounder;
    const float r = x - (power - rounder) * 0.693147181f;
    uint32_t exponent;
    memcpy(&exponent, &power, 4);
    exponent <<= 23;
    memcpy(&power, &exponent, 4);
    return power * (1 + r * (0.9999997f + r * (0.4999915f + r * (0.1666764f + r * (0.04189793f + r * 0.008290315f)))));
}

#define NAME(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#include "perceptrons_loops.h"

#define NAME(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq")))
#include "perceptrons_loops.h"
#endif

/* NULL where dense.h has no kernel. */
static const Loops *loops_for(const char *path) {
#ifdef __x86_64__
    if (multiply_for(path) == multiply_avx512) return &loops_avx512;
    if (multiply_for(path) == multiply_avx2) return &loops_avx2;
#endif
    return NULL;
}

/* Saturated units give denormal numbers, which slow Intel CPUs severalfold. Returns the thread's earlier mode. */
static inline unsigned flush_denormals(void) {
#ifdef __x86_64__
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
#else
    return 0;
#endif
}

static inline void restore_mode(unsigned mode) {
#ifdef __x86_64__
    _mm_setcsr(mode);
#endif
}
