"""A trained selector and predictor with the encoder that feeds them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from torch import Tensor

from swar._parts.ambient import own_torch_settings
from swar._selection.encoding import Encoder
from swar._selection.fast.model import FastModel
from swar._selection.paper import PaperModel
from swar._selection.recipes import Recipe
from swar._selection.tables import Table, take_rows

_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Fitted:
    """The model rests on the CPU in double precision, so that it pickles anywhere and batching changes no result."""

    recipe: Recipe
    encoder: Encoder
    model: FastModel | PaperModel
    n_outputs: int

    def __post_init__(self) -> None:
        self.model.to("cpu", torch.float64).eval().zero_grad()

    @property
    def switches(self) -> list[int]:
        """The positions of the columns that the masks depend on."""
        if isinstance(self.model, PaperModel):
            return self.encoder.columns
        return self.encoder.keeping(sorted({j for gate in self.model.each_gate() for j in gate.switches})).columns

    def masks(self, table: Table, iterations: int = 1) -> np.ndarray | sparse.csr_array:
        return self._for_all_columns(table, bool, lambda x: self._masks(x, iterations).numpy())

    def probabilities(self, table: Table) -> np.ndarray | sparse.csr_array:
        return self._for_all_columns(table, float, lambda x: expit(self.model.selection_logits(x).numpy()))

    @own_torch_settings()
    @torch.no_grad()
    def rates_and_masks(
        self, table: Table, weights: np.ndarray, wanted_rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In one pass: each column's selection rate on all rows, and the wanted rows' masks of the columns in use."""
        is_wanted = np.zeros(table.shape[0], bool)
        is_wanted[wanted_rows] = True
        wanted_masks = []
        masked_weight = np.zeros(len(self.encoder.columns))
        selected_weight = np.zeros(len(self.encoder.columns))
        for rows, x in self._batches(table):
            masks = self._masks(x).numpy()
            wanted_masks.append(masks[is_wanted[rows]])
            selected_weight += weights[rows] @ masks
            masked_weight += weights[rows] @ ~masks  # so that a column which is never masked has a rate of exactly 1
        rates = np.zeros(table.shape[1])
        rates[self.encoder.columns] = selected_weight / (selected_weight + masked_weight)
        return rates, np.concatenate(wanted_masks)

    @own_torch_settings()
    @torch.no_grad()
    def outputs(self, table: Table) -> np.ndarray:
        return np.concatenate([self.model(x, self._masks(x).double()).numpy() for _, x in self._batches(table)])

    def _masks(self, x: Tensor, iterations: int = 1) -> Tensor:
        masks = self.model.selection_logits(x) > 0
        for _ in range(iterations - 1):
            masks &= self.model.selection_logits(x * masks[:, self.model.owner]) > 0
        return masks

    @own_torch_settings()
    @torch.no_grad()
    def _for_all_columns(
        self, table: Table, dtype: type, compute: Callable[[Tensor], np.ndarray]
    ) -> np.ndarray | sparse.csr_array:
        """Sparse for a sparse table, and zero in the columns that are not in use."""
        if sparse.issparse(table):
            in_use = sparse.vstack([sparse.csr_array(compute(x)) for _, x in self._batches(table)], format="csr")
            positions = np.array(self.encoder.columns, int)[in_use.indices]
            return sparse.csr_array((in_use.data, positions, in_use.indptr), table.shape)
        result: np.ndarray = np.zeros(table.shape, dtype)
        for rows, x in self._batches(table):
            result[rows, self.encoder.columns] = compute(x)
        return result

    def _batches(self, table: Table) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, table.shape[0], _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            yield rows, torch.from_numpy(self.encoder.encode(take_rows(table, rows))).double()
