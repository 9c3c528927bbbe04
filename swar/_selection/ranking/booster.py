"""A model that grows by small steps, each a simple function of one column."""

import numpy as np
from scipy.special import expit, softmax

from swar._selection.dependence import discount_groups, sums_by
from swar._selection.sample import Sample

_LEARNING_RATE = 0.3  # the share of the way to a column's own fit that one step goes
_RIDGE = 1.0  # keeps a step finite where the model is sure of every row
_MIN_CLASS_SHARE = 1e-9  # for a class that has no rows


class Booster:
    """Gradient boosting of the cross-entropy or the squared error. Two classes have one output.

    After each step, `residuals` are the centred ones to score columns against, and `variance` is their variance.
    """

    def __init__(self, sample: Sample) -> None:
        self._classification = sample.classification
        self._y = sample.y[:, 1:] if sample.classification and sample.y.shape[1] == 2 else sample.y
        self._weights = sample.row_weights[:, None]
        self._groups = sample.groups
        n_outputs = self._y.shape[1]
        self.degrees_of_freedom = max(n_outputs - sample.classification, 1)  # the classes' probabilities sum to 1
        start = np.average(self._y, axis=0, weights=sample.weights)
        if sample.classification:
            shares = start.clip(_MIN_CLASS_SHARE, 1 - _MIN_CLASS_SHARE)
            start = np.log(shares / (1 - shares) if n_outputs == 1 else shares)
        self._outputs = np.tile(start, (sample.n_rows, 1))
        self._differentiate()

    def step(self, cells: np.ndarray, x: np.ndarray | None = None) -> None:
        """Move part of the way to the best constant in each of the rows' cells, and the best slope on `x` there."""
        counts = np.bincount(cells)

        def newton_step(factor: np.ndarray | float) -> np.ndarray:
            gradients = sums_by(cells, factor * self._gradients, len(counts))
            curvatures = sums_by(cells, np.square(factor) * self._curvatures, len(counts))
            return factor * (gradients / (curvatures + _RIDGE)).take(cells, axis=0)

        change = newton_step(1.0)
        if x is not None:
            cell_means = np.bincount(cells, x) / np.maximum(counts, 1)
            change += newton_step((x - cell_means[cells])[:, None])
        self._outputs += _LEARNING_RATE * self.degrees_of_freedom / self._y.shape[1] * change
        self._differentiate()

    def _differentiate(self) -> None:
        if self._classification:
            predictions = expit(self._outputs) if self._y.shape[1] == 1 else softmax(self._outputs, axis=1)
            self._curvatures = self._weights * predictions * (1 - predictions)
        else:
            predictions = self._outputs
            self._curvatures = self._weights
        gradients = self._weights * (self._y - predictions)
        mean = gradients.mean(axis=0)
        self.variance = float(np.square(gradients - mean).sum()) / len(gradients) / self.degrees_of_freedom
        self.residuals = discount_groups(gradients - mean, self._groups)
        self._gradients = self.residuals + mean
