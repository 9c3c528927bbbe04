"""Intervals for a CRF's weights."""

import numpy as np

from pulse._crf.likelihood import Likelihood

MAX_SYMMETRIC_ERROR = 0.1  # below this standard error, the likelihood is as good as a parabola
MAX_STRETCH = 4  # an end is sought up to so many times as far out as Wald's
N_BISECTIONS = 14
NUDGE = 0.01  # of a weight, to measure the curvature


def likelihood_intervals(likelihood: Likelihood, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Per feature, the weights below and above its own at which the loss has risen as by so many standard errors.

    Wald's symmetric interval would take in zero where an outcome always or never follows, however often.
    """
    weights = x[likelihood.n_classes :]
    ridge = likelihood.ridge[likelihood.n_classes :]
    covariance, covered = likelihood.covariance(x, free=np.ones(len(x), bool), exact=True)
    errors = np.sqrt(covariance.diagonal()[covered >= likelihood.n_classes])
    intervals = weights[:, None] + np.outer(errors * spreads, [-1, 1])
    loose = np.flatnonzero(errors > MAX_SYMMETRIC_ERROR)
    if not len(loose):
        return intervals
    profile = likelihood.profile(x, loose)

    def rises(shifts: np.ndarray) -> np.ndarray:
        return profile(shifts) + ridge[loose] * shifts * (weights[loose] + shifts / 2)

    # The other weights would take up some of each shift, so the rise that is allowed is larger by as much.
    curvature = (rises(np.full(len(loose), NUDGE)) + rises(np.full(len(loose), -NUDGE))) / NUDGE**2
    allowed = np.maximum(curvature * errors[loose] ** 2, 1) * spreads[loose] ** 2 / 2
    for side, sign in enumerate((-1, 1)):
        near = np.zeros(len(loose))
        far = MAX_STRETCH * sign * errors[loose] * spreads[loose]
        for _ in range(N_BISECTIONS):
            middle = (near + far) / 2
            is_inside = rises(middle) < allowed
            near = np.where(is_inside, middle, near)
            far = np.where(is_inside, far, middle)
        intervals[loose, side] = weights[loose] + far
    return intervals
