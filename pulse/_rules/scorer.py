"""A rule set's work on one shard."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from pulse._conditions.vocabulary import Packed
from pulse._data.alphabet import UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits
from pulse._limits import check_predictions
from pulse._shards.encoded import Encoding
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._targets.target import Target

Link = Callable[[np.ndarray], np.ndarray]  # from rows x classes of scores to something for each row

SCORES_AT_ONCE = 2**22  # so that thousands of classes need little memory


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method gives a job for each shard of a chunk. Rows on which the same rules hold are scored once."""

    encoding: Encoding
    conjunctions: Packed
    weights: sparse.csr_array  # rules x classes
    intercepts: np.ndarray

    def activation_jobs(self, chunk: Chunk) -> list[Callable[[], sparse.csr_array]]:
        return [partial(self._activations, make_part) for make_part in self.encoding.part_jobs(chunk)]

    def prediction_jobs(self, link: Link, chunk: Chunk) -> list[Callable[[], np.ndarray]]:
        return [partial(self._predictions, link, make_part) for make_part in self.encoding.part_jobs(chunk)]

    def loss_jobs(self, target: Target, splits: Splits, chunk: Chunk) -> list[Callable[[], np.ndarray]]:
        shards = zip(self.encoding.part_jobs(chunk), self.encoding.label_jobs(target, splits, chunk), strict=True)
        return [partial(self._loss, target, make_part, make_labels) for make_part, make_labels in shards]

    def _activations(self, make_part: Callable[[], Part]) -> sparse.csr_array:
        return make_part().activations(self.conjunctions)

    def _predictions(self, link: Link, make_part: Callable[[], Part]) -> np.ndarray:
        part = make_part()
        labels, cell_of_row, _, by_rule = part.distinct_rows(self.conjunctions, part.every_step(), 1)
        design = by_rule.tocsr()
        pieces = []
        for cells in self._blocks(design):
            pieces.append(link(self._scores(design, cells)))
            check_predictions(design.shape[0], pieces[0][0].size)
        cell_of_step = cell_of_row if labels.steps is None else np.repeat(cell_of_row, labels.steps)
        return np.concatenate(pieces).take(cell_of_step, axis=0)

    def _loss(
        self, target: Target, make_part: Callable[[], Part], make_labels: Callable[[], ShardLabels]
    ) -> np.ndarray:
        """The fields of `TotalLoss`."""
        labels, cell_of_row, _, by_rule = make_part().distinct_rows(self.conjunctions, make_labels(), 1)
        design = by_rule.tocsr()
        steps = np.ones(len(cell_of_row)) if labels.steps is None else labels.steps
        total = 0.0
        for cells in self._blocks(design):
            rows = np.flatnonzero((cell_of_row >= cells.start) & (cell_of_row < cells.stop))
            values = None if labels.values is None else labels.values[rows]
            losses = target.losses(
                self._scores(design, cells), cell_of_row[rows] - cells.start, labels.classes[rows], values
            )
            total += (steps[rows] * losses).sum()
        return np.array([total, steps[labels.classes >= 0].sum(), steps[labels.classes == UNSEEN].sum()])

    def _blocks(self, design: sparse.csr_array) -> list[slice]:
        size = SCORES_AT_ONCE // len(self.intercepts)
        return [slice(first, first + size) for first in range(0, design.shape[0], size)]

    def _scores(self, design: sparse.csr_array, cells: slice) -> np.ndarray:
        return self.intercepts + (design[cells] @ self.weights).toarray()
