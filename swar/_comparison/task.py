"""Whether a target holds classes or numbers."""

import numpy as np
import pandas as pd

CLASSIFICATION = "classification"
REGRESSION = "regression"
TASKS = (CLASSIFICATION, REGRESSION)
AUTO = "auto"

MAX_CLASSES = 100
_MAX_NUMBERED_CLASSES = 10


def task_of(targets: pd.DataFrame, stated: str) -> str:
    """Unless the task is stated, text, any two values, or up to 10 different whole numbers are classes."""
    if stated not in (AUTO, *TASKS):
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', not {stated!r}.")
    for name, values in targets.items():
        if values.nunique() == 1:
            raise ValueError(f"The target {name!r} has one value on every row, so there is nothing to explain.")
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise ValueError(f"The target {name!r} contains infinity. Replace it, or leave those rows without one.")
    text_targets = [name for name, values in targets.items() if not pd.api.types.is_numeric_dtype(values)]
    if targets.shape[1] > 1 or stated == REGRESSION:
        if stated == CLASSIFICATION:
            raise ValueError("Classification takes one --target.")
        if text_targets:
            raise ValueError(
                f"The target {text_targets[0]!r} is not numeric. Classes need one --target, and no --task (task=)."
            )
        return REGRESSION

    name = targets.columns[0]
    classes = targets.iloc[:, 0].unique()
    if stated == AUTO and not text_targets:
        few_whole_numbers = len(classes) <= _MAX_NUMBERED_CLASSES and all(value % 1 == 0 for value in classes)
        return CLASSIFICATION if len(classes) == 2 or few_whole_numbers else REGRESSION
    if len(classes) > min(MAX_CLASSES, len(targets) / 2):
        raise ValueError(
            f"The target {name!r} has {len(classes):,} different values, such as {str(classes[0])!r}: "
            "too many for classes. Choose another target, or make this one numeric."
        )
    return CLASSIFICATION
