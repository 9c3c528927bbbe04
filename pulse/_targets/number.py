"""A number as the outcome."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits, counted_steps
from pulse._data.runs import NO_STEPS
from pulse._data.scalars import require_moderate
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._features import Condition, Scalar
from pulse._shards.labels import NoRowsError
from pulse._shards.outcomes import runs_of
from pulse._targets.terms import Terms
from swar._io.damage import require, require_fields
from swar._io.labels import label_from_json, label_to_json


@dataclass(frozen=True)
class NumericTarget:
    """The searches see (value - offset) / scale."""

    name: Hashable
    offset: float = 0
    scale: float = 1
    n_classes = 1

    def standardised(self, source: Source, workers: Workers, splits: Splits) -> Self:
        """With the offset and the scale of this log."""
        moments = workers.map_chunks(partial(_moments, self, splits), source, self.channels)
        counts, means, variances = np.transpose(list(moments))
        if not counts.any():
            raise NoRowsError(f"No row has a value for the target {self.name!r}.")
        mean = np.average(means, weights=counts)
        scale = float(f"{math.sqrt(np.average(variances + (means - mean) ** 2, weights=counts)):.3g}")
        if scale <= 1e-14 * abs(mean):  # a constant, give or take rounding
            return replace(self, offset=float(mean), scale=abs(float(mean)) or 1)
        # Rounded, so that they do not depend on how the history is cut into chunks.
        return replace(self, offset=round(float(mean), 2 - math.floor(math.log10(scale))), scale=scale)

    @property
    def channels(self) -> list[Hashable]:
        return [self.name]

    @cached_property
    def terms(self) -> Terms:
        return Terms([(Condition(self.name, 0, Scalar()),)], [(0,)], 1)

    def read(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        values = self._values(chunk)
        require_moderate(values, f"The target {self.name!r}", chunk)
        return np.where(np.isnan(values), MISSING, 0), np.nan_to_num((values - self.offset) / self.scale)

    def changes(self, chunk: Chunk) -> np.ndarray:
        return self._every_step(chunk) if self.name in chunk.schema.attributes else NO_STEPS

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.offset + scores[:, 0]

    def losses(self, scores: np.ndarray, rows: np.ndarray, classes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.square(scores[rows, 0] - self.scale * values)

    def base_rate(self, class_counts: np.ndarray) -> np.ndarray:
        return np.zeros(1)  # the offset is the mean

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"name": label_to_json(self.name), "offset": self.offset, "scale": self.scale}, {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: object, alphabets: Mapping[Hashable, Alphabet]) -> Self:
        require_fields(stored, offset=float, scale=float)
        require(stored["scale"] > 0, "the target has no scale")
        return cls(label_from_json(stored["name"]), stored["offset"], stored["scale"])

    def _values(self, chunk: Chunk) -> np.ndarray:
        column = chunk.column(self.name)
        if column.name in chunk.schema.attributes:
            return chunk.timeline.throughout_episodes(column.numbers())
        return chunk.step_numbers(self.name)

    @staticmethod
    def _every_step(chunk: Chunk) -> np.ndarray:
        """A run that has a value must be one step."""
        chunk.timeline.require_few_steps()
        return np.arange(len(chunk))


def _moments(target: NumericTarget, splits: Splits, chunk: Chunk) -> tuple[int, float, float]:
    chunk, _ = runs_of(target, chunk)
    classes, values = target.read(chunk)
    values = values[counted_steps(chunk, classes >= 0, splits)]
    return (len(values), values.mean(), values.var()) if len(values) else (0, 0, 0)
