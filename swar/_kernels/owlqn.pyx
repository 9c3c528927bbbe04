"""L-BFGS with an L1 penalty: OWL-QN (Andrew and Gao 2007)."""

import numpy as np

from libc.math cimport fabs, sqrt

cdef enum:
    MEMORY = 12  # the last steps that are kept
    MAX_BACKTRACKS = 40

cdef double BACKTRACK_FACTOR = 0.4  # shortens a step that fails
cdef double MIN_DECREASE_SHARE = 1e-4  # of what the slope promises, for a step to pass: Armijo's condition
cdef double MIN_BEND = 1e-200  # a step times its change of gradient; with less, dividing by it could overflow


def minimize(
    function, start, const double[::1] penalty, const double[::1] curvature, double tolerance, Py_ssize_t max_steps
):
    """Minimise function(x) + penalty @ |x|, where function is convex and returns its value and gradient.

    `curvature` estimates the Hessian's diagonal, and conditions the steps. The solver stops when no weight violates
    optimality by more than tolerance * sqrt(curvature), when rounding hides any further descent, or after
    `max_steps`. An infinite penalty pins a weight that starts at zero. Returns x, the objective and that violation.
    """
    cdef Memory memory = Memory(curvature)
    cdef double[::1] x = np.array(start, float)
    cdef double[::1] trial = np.empty(len(x))
    cdef double[::1] slope = np.empty(len(x))
    cdef double[::1] direction = np.empty(len(x))
    cdef const double[::1] gradient, trial_gradient
    cdef double value, trial_value, length, promised, violation = 0
    cdef Py_ssize_t step, _attempt
    value, gradient = function(np.asarray(x))
    value += l1_norm(penalty, x)
    for step in range(max_steps + 1):
        with nogil:
            violation = pseudo_gradient(x, gradient, penalty, curvature, slope)
            if violation <= tolerance or step == max_steps:
                break
            length = memory.descend(x, slope, penalty, direction)
        for _attempt in range(MAX_BACKTRACKS):
            with nogil:
                promised = step_within_orthant(x, direction, length, slope, penalty, trial)
            if promised < 0:
                trial_value, trial_gradient = function(np.asarray(trial))
                trial_value += l1_norm(penalty, trial)
                if trial_value < value + MIN_DECREASE_SHARE * promised:
                    break
                if still_falling(x, trial, trial_gradient, penalty):
                    break
            length *= BACKTRACK_FACTOR
        else:  # no length helps, so forget the earlier steps and try once more
            if memory.n_pairs == 0:
                break
            memory.n_pairs = 0
            continue
        with nogil:
            memory.remember(x, trial, gradient, trial_gradient)
        x, trial = trial, x
        value, gradient = trial_value, trial_gradient
    return np.asarray(x), value, violation


cdef double l1_norm(const double[::1] penalty, const double[::1] x) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        if x[i] != 0:
            total += penalty[i] * fabs(x[i])
    return total


cdef double pseudo_gradient(
    const double[::1] x,
    const double[::1] gradient,
    const double[::1] penalty,
    const double[::1] curvature,
    double[::1] slope,
) noexcept nogil:
    """Fill in the smallest subgradient, and return its worst scaled size."""
    cdef double worst = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        if x[i] > 0 or (x[i] == 0 and gradient[i] < -penalty[i]):
            slope[i] = gradient[i] + penalty[i]
        elif x[i] < 0 or gradient[i] > penalty[i]:
            slope[i] = gradient[i] - penalty[i]
        else:
            slope[i] = 0
        worst = max(worst, slope[i] * slope[i] / curvature[i])
    return sqrt(worst)


cdef double step_within_orthant(
    const double[::1] x,
    const double[::1] direction,
    double length,
    const double[::1] slope,
    const double[::1] penalty,
    double[::1] trial,
) noexcept nogil:
    """Step, with penalised weights stopping at zero. Returns the change that the slope promises."""
    cdef double promised = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        trial[i] = x[i] + length * direction[i]
        if penalty[i] > 0 and trial[i] * (x[i] if x[i] != 0 else -slope[i]) <= 0:
            trial[i] = 0
        promised += slope[i] * (trial[i] - x[i])
    return promised


cdef bint still_falling(
    const double[::1] x, const double[::1] trial, const double[::1] gradient, const double[::1] penalty
) noexcept nogil:
    """A convex objective that still falls at a step's end fell all the way, even if rounding hides it in the values."""
    cdef double change = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        if trial[i] != x[i]:
            change += (gradient[i] + (penalty[i] if x[i] + trial[i] > 0 else -penalty[i])) * (trial[i] - x[i])
    return change < 0


cdef class Memory:
    """The last steps and the changes of gradient over them."""

    cdef double[:, ::1] steps, changes
    cdef double[::1] inverse_curvature, free
    cdef Py_ssize_t n_pairs

    def __init__(self, curvature):
        self.steps, self.changes = np.empty((2, MEMORY, len(curvature)))
        self.inverse_curvature = 1 / np.asarray(curvature)
        self.free = np.empty(len(curvature))

    cdef void remember(
        self, const double[::1] x, const double[::1] new_x, const double[::1] gradient, const double[::1] new_gradient
    ) noexcept nogil:
        cdef Py_ssize_t i, pair = self.n_pairs % MEMORY
        for i in range(x.shape[0]):
            self.steps[pair, i] = new_x[i] - x[i]
            self.changes[pair, i] = new_gradient[i] - gradient[i]
        self.n_pairs += 1

    cdef double descend(
        self, const double[::1] x, const double[::1] slope, const double[::1] penalty, double[::1] direction
    ) noexcept nogil:
        """The two-loop recursion, and a first step length.

        It runs on the free weights alone. That takes far fewer steps than projecting a full direction afterwards.
        """
        cdef double alpha[MEMORY]
        cdef double bend[MEMORY]
        cdef Py_ssize_t n = x.shape[0]
        cdef Py_ssize_t n_used = min(self.n_pairs, <Py_ssize_t>MEMORY)
        cdef Py_ssize_t i, age, pair
        cdef double* free = &self.free[0]
        cdef double beta, spread, scale = 0, longest = 0
        for i in range(n):
            free[i] = x[i] != 0 or slope[i] != 0 or penalty[i] == 0
            direction[i] = -slope[i]
        for age in range(n_used):
            pair = (self.n_pairs - 1 - age) % MEMORY
            bend[age] = dot(&self.steps[pair, 0], &self.changes[pair, 0], free, n)
            if bend[age] <= MIN_BEND:
                continue
            alpha[age] = dot(&self.steps[pair, 0], &direction[0], free, n) / bend[age]
            for i in range(n):
                direction[i] -= alpha[age] * self.changes[pair, i] * free[i]
            if scale == 0:
                spread = 0
                for i in range(n):
                    spread += self.changes[pair, i] * self.changes[pair, i] * self.inverse_curvature[i] * free[i]
                scale = bend[age] / spread
        for i in range(n):
            direction[i] *= (scale if scale else 1) * self.inverse_curvature[i]
        for age in range(n_used - 1, -1, -1):
            pair = (self.n_pairs - 1 - age) % MEMORY
            if bend[age] > MIN_BEND:
                beta = dot(&self.changes[pair, 0], &direction[0], free, n) / bend[age]
                for i in range(n):
                    direction[i] += (alpha[age] - beta) * self.steps[pair, i] * free[i]
        for i in range(n):
            longest = max(longest, fabs(direction[i]))
        # Where the loss is nearly flat, as under perfect prediction, an unbounded step would leap out of range.
        return min(1.0, (10 + 10 * largest(x)) / longest)


cdef inline double largest(const double[::1] x) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        result = max(result, fabs(x[i]))
    return result


cdef inline double dot(const double* a, const double* b, const double* mask, Py_ssize_t n) noexcept nogil:
    cdef double even = a[n - 1] * b[n - 1] * mask[n - 1] if n & 1 else 0
    cdef double odd = 0
    cdef Py_ssize_t i
    for i in range(n >> 1):
        even += a[2 * i] * b[2 * i] * mask[2 * i]
        odd += a[2 * i + 1] * b[2 * i + 1] * mask[2 * i + 1]
    return even + odd
