"""Intervals for a CRF's weights."""

import numpy as np

from pulse._crf.likelihood import Likelihood

MAX_SYMMETRIC_ERROR = 0.1  # below this standard error, the likelihood is as good as a parabola
N_BISECTIONS = 14


def likelihood_intervals(likelihood: Likelihood, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Per feature, the weights below and above its own at which the loss has risen as by so many standard errors.

    Wald's symmetric interval would take in zero where an outcome always or never follows, however often.
    """
    weights = x[likelihood.n_classes :]
    ridge = likelihood.ridge[likelihood.n_classes :]
    covariance, covered = likelihood.covariance(x, free=np.ones(len(x), bool), exact=True)
    errors = np.sqrt(covariance.diagonal()[covered >= likelihood.n_classes])
    intervals = weights[:, None] + np.outer(errors * spreads, [-1, 1])
    if not len(loose := np.flatnonzero(errors > MAX_SYMMETRIC_ERROR)):
        return intervals
    profile = likelihood.profile(x, loose)

    def rises(shifts: np.ndarray) -> np.ndarray:
        return profile(shifts) + ridge[loose] * shifts * (weights[loose] + shifts / 2)

    # The other weights would take up some of each shift, so the rise that is allowed is larger by as much.
    nudge = 0.01
    curvature = (rises(np.full(len(loose), nudge)) + rises(np.full(len(loose), -nudge))) / nudge**2
    allowed = np.maximum(curvature * errors[loose] ** 2, 1) * spreads[loose] ** 2 / 2
    for side, sign in enumerate((-1, 1)):
        near = np.zeros(len(loose))
        far = 4 * sign * errors[loose] * spreads[loose]
        for _ in range(N_BISECTIONS):
            middle = (near + far) / 2
            is_inside = rises(middle) < allowed
            near = np.where(is_inside, middle, near)
            far = np.where(is_inside, far, middle)
        intervals[loose, side] = weights[loose] + far
    return intervals
