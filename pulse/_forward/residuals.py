"""What a fit's errors say for a conjunction, given that rows with overlapping spans tell of the same events."""

import numpy as np

from pulse._dependence.witnesses import bennett_nats
from pulse._forward.sample import Sample
from pulse._forward.weights import SampleFit

TINY = 1e-12


class Residuals:
    """The gradients and variances of one class's logit, or of a numeric target. The gradients add up to 0."""

    def __init__(self, sample: Sample, fit: SampleFit, class_number: int) -> None:
        self._sample = sample
        self.class_number = class_number
        self.are_normal = fit.is_numeric
        self.is_training = fit.row_weights > 0
        gradients, self.variances = fit.errors(class_number)
        self.total_variance = float(self.variances.sum()) + TINY
        self.gradients = gradients - self.variances * (gradients.sum() / self.total_variance)
        self.rows_per_witness = self._inflation(self.gradients, self.variances, sample.blocks)  # for a slow condition

    def gain(self, holds: np.ndarray) -> float:
        """What a rule on these rows would gain, in nats on independent rows, as `best_cuts` estimates it."""
        inside = self.variances @ holds
        variance = np.maximum(inside * (1 - inside / self.total_variance), 0) + self.rows_per_witness
        score = np.abs(self.gradients @ holds)
        return float(score**2 / (2 * variance) if self.are_normal else bennett_nats(score, variance))

    def rows_per_witness_of(self, holds: np.ndarray) -> float:
        """How many of a rule's rows count as one: by blocks of overlapping spans or by episodes, whichever is more."""
        centred = holds - self.variances @ holds / self.total_variance
        scores = self.gradients * centred
        variances = self.variances * centred**2
        # Over a whole episode, a true effect would pass for dependence, so it is taken out first.
        unexplained = scores - variances * (scores.sum() / (variances.sum() + TINY))
        sample = self._sample
        return max(
            self._inflation(scores, variances, sample.blocks), self._inflation(unexplained, variances, sample.clusters)
        )

    def _inflation(self, scores: np.ndarray, variances: np.ndarray, blocks: np.ndarray) -> float:
        """The variance of the scores' sum if whole blocks are independent, over that if single steps were."""
        independent = variances.sum() if self.are_normal else scores @ (scores / self._sample.weights)
        of_blocks = np.bincount(blocks, scores)
        return max(float(of_blocks @ of_blocks / (independent + TINY)), 1)
