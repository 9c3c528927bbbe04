"""The data, compressed: rows on which the same conjunctions hold share a prediction."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._data.labels import Labels, ShardLabels
from pulse._data.parts import Factors, Part, indicator
from pulse._data.vocabulary import Packed, Slots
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


class Groups:
    """The rows that count, grouped by conjunctions. If any has a scalar, each row is a group of its own.

    `design` is groups x conjunctions, after a first column that always holds; `counts` is groups x classes.
    """

    def __init__(self, labels: Labels, conjunctions: Sequence[Slots]) -> None:
        self.columns = {slots: column for column, slots in enumerate([(), *conjunctions])}
        encoded, n_classes = labels.encoded, labels.outcome.n_classes
        factors = [encoded.vocabulary.factors(slots) for slots in conjunctions]
        self.valued, self.workers = any(factors), encoded.workers
        group_shard = partial(_group, encoded.vocabulary.pack(conjunctions), factors if self.valued else [], n_classes)
        self.kept = self.workers.keep(group_shard, encoded.parts, labels.kept)
        self.cells = cells = self.workers.map(_cells, self.kept)
        stacked = cells[0].design if len(cells) == 1 else sparse.vstack([each.design for each in cells], format="csc")
        if self.valued:
            group = np.arange(stacked.shape[0], dtype=np.int32)
            self.design = sparse.hstack([sparse.csc_array(np.ones((len(group), 1))), stacked], format="csc")
        else:
            lists = stacked.indptr.astype(np.int64), stacked.indices.astype(np.int32, copy=False)
            group, firsts, starts, groups = merge_rows(*lists, np.zeros(stacked.shape[0], np.int32), 1)
            every_group = np.arange(len(firsts), dtype=np.int32)
            self.design = indicator(np.r_[0, len(firsts) + starts], np.r_[every_group, groups], len(firsts))
        label, steps = np.concatenate([each.label for each in cells]), np.concatenate([each.steps for each in cells])
        self.counts = sparse.csr_array((steps, (group, label)), (self.design.shape[0], n_classes))
        self.size = self.counts.sum(axis=1)
        spans = starmap(slice, pairwise(np.cumsum([0, *(len(each.label) for each in cells)])))
        self.of_cells = [group[span] for span in spans]

    @property
    def holds(self) -> sparse.csc_array:
        """`design`, with each scalar taken as 1."""
        return indicator(self.design.indptr, self.design.indices, self.design.shape[0])

    def of_steps(self) -> np.ndarray:
        """Each step's group, or -1."""
        return np.concatenate(self.workers.map(_groups_of_rows, self.kept, self.of_cells))


def _group(packed: Packed, factors: Factors, n_classes: int, part: Part, labels: ShardLabels) -> Grouped:
    if factors:
        counts = labels.classes >= 0
        first_rows, cell_of_row = np.flatnonzero(counts), np.where(counts, np.cumsum(counts) - 1, -1).astype(np.int32)
        design = part.evaluate(packed, factors, labels.among).tocsr()[first_rows].tocsc()
    else:
        kinds, n_kinds = labels.classes, n_classes
        if labels.weights is not None:
            weights, ranks = np.unique(labels.weights, return_inverse=True)
            kinds, n_kinds = (
                np.where(kinds >= 0, ranks * n_classes + kinds, -1).astype(np.int32),
                n_classes * len(weights),
            )
        cell_of_row, first_rows, starts, cells = merge_rows(*part.shard.evaluate(*packed, labels.among), kinds, n_kinds)
        design = indicator(starts, cells, len(first_rows))
    cell_of_row = np.maximum(cell_of_row, -1, out=cell_of_row)
    weight = None if labels.weights is None else labels.weights[first_rows]
    steps = count_codes(cell_of_row, len(first_rows)) * (1.0 if weight is None else weight)
    total = None if labels.values is None else np.bincount(cell_of_row + 1, labels.values, len(steps) + 1)[1:]
    return Grouped(cell_of_row, Cells(labels.classes[first_rows], weight, steps, total, design))


def _cells(grouped: Grouped) -> Cells:
    return grouped.cells


def _groups_of_rows(grouped: Grouped, of_cells: np.ndarray) -> np.ndarray:
    return np.append(of_cells, -1)[grouped.cell_of_row]
