"""Newton's method with an L1 penalty. It needs a few passes over the log where a quasi-Newton method needs dozens."""

from collections.abc import Callable

import numpy as np

from pulse._search.quadratic import l1_norm, solve_with_l1, with_ridge

MAX_STEPS = 24
STEPS_PER_HESSIAN = 6  # one costs about as much as so many gradients
MAX_HALVINGS = 8
MAX_LONE_STEP = 2  # in logits: a new feature may have far to go, from where its curvature is tiny
MIN_CURVATURE = 0.05
ROUNDING = 1e-12  # as a share of the value

Function = Callable[[np.ndarray], tuple[float, np.ndarray]]  # its value and its gradient


def newton(
    function: Function,
    hessian: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    penalty: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, float, bool]:
    """Minimises function(x) + penalty @ |x|, until no gradient is off by `tolerance` standard errors.

    Returns x, that objective, and whether it got so far. An infinite penalty pins a weight that starts at zero.
    """
    value, gradient = function(x)
    value += l1_norm(penalty, x)
    curvature = hessian(x)
    for number in range(1, MAX_STEPS + 1):
        violations = _violations(x, gradient, penalty)
        if (violations <= tolerance * np.sqrt(curvature.diagonal() + MIN_CURVATURE)).all():
            return x, value, True
        if number % STEPS_PER_HESSIAN == 0:
            curvature = hessian(x)
        damped = with_ridge(curvature) + np.diag(np.maximum(violations / MAX_LONE_STEP - curvature.diagonal(), 0))
        step = solve_with_l1(damped, damped @ x - gradient, penalty, x, tolerance / 10) - x
        for length in 0.5 ** np.arange(MAX_HALVINGS + 1):
            trial = x + length * step
            trial_value, trial_gradient = function(trial)
            trial_value += l1_norm(penalty, trial)
            if trial_value <= value + ROUNDING * abs(value):
                break
        else:
            break
        curvature = _corrected(curvature, trial - x, trial_gradient - gradient)
        x = trial
        value = trial_value
        gradient = trial_gradient
    return x, value, False


def _corrected(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """By the BFGS formula, so that it agrees with the gradient's change over that step."""
    expected = curvature @ step
    if min(step @ change, step @ expected) <= 0:
        return curvature
    return curvature + np.outer(change, change / (step @ change)) - np.outer(expected, expected / (step @ expected))


def _violations(x: np.ndarray, gradient: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The size of each weight's smallest subgradient."""
    return np.where(x == 0, np.maximum(np.abs(gradient) - penalty, 0), np.abs(gradient + np.copysign(penalty, x)))
