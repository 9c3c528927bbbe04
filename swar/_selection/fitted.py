"""A trained selector and predictor with the encoder that feeds them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor

from swar._selection.encoding import Encoder, Table
from swar._selection.fast.committee import Run
from swar._selection.fast.model import FastModel
from swar._selection.fast.train import train_fast
from swar._selection.paper import PaperModel, train_paper
from swar._selection.problem import Problem, Report
from swar._selection.recipes import InvaseRecipe, Recipe
from swar._selection.scaling import normal_scores_if_heavy_tailed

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

    @classmethod
    @torch.inference_mode(False)
    @torch.enable_grad()
    def train(
        cls,
        table: Table,
        y: np.ndarray,
        classification: bool,
        recipe: Recipe,
        seed: int,
        device: torch.device,
        report: Report,
    ) -> "Fitted":
        encoder = Encoder.fit(table)
        x = torch.from_numpy(encoder.encode(table)).to(device)
        targets = torch.tensor(y, dtype=torch.float32).to(device)
        problem = Problem(x, targets, encoder.widths, classification)
        n_outputs = y.shape[1]
        generator = torch.Generator().manual_seed(seed)
        if isinstance(recipe, InvaseRecipe):
            return cls(recipe, encoder, train_paper(problem, recipe, generator, report), n_outputs)

        scores = None if classification else normal_scores_if_heavy_tailed(y)
        selection_targets = None if scores is None else torch.tensor(scores, dtype=torch.float32, device=device)
        columns, model = train_fast(problem, Run(recipe, generator, report), selection_targets)
        return cls(recipe, encoder.keeping(columns), model, n_outputs)

    def masks(self, table: Table, iterations: int = 1) -> np.ndarray:
        return self._by_column(table, bool, lambda x: self._masks(x, iterations).numpy())

    def probabilities(self, table: Table) -> np.ndarray:
        return self._by_column(table, float, lambda x: expit(self.model.selection_logits(x).numpy()))

    @torch.no_grad()
    def selection_rates(self, table: Table) -> np.ndarray:
        rates = np.zeros(table.shape[1])
        rates[self.encoder.columns] = sum(self._masks(x).sum(0).numpy() for _, x in self._batches(table))
        return rates / len(table)

    @torch.no_grad()
    def outputs(self, table: Table) -> np.ndarray:
        return np.concatenate([self.model(x, self._masks(x).double()).numpy() for _, x in self._batches(table)])

    def _masks(self, x: Tensor, iterations: int = 1) -> Tensor:
        masks = self.model.selection_logits(x) > 0
        for _ in range(iterations - 1):
            masks &= self.model.selection_logits(x * masks[:, self.model.owner]) > 0
        return masks

    @torch.no_grad()
    def _by_column(self, table: Table, dtype: type, compute: Callable[[Tensor], np.ndarray]) -> np.ndarray:
        result: np.ndarray = np.zeros(table.shape, dtype)
        for rows, x in self._batches(table):
            result[rows, self.encoder.columns] = compute(x)
        return result

    def _batches(self, table: Table) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(table), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            batch = table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
            yield rows, torch.from_numpy(self.encoder.encode(batch)).double()
