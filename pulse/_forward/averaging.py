"""Paths differ by chance, and their average predicts better than each. A few of their rules can imitate it."""

from collections.abc import Sequence

import numpy as np

from pulse._forward.path import Path, Rules, Space
from pulse._forward.weights import SampleFit

RIDGE = 0.1  # an average has little noise to fit


def averaged(space: Space, on_all_rows: Path) -> Rules:
    """The rules that best imitate the average of this path and of one without each fold."""
    paths = [on_all_rows]
    for fold, is_held_out in space.folds():
        path = Path(space, is_held_out, seed=1 + fold)
        path.add_strong_rules()
        path.revise_strong_rules()
        path.add_any_rules(space.max_rules)
        paths.append(path)
    return _imitation(space, paths)


def _imitation(space: Space, paths: Sequence[Path]) -> Rules:
    """As many rules as a path may have, of those that any has, fitted to the paths' mean predictions."""
    sample = space.sample
    average = np.mean([path.fit.predictions for path in paths], axis=0)
    fit = SampleFit(sample, sample.weights, space.n_classes, space.max_rules, average)
    weakest_first = sorted((each for path in paths for each in path.chosen), key=lambda each: each.is_strong)
    # One of each set of equal rules. The last one stays, so it is a strong one if any is.
    pool = list({(each.rows, each.rule.class_number): each for each in weakest_first}.values())
    design = np.array([space.table.holds(each.rule.cuts) for each in pool])
    class_numbers = np.array([each.rule.class_number for each in pool])
    taken: list[int] = []
    for _ in range(min(space.max_rules, len(pool))):
        gains = np.zeros(len(pool))
        for class_number in np.unique(class_numbers):
            gains[class_numbers == class_number] = fit.gains(design[class_numbers == class_number], class_number)
        gains[taken] = -1
        taken.append(int(gains.argmax()))
        fit.add(design[taken[-1]], class_numbers[taken[-1]], RIDGE)
    return Rules([pool[number] for number in taken], fit)
