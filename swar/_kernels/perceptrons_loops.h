/* perceptrons.h includes this once per path, with NAME and TARGET defined. The compiler vectorises each loop. */

TARGET static void NAME(silu)(float *restrict values, float *restrict slopes, ptrdiff_t n) {
    if (!slopes)
        for (ptrdiff_t i = 0; i < n; i++) values[i] /= 1 + bounded_exp(-values[i]);
    else
        for (ptrdiff_t i = 0; i < n; i++) {
            const float sigmoid = 1 / (1 + bounded_exp(-values[i]));
            values[i] *= sigmoid;
            slopes[i] = sigmoid + values[i] * (1 - sigmoid);
        }
}

TARGET static void NAME(tanh)(float *restrict values, float *restrict slopes, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) values[i] = 1 - 2 / (1 + bounded_exp(2 * values[i]));
    if (slopes)
        for (ptrdiff_t i = 0; i < n; i++) slopes[i] = 1 - values[i] * values[i];
}

TARGET static void NAME(exp)(float *values, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) values[i] = bounded_exp(values[i]);
}

TARGET static void NAME(add)(float *restrict values, const float *restrict terms, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) values[i] += terms[i];
}

TARGET static void NAME(scale)(float *restrict values, const float *restrict factors, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) values[i] *= factors[i];
}

TARGET static void NAME(sum_rows)(const float *restrict values, ptrdiff_t rows, ptrdiff_t columns, float *restrict sums) {
    memset(sums, 0, sizeof(float) * columns);
    for (ptrdiff_t row = 0; row < rows; row++)
        for (ptrdiff_t j = 0; j < columns; j++) sums[j] += values[row * columns + j];
}

TARGET static void NAME(adam)(AdamStep step, const float *restrict gradient, float *restrict means,
                              float *restrict squares, float *restrict parameters, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        means[i] = step.beta1 * means[i] + (1 - step.beta1) * gradient[i];
        squares[i] = step.beta2 * squares[i] + (1 - step.beta2) * gradient[i] * gradient[i];
        parameters[i] = step.shrinkage * parameters[i] - step.rate * means[i] / (sqrtf(squares[i]) + step.epsilon);
    }
}

static const Loops NAME(loops) = {
    NAME(multiply), NAME(silu), NAME(tanh), NAME(exp), NAME(add), NAME(scale), NAME(sum_rows), NAME(adam),
};

#undef NAME
#undef TARGET
