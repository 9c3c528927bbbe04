"""Each row's likeliest few classes, for targets that have too many for a column each."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pulse._rules.scorer import Link


def likeliest_link(k: int) -> Link:
    """For each row it gives the numbers of k classes, and then their probabilities."""
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k, the number of classes, must be a whole number from 1 up, not {k!r}.")
    return partial(_likeliest, int(k))


def classes_and_probabilities(linked: np.ndarray, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    numbers, probabilities = np.hsplit(linked, 2)
    return np.asarray(pd.Series(labels))[numbers.astype(int)], probabilities.copy()


def _likeliest(k: int, scores: np.ndarray) -> np.ndarray:
    """Of equally likely classes the earlier comes first, as in `predict`."""
    k = min(k, scores.shape[1])
    least = np.partition(scores, -k, axis=1)[:, [-k]]
    rows, classes = np.nonzero(scores >= least)
    order = np.lexsort([-scores[rows, classes], rows])
    best = classes[order][np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(k)]
    return np.hstack([best, np.take_along_axis(special.softmax(scores, axis=1), best, axis=1)])
