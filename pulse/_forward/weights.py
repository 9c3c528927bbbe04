"""The weights of a few rules on a sample, by Newton's method."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from pulse._forward.sample import Sample

MAX_NEWTON_STEPS = 8
MAX_MOVE = 3  # of a weight in one step, since a rare event's curvature is tiny at first
TOLERANCE = 0.3  # in nats that are left to gain
INTERCEPT_RIDGE = 1e-3
RESOLUTION = 1e-4  # of a numeric target's spread: errors are taken to be at least this large


class SampleFit:
    """Each column of `design` adds its weight to one class's logit, or to the number. The first are the intercepts.

    A row of weight 0 has no say, but is scored. `outcomes`, classes x rows, stand in for the sample's own.
    """

    def __init__(
        self,
        sample: Sample,
        row_weights: np.ndarray,
        n_classes: int,
        max_rules: int,
        outcomes: np.ndarray | None = None,
    ) -> None:
        self._sample = sample
        self.row_weights = row_weights
        self.is_numeric = n_classes == 1
        self.n_classes = n_classes
        self._design = np.ones((n_classes + max_rules, len(row_weights)), np.float32)
        self._classes = np.arange(n_classes)
        self._ridges = np.full(n_classes, INTERCEPT_RIDGE)
        if outcomes is None:
            outcomes = sample.values[None] if self.is_numeric else sample.classes == self._classes[:, None]
        self._outcomes = outcomes
        means = self._outcomes @ self.row_weights / self.row_weights.sum()
        self.x = means if self.is_numeric else np.log(np.maximum(means, 1e-9))
        self._predict()

    @property
    def intercepts(self) -> np.ndarray:
        return self.x[: self.n_classes]

    @property
    def nats_per_loss(self) -> float:
        return 1 / (2 * self._noise) if self.is_numeric else 1

    @property
    def weights(self) -> np.ndarray:
        return self.x[self.n_classes :]

    def add(self, holds: np.ndarray, class_number: int, ridge: float) -> None:
        self._design[len(self.x)] = holds
        self._classes = np.r_[self._classes, class_number]
        self._ridges = np.r_[self._ridges, ridge]
        self.x = np.r_[self.x, 0]
        self.refit()

    def remove(self, rule: int) -> None:
        column = self.n_classes + rule
        self._design[column : len(self.x) - 1] = self._design[column + 1 : len(self.x)]
        self._classes = np.delete(self._classes, column)
        self._ridges = np.delete(self._ridges, column)
        self.x = np.delete(self.x, column)
        self._predict()
        self.refit()

    def scale_ridges(self, rules: int | slice, factor: float) -> None:
        self._ridges[self.n_classes :][rules] *= factor
        self.refit()

    def start_from(self, other: "SampleFit", design: Sequence[np.ndarray]) -> None:
        """Takes over another fit's rules and weights. `design` says on which of this fit's rows each rule holds."""
        self._design[self.n_classes : len(other.x)] = np.reshape(design, (-1, len(self.row_weights)))
        self._classes = other._classes  # noqa: SLF001
        self._ridges = other._ridges.copy()  # noqa: SLF001
        self.x = other.x
        self._predict()
        self.refit()

    def refit(self) -> None:
        design = self._design[: len(self.x)]
        for _ in range(MAX_NEWTON_STEPS):
            errors = ((self.predictions - self._outcomes) * self.row_weights / self._noise).astype(np.float32)
            gradient = (design @ errors.T)[np.arange(len(design)), self._classes] + self._ridges * self.x
            step = np.linalg.solve(self._hessian(design) + np.diag(self._ridges), gradient)
            if step @ gradient < 2 * TOLERANCE:
                return
            self.x = self.x - (step if self.is_numeric else step / max(np.abs(step).max() / MAX_MOVE, 1))
            self._predict()

    def errors(self, class_number: int) -> tuple[np.ndarray, np.ndarray]:
        """Per row, with its weight: the slope of the loss in that class's logit, and the slope's variance."""
        p = self.predictions[class_number]
        variances = self.row_weights / self._noise if self.is_numeric else self.row_weights * p * (1 - p)
        return (p - self._outcomes[class_number]) * self.row_weights / self._noise, variances

    def gains(self, design: np.ndarray, class_number: int) -> np.ndarray:
        """The nats that each further column would gain, to second order, if the others of its class made room."""
        gradients, variances = self.errors(class_number)
        fitted = self._design[: len(self.x)][self._classes == class_number]
        weighted = (fitted * variances).T
        overlaps = design @ weighted
        explained = (overlaps * np.linalg.lstsq(fitted @ weighted, overlaps.T)[0].T).sum(axis=1)
        return np.square(design @ gradients) / (2 * (design @ variances - explained + 1))

    def losses(self) -> np.ndarray:
        """Each row's loss, in nats or as the squared error."""
        if self.is_numeric:
            return np.square(self.predictions[0] - self._outcomes[0])
        return -np.log(np.maximum(self.predictions[self._sample.classes, np.arange(len(self.row_weights))], 1e-12))

    def _predict(self) -> None:
        by_class = (self._classes == np.arange(self.n_classes)[:, None]) * self.x
        scores = (by_class.astype(np.float32) @ self._design[: len(self.x)]).astype(float)
        self.predictions = scores if self.is_numeric else special.softmax(scores, axis=0)
        self._noise = np.average(self.losses(), weights=self.row_weights) + RESOLUTION**2 if self.is_numeric else 1

    def _hessian(self, design: np.ndarray) -> np.ndarray:
        if self.n_classes <= 2:  # one product will do
            signs = np.where(self._classes == 0, -1, 1)
            rooted = design * np.sqrt(self.errors(0)[1]).astype(np.float32)
            hessian = (rooted @ rooted.T).astype(float) * np.outer(signs, signs)
        else:
            root_weights = np.sqrt(self.row_weights).astype(np.float32)
            expected = design * (self.predictions.astype(np.float32) * root_weights)[self._classes]
            is_same_class = self._classes == self._classes[:, None]
            hessian = (expected @ (design * root_weights).T).astype(float) * is_same_class - expected @ expected.T
        return hessian + 1e-5 * np.diag(hessian.diagonal())  # beyond the rounding of single precision
