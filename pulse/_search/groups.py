"""The data, compressed: rows on which the same conjunctions hold share a prediction."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np
from scipy import sparse

from pulse._data.encoded import EncodedHistory, Slots, indicator, pack
from pulse._search.candidates import Cells
from swar._kernels.groups import count_codes, merge_rows


class Groups:
    """The steps whose class is not negative, grouped by conjunctions. A cell is one shard's rows of a group and class.

    `design` is groups x conjunctions, after a first column that always holds; `counts` is groups x classes.
    """

    def __init__(
        self, encoded: EncodedHistory, conjunctions: Sequence[Slots], classes: np.ndarray, n_classes: int
    ) -> None:
        self.columns = {slots: column for column, slots in enumerate([(), *conjunctions])}
        packed, row_sets = pack(conjunctions), encoded.row_sets(classes >= 0)

        n_labels, weights = n_classes, None
        if encoded.weights is not None:
            weights, ranks = encoded.weight_ranks()
            classes, n_labels = np.where(classes >= 0, ranks * n_classes + classes, classes), n_classes * len(weights)

        def group_shard(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, sparse.csc_array]:
            labels = classes[encoded.spans[n]]
            activations = encoded.shards[n].evaluate(*packed, row_sets[n])
            cell_of_row, first_rows, starts, cells = merge_rows(*activations, labels, n_labels)
            sizes = count_codes(np.maximum(cell_of_row, -1), len(first_rows))
            return cell_of_row, labels[first_rows], sizes, indicator(starts, cells, len(first_rows))

        cell_of_row, cell_label, cell_size, designs = zip(
            *encoded.workers.map(group_shard, range(len(row_sets))), strict=True
        )
        stacked = designs[0] if len(designs) == 1 else sparse.vstack(designs, format="csc")
        group, first_cells, starts, groups = merge_rows(
            stacked.indptr.astype(np.int64),
            stacked.indices.astype(np.int32, copy=False),
            np.zeros(stacked.shape[0], np.int32),
            1,
        )
        n_groups = len(first_cells)
        self.design = indicator(
            np.r_[0, n_groups + starts], np.r_[np.arange(n_groups, dtype=np.int32), groups], n_groups
        )
        rank, label = np.divmod(np.concatenate(cell_label), n_classes)
        steps = np.concatenate(cell_size) * (1.0 if weights is None else weights[rank])
        self.counts = sparse.csr_array((steps, (group, label)), (n_groups, n_classes))
        self.size = self.counts.sum(axis=1)
        spans = starmap(slice, pairwise(np.cumsum([0, *map(len, cell_size)])))
        self.cells = [
            Cells(of_row, group[span], label[span], None if weights is None else weights[rank[span]])
            for of_row, span in zip(cell_of_row, spans, strict=True)
        ]

    def of_steps(self) -> np.ndarray:
        """Each step's group, or -1."""
        return np.concatenate([np.append(cells.group, -1)[np.maximum(cells.of_row, -1)] for cells in self.cells])
