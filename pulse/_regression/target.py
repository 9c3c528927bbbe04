"""A number as the outcome."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.history import History
from pulse._data.labels import Folds, NoRowsError, counted
from pulse._data.scalars import require_moderate
from pulse._data.workers import Workers
from pulse._features import Condition, Scalar
from pulse._search.problem import Terms
from swar._io.labels import label_from_json, label_to_json


@dataclass(frozen=True)
class NumericTarget:
    """The searches see (value - offset) / scale."""

    name: Hashable
    offset: float = 0
    scale: float = 1
    n_classes = 1

    @classmethod
    def learn(cls, name: Hashable, history: History, workers: Workers, folds: Folds) -> Self:
        moments = workers.survey(partial(_moments, cls(name), folds), history, [name])
        counts, means, variances = np.transpose(list(moments))
        if not counts.any():
            raise NoRowsError(f"No row has a value for the target {name!r}.")
        mean = np.average(means, weights=counts)
        scale = float(f"{math.sqrt(np.average(variances + (means - mean) ** 2, weights=counts)):.3g}")
        if scale <= 1e-14 * abs(mean):  # a constant, give or take rounding
            return cls(name, float(mean), abs(float(mean)) or 1)
        # Rounded, so that they do not depend on how the history is cut into chunks.
        return cls(name, round(float(mean), 2 - math.floor(math.log10(scale))), scale)

    @property
    def channels(self) -> list[Hashable]:
        return [self.name]

    @cached_property
    def terms(self) -> Terms:
        return Terms([(Condition(self.name, 0, Scalar()),)], [(0,)], 1)

    def read(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        values = history._step_numbers(self.name)
        require_moderate(values, f"The target {self.name!r}", history)
        return np.where(np.isnan(values), MISSING, 0), np.nan_to_num((values - self.offset) / self.scale)

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"name": label_to_json(self.name), "offset": self.offset, "scale": self.scale}, {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: object, alphabets: Mapping[Hashable, Alphabet]) -> Self:
        return cls(label_from_json(stored["name"]), stored["offset"], stored["scale"])


def _moments(target: NumericTarget, folds: Folds, history: History) -> tuple[int, float, float]:
    classes, values = target.read(history)
    values = values[counted(history, classes >= 0, folds)]
    return (len(values), values.mean(), values.var()) if len(values) else (0, 0, 0)
