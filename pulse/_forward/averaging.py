"""Paths differ by chance, and their average predicts better than each. A few of their rules can imitate it."""

from collections.abc import Sequence

import numpy as np

from pulse._forward.path import Path, Rules, Space
from pulse._forward.weights import SampleFit

RIDGE = 0.1  # an average has little noise to fit


def averaged(space: Space, on_all_rows: Path) -> Rules:
    """That path, and one without each fold."""
    paths = [on_all_rows]
    for fold, is_held_out in space.folds():
        paths.append(path := Path(space, is_held_out, seed=1 + fold))
        path.add_strong_rules()
        path.revise_strong_rules()
        path.add_any_rules(space.max_rules)
    return _imitation(space, paths)


def _imitation(space: Space, paths: Sequence[Path]) -> Rules:
    """As many rules as a path may have, of those that any has, fitted to the paths' mean predictions."""
    sample = space.sample
    average = np.mean([path.fit.predictions for path in paths], axis=0)
    fit = SampleFit(sample, sample.weights, space.n_classes, space.max_rules, average)
    weakest_first = sorted((each for path in paths for each in path.chosen), key=lambda each: each.is_strong)
    pool = list({(each.rows, each.rule.label): each for each in weakest_first}.values())
    design = np.array([space.table.holds(each.rule.cuts) for each in pool])
    labels = np.array([each.rule.label for each in pool])
    taken: list[int] = []
    for _ in range(min(space.max_rules, len(pool))):
        gains = np.zeros(len(pool))
        for label in np.unique(labels):
            gains[labels == label] = fit.gains(design[labels == label], label)
        gains[taken] = -1
        taken.append(int(gains.argmax()))
        fit.add(design[taken[-1]], labels[taken[-1]], RIDGE)
    return Rules([pool[number] for number in taken], fit)
