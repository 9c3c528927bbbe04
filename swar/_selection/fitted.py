"""A trained selector and predictor with the encoder that feeds them: inference, and the saved form."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor

from swar._io.labels import label_from_json, label_to_json
from swar._selection.encoding import CategoricalCoding, Coding, Encoder, NumericCoding, Table
from swar._selection.fast.committee import Committee, Run
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fast.train import train_fast
from swar._selection.paper import PaperModel, train_paper
from swar._selection.problem import Problem, Report
from swar._selection.recipes import InvaseRecipe, Recipe, recipe_from_json, recipe_to_json
from swar._selection.scaling import tamed_targets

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
        x, targets = torch.from_numpy(encoder.encode(table)), torch.tensor(y, dtype=torch.float32)
        problem = Problem(x.to(device), targets.to(device), encoder.widths, classification)
        generator = torch.Generator().manual_seed(seed)
        if isinstance(recipe, InvaseRecipe):
            return cls(recipe, encoder, train_paper(problem, recipe, generator, report), y.shape[1])
        tamed = None if classification else tamed_targets(y)
        guide = None if tamed is None else torch.tensor(tamed, dtype=torch.float32, device=device)
        columns, model = train_fast(problem, Run(recipe, generator, report), guide)
        return cls(recipe, encoder.keeping(columns), model, y.shape[1])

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

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        content: dict[str, Any] = {
            "recipe": recipe_to_json(self.recipe),
            "codings": [[j, _coding_to_json(coding)] for j, coding in self.encoder.codings.items()],
            "n_outputs": self.n_outputs,
        }
        if isinstance(self.model, FastModel):
            content["gates"] = [{"switches": gate.switches, "gated": gate.gated} for gate in self.model.each_gate()]
        return content, {name: value.numpy() for name, value in self.model.state_dict().items()}

    @classmethod
    def from_saved(cls, content: dict[str, Any], weights: dict[str, np.ndarray]) -> "Fitted":
        recipe, n_outputs = recipe_from_json(content["recipe"]), content["n_outputs"]
        encoder = Encoder({j: _coding_from_json(coding) for j, coding in content["codings"]})
        widths, unused = encoder.widths, torch.Generator()
        model: FastModel | PaperModel
        if isinstance(recipe, InvaseRecipe):
            model = PaperModel(widths, n_outputs, recipe, unused)
        else:
            gates = [Gate(widths, g["switches"], g["gated"], recipe.selector_hidden, unused) for g in content["gates"]]
            model = FastModel(gates, Committee(widths, n_outputs, recipe.predictor_hidden, unused))
        model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return cls(recipe, encoder, model, n_outputs)


def _coding_to_json(coding: Coding) -> dict[str, Any]:
    if isinstance(coding, CategoricalCoding):
        return {"categories": [label_to_json(category) for category in coding.categories]}
    return asdict(coding) | {"knots": coding.knots.tolist(), "levels": coding.levels.tolist()}


def _coding_from_json(stored: dict[str, Any]) -> Coding:
    if "categories" in stored:
        return CategoricalCoding(tuple(map(label_from_json, stored["categories"])))
    return NumericCoding(
        np.array(stored["knots"]), np.array(stored["levels"]), stored["flags_missing"], stored["of_times"]
    )
