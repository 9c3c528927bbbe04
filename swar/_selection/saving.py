"""The saved form of a fitted model: JSON for its structure, and arrays for its weights."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from swar._io.labels import label_from_json, label_to_json
from swar._selection.encoding import CategoricalCoding, Coding, Encoder, NumericCoding
from swar._selection.fast.committee import Committee
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fitted import Fitted
from swar._selection.paper import PaperModel
from swar._selection.recipes import InvaseRecipe, recipe_from_json, recipe_to_json


def fitted_to_saved(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    content: dict[str, Any] = {
        "recipe": recipe_to_json(fitted.recipe),
        "codings": [[j, _coding_to_json(coding)] for j, coding in fitted.encoder.codings.items()],
        "n_outputs": fitted.n_outputs,
    }
    if isinstance(fitted.model, FastModel):
        content["gates"] = [{"switches": gate.switches, "gated": gate.gated} for gate in fitted.model.each_gate()]
    weights = {name: value.numpy() for name, value in fitted.model.state_dict().items()}
    return content, weights


def fitted_from_saved(content: dict[str, Any], weights: dict[str, np.ndarray]) -> Fitted:
    recipe = recipe_from_json(content["recipe"])
    n_outputs = content["n_outputs"]
    encoder = Encoder({j: _coding_from_json(coding) for j, coding in content["codings"]})
    generator = torch.Generator()  # draws initial weights, which the saved ones replace
    model: FastModel | PaperModel
    if isinstance(recipe, InvaseRecipe):
        model = PaperModel(encoder.widths, n_outputs, recipe, generator)
    else:
        gates = [
            Gate(encoder.widths, gate["switches"], gate["gated"], recipe.selector_hidden, generator)
            for gate in content["gates"]
        ]
        model = FastModel(gates, Committee(encoder.widths, n_outputs, recipe.predictor_hidden, generator))
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return Fitted(recipe, encoder, model, n_outputs)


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
