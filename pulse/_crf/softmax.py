"""The CRF's predictions on one table of groups, and the sums of them that its likelihood needs."""

from typing import NamedTuple, Self

import numpy as np

from pulse._limits import check_predictions
from pulse._search.groups import GroupTable
from pulse._targets.terms import Terms
from swar._kernels.crf import Normaliser, hessian


class Entries(NamedTuple):
    """An entry is one weight's part in one class. The intercepts come first."""

    column: np.ndarray  # of the design
    label: np.ndarray
    weight: np.ndarray  # its position in x

    @classmethod
    def of(cls, terms: Terms, columns: np.ndarray, own_terms: np.ndarray) -> Self:
        """For features with these columns and terms."""
        members = terms.classes[own_terms].tocoo()
        intercepts = np.arange(terms.n_classes)
        return cls(
            np.concatenate([np.zeros_like(intercepts), columns[members.row]], dtype=np.int32),
            np.concatenate([intercepts, members.col], dtype=np.int32),
            np.concatenate([intercepts, terms.n_classes + members.row], dtype=np.int32),
        )


class Softmax:
    """Every class in every group. Its sums add up over tables."""

    def __init__(self, terms: Terms, entries: Entries, table: GroupTable) -> None:
        design = table.design
        check_predictions(design.n_groups, max(terms.n_classes, len(terms)))
        self._terms = terms
        self._entries = entries
        self._table = table
        self._kernel = Normaliser(design.starts, design.groups, table.size, *entries, terms.n_classes, design.values)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """Each weight's expected count, and then the sum of the log normalisers."""
        return self._kernel.evaluate(x)

    def curvature(self, x: np.ndarray) -> np.ndarray:
        """About the Hessian's diagonal."""
        return self._kernel.curvature(x)

    def hessian(self, x: np.ndarray, covered: np.ndarray) -> np.ndarray:
        """For these sorted positions in x."""
        chosen = np.isin(self._entries.weight, covered)
        column, label, weight = (each[chosen] for each in self._entries)
        size = self._table.size
        p = self._kernel.probabilities(x)
        if self._terms.n_classes == 2:  # each weight has one entry, and the classes mirror each other
            products = self._table.design.cross_products(size * p[:, 0] * p[:, 1])
            return products[np.ix_(column, column)] * np.where(np.equal.outer(label, label), 1, -1)
        design = self._table.design.take(column)
        by_group = design.matrix().tocsr()
        return hessian(
            by_group.indptr.astype(np.int64), by_group.indices.astype(np.int32, copy=False), label,
            np.searchsorted(covered, weight).astype(np.int32), len(covered), size, p,
            None if design.values is None else by_group.data,
        )  # fmt: skip

    def term_probabilities(self, x: np.ndarray) -> np.ndarray:
        """groups x terms."""
        p = self._kernel.probabilities(x)
        classes = self._terms.classes
        if classes.nnz == len(self._terms):
            return p.take(classes.indices, axis=1)
        return np.ascontiguousarray((classes @ p.T).T)

    def term_variances(self, x: np.ndarray) -> np.ndarray:
        """Summed over the steps."""
        p = self.term_probabilities(x)
        return np.einsum("g,gt->t", self._table.size, p * (1 - p))

    def probabilities_at(self, x: np.ndarray, groups: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return self.term_probabilities(x)[groups, terms]

    def squared_error(self, x: np.ndarray) -> float:
        """Brier's score, summed over the steps."""
        p = self._kernel.probabilities(x)
        cells = self._table.cells
        squares = np.einsum("g,gk,gk->", self._table.size, p, p)
        return squares + (cells.steps * (1 - 2 * p[cells.group, cells.label])).sum()
