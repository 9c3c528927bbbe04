"""A rule set's work on one shard."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.vocabulary import Packed
from pulse._data.alphabet import UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits
from pulse._limits import check_predictions
from pulse._shards.labels import ShardLabels, label_jobs
from pulse._shards.parts import Part, part_jobs
from pulse._targets.target import Target

Link = Callable[[np.ndarray], np.ndarray]  # from rows x classes of scores to something for each row

SCORES_AT_ONCE = 2**22  # so that thousands of classes need little memory


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method gives a job for each shard of a chunk. Rows on which the same rules hold are scored once."""

    atoms: Atoms
    conjunctions: Packed
    weights: sparse.csr_array  # rules x classes
    intercepts: np.ndarray

    def activation_jobs(self, chunk: Chunk) -> list[Callable[[], sparse.csr_array]]:
        return [partial(self._activations, make_part) for make_part in part_jobs(self.atoms, chunk)]

    def prediction_jobs(self, link: Link, chunk: Chunk) -> list[Callable[[], np.ndarray]]:
        return [partial(self._predictions, link, make_part) for make_part in part_jobs(self.atoms, chunk)]

    def loss_jobs(self, target: Target, splits: Splits, chunk: Chunk) -> list[Callable[[], np.ndarray]]:
        shards = zip(part_jobs(self.atoms, chunk), label_jobs(target, splits, chunk), strict=True)
        return [partial(self._loss, target, make_part, make_labels) for make_part, make_labels in shards]

    def _activations(self, make_part: Callable[[], Part]) -> sparse.csr_array:
        return make_part().activations(self.conjunctions)

    def _predictions(self, link: Link, make_part: Callable[[], Part]) -> np.ndarray:
        part = make_part()
        cell_of_row, design = self._cells(part, part.every_row(), np.zeros(part.shard.n_rows, np.int32))
        pieces = []
        for cells in self._blocks(design):
            pieces.append(link(self._scores(design, cells)))
            check_predictions(design.shape[0], pieces[0][0].size)
        return np.concatenate(pieces).take(cell_of_row, axis=0)

    def _loss(
        self, target: Target, make_part: Callable[[], Part], make_labels: Callable[[], ShardLabels]
    ) -> np.ndarray:
        """The fields of `TotalLoss`."""
        labels = make_labels()
        cell_of_row, design = self._cells(make_part(), labels.among, np.minimum(labels.classes, 0))
        total = 0.0
        for cells in self._blocks(design):
            rows = np.flatnonzero((cell_of_row >= cells.start) & (cell_of_row < cells.stop))
            values = None if labels.values is None else labels.values[rows]
            scores = self._scores(design, cells)
            total += target.losses(scores, cell_of_row[rows] - cells.start, labels.classes[rows], values).sum()
        return np.array([total, np.count_nonzero(labels.classes >= 0), np.count_nonzero(labels.classes == UNSEEN)])

    def _cells(self, part: Part, among: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        cell_of_row, _, design = part.distinct_rows(self.conjunctions, among, strata, 1)
        return cell_of_row, design.tocsr()

    def _blocks(self, design: sparse.csr_array) -> list[slice]:
        size = SCORES_AT_ONCE // len(self.intercepts)
        return [slice(first, first + size) for first in range(0, design.shape[0], size)]

    def _scores(self, design: sparse.csr_array, cells: slice) -> np.ndarray:
        return self.intercepts + (design[cells] @ self.weights).toarray()
