"""Tries weak rules on held-out rows. None is significant alone, but in real logs many together often are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulse._forward.path import Path, Space

STRONG_RIDGE_SHARE = 0.005  # of their usual ridge, or weak rules would gain by merely undoing it
OWN_PAST_STEPS = 5  # rules on the target's own past that are tried first
TRIAL_STEPS = 10  # weak rules that are then tried
SURE_GAIN = 2.5  # in standard errors, either way: further folds are then spared
MIN_STANDARD_ERROR = 1  # in nats. Where the outcome is certain, any rule gains a trifle on every block


class Trial(NamedTuple):
    """Weak rules must beat the strong ones, with and without the target's own past, which follows any drift."""

    fold: int
    path: Path
    gains: np.ndarray  # in nats: for each of those two, on each block of the fold


def trials_of_weak_rules(space: Space) -> list[Trial]:
    """A trial on each fold in turn, from the last one, until the result is clear."""
    sample = space.sample
    trials: list[Trial] = []
    for fold, is_held_out in space.folds():
        path = Path(space, is_held_out)
        path.add_strong_rules()
        path.fit.scale_ridges(slice(None), STRONG_RIDGE_SHARE)
        to_beat = [path.fit.losses()]
        if space.own_past.any():
            path.add_any_rules(OWN_PAST_STEPS, space.own_past)
        to_beat.append(path.fit.losses())
        nats = path.fit.nats_per_loss * sample.weights * is_held_out
        path.add_any_rules(TRIAL_STEPS)
        gains = [np.bincount(sample.blocks, nats * (losses - path.fit.losses())) for losses in to_beat]
        trials.append(Trial(fold, path, np.array(gains)))
        if abs(standard_errors_gained(trials)) > SURE_GAIN:
            break
    return trials


def standard_errors_gained(trials: Sequence[Trial]) -> float:
    """What the weak rules gained in all trials, over the better of the two models that they must beat."""
    if not trials:
        return 0
    gains = np.hstack([trial.gains for trial in trials])
    return float(np.min(gains.sum(axis=1) / np.maximum(np.linalg.norm(gains, axis=1), MIN_STANDARD_ERROR)))
