"""The data, compressed: rows on which the same conjunctions hold share a prediction."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._conditions.vocabulary import Ids, Packed
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part, indicator
from swar._kernels.groups import count_codes, merge_rows


class Cells(NamedTuple):
    """One shard's rows, in sets that share a group, a class and the number of steps that each row stands for."""

    label: np.ndarray
    weight: np.ndarray | None
    steps: np.ndarray
    total: np.ndarray | None  # of a numeric outcome
    design: sparse.csc_array  # cells x conjunctions


class Grouped(NamedTuple):
    cell_of_row: np.ndarray  # negative where the row is only context
    cells: Cells
    bounds: np.ndarray | None  # of the rows, if they are runs of steps


class Groups:
    """The rows that count, grouped by conjunctions. If any has a scalar, each row is a group of its own.

    `design` is groups x conjunctions, after a first column that always holds; `counts` is groups x classes.
    `of_cells` has, for each shard, the group of each cell.
    """

    def __init__(self, labels: Labels, conjunctions: Sequence[Ids]) -> None:
        log = labels.encoded
        n_classes = labels.outcome.n_classes
        packed = log.vocabulary.pack(conjunctions)
        self.columns = {ids: column for column, ids in enumerate([(), *conjunctions])}
        self.has_scalars = bool(packed.factors)
        self.on_intervals = log.vocabulary.atoms.on_intervals
        self.workers = log.workers
        self.shards = self.workers.hold_map(partial(_group, packed, n_classes), log.parts, labels.shards)
        self.cells = self.workers.map(_cells, self.shards)
        group, self.design = _merged([cells.design for cells in self.cells], self.has_scalars)
        label = np.concatenate([cells.label for cells in self.cells])
        steps = np.concatenate([cells.steps for cells in self.cells])
        self.counts = sparse.csr_array((steps, (group, label)), (self.design.shape[0], n_classes))
        self.size = self.counts.sum(axis=1)
        self.of_cells = np.split(group, np.cumsum([len(cells.label) for cells in self.cells[:-1]], dtype=int))

    @property
    def holds(self) -> sparse.csc_array:
        """`design`, with each scalar taken as 1."""
        return indicator(self.design.indptr, self.design.indices, self.design.shape[0])

    def of_steps(self) -> np.ndarray:
        """Each step's group, or -1."""
        return np.concatenate(self.workers.map(_groups_of_rows, self.shards, self.of_cells))


def _merged(designs: list[sparse.csc_array], has_scalars: bool) -> tuple[np.ndarray, sparse.csc_array]:
    """The group of each shard's cells in turn, and the groups' design."""
    stacked = designs[0] if len(designs) == 1 else sparse.vstack(designs, format="csc")
    n_cells = stacked.shape[0]
    if has_scalars:
        always = sparse.csc_array(np.ones((n_cells, 1)))
        return np.arange(n_cells, dtype=np.int32), sparse.hstack([always, stacked], format="csc")
    lists = stacked.indptr.astype(np.int64), stacked.indices.astype(np.int32, copy=False)
    group, first_cells, starts, groups = merge_rows(*lists, np.zeros(n_cells, np.int32), 1)
    n_groups = len(first_cells)
    return group, indicator(np.r_[0, n_groups + starts], np.r_[np.arange(n_groups, dtype=np.int32), groups], n_groups)


def _group(packed: Packed, n_classes: int, part: Part, labels: ShardLabels) -> Grouped:
    labels, cell_of_row, first_rows, design = part.distinct_rows(packed, labels, n_classes)
    n_cells = len(first_rows)
    weight = None if labels.weights is None else labels.weights[first_rows]
    if labels.bounds is None:
        steps = count_codes(cell_of_row, n_cells) * (1.0 if weight is None else weight)
    else:
        steps = np.bincount(cell_of_row + 1, labels.steps, n_cells + 1)[1:]
    total = None if labels.values is None else np.bincount(cell_of_row + 1, labels.values, n_cells + 1)[1:]
    return Grouped(cell_of_row, Cells(labels.classes[first_rows], weight, steps, total, design), labels.bounds)


def _cells(grouped: Grouped) -> Cells:
    return grouped.cells


def _groups_of_rows(grouped: Grouped, of_cells: np.ndarray) -> np.ndarray:
    return np.append(of_cells, -1)[grouped.cell_of_row]
