"""Tries weak rules on held-out rows. None is significant alone, but in real logs many together often are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulse._forward.path import Path, Space

OWN_PAST_STEPS = 5
TRIAL_STEPS = 10
SURE_GAIN = 2.5  # in standard errors, either way: further folds are then spared


class Trial(NamedTuple):
    fold: int
    path: Path
    gains: np.ndarray  # of its weak rules over its strong ones and the target's own past, on each block of the fold


def trials_of_weak_rules(space: Space) -> list[Trial]:
    """On folds in turn, from the last one."""
    sample = space.sample
    trials: list[Trial] = []
    for fold, is_held_out in space.folds():
        path = Path(space, is_held_out)
        path.add_strong_rules()
        if space.own_past.any():  # it follows any drift, which would else let idle rules in
            path.add_any_rules(OWN_PAST_STEPS, space.own_past)
        losses = path.fit.losses()
        path.add_any_rules(TRIAL_STEPS)
        gains = (losses - path.fit.losses()) * sample.weights * is_held_out
        trials.append(Trial(fold, path, np.bincount(sample.blocks, gains)))
        if abs(standard_errors_gained(trials)) > SURE_GAIN:
            break
    return trials


def standard_errors_gained(trials: Sequence[Trial]) -> float:
    gains = np.concatenate([np.empty(0), *(trial.gains for trial in trials)])
    return float(gains.sum() / np.linalg.norm(gains)) if gains.any() else 0
