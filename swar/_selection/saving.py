"""The saved form of a fitted model: JSON for its structure, and arrays for its weights."""

from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np
import torch

from swar._io.damage import require, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._parts.saved_weights import load_weights, require_weights_for, weights_of
from swar._selection.encoding import CategoricalCoding, Coding, Encoder, NumericCoding
from swar._selection.fast.committee import Committee
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fitted import Fitted
from swar._selection.paper import PaperModel
from swar._selection.recipes import FastRecipe, InvaseRecipe, recipe_from_json, recipe_to_json


def fitted_to_saved(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    content: dict[str, Any] = {
        "recipe": recipe_to_json(fitted.recipe),
        "codings": [[j, _coding_to_json(coding)] for j, coding in fitted.encoder.codings.items()],
        "n_outputs": fitted.n_outputs,
    }
    if isinstance(fitted.model, FastModel):
        content["gates"] = [{"switches": gate.switches, "gated": gate.gated} for gate in fitted.model.each_gate()]
    return content, weights_of(fitted.model)


def fitted_from_saved(content: dict[str, Any], weights: dict[str, np.ndarray], n_columns: int) -> Fitted:
    require_fields(content, n_outputs=int, codings=[(range(n_columns), dict)])
    recipe = recipe_from_json(content["recipe"])
    n_outputs = content["n_outputs"]
    encoder = Encoder({j: _coding_from_json(coding) for j, coding in content["codings"]})
    widths = encoder.widths
    predictor_widths = [sum(widths), *recipe.predictor_hidden, n_outputs]
    generator = torch.Generator()  # draws initial weights, which the saved ones replace
    model: FastModel | PaperModel
    if isinstance(recipe, InvaseRecipe):
        require_weights_for([sum(widths), *recipe.selector_hidden, len(widths)], weights, "selector.")
        require_weights_for(predictor_widths, weights, "critic.")
        model = PaperModel(widths, n_outputs, recipe, generator)
    else:
        require_weights_for(predictor_widths, weights, "committee.")
        gates = [_gate(gate, number, widths, recipe, weights) for number, gate in enumerate(content["gates"])]
        model = FastModel(gates, Committee(widths, n_outputs, recipe.predictor_hidden, generator))
    load_weights(model.double(), weights)
    return Fitted(recipe, encoder, model, n_outputs)


def _gate(
    stored: dict[str, Any], number: int, widths: list[int], recipe: FastRecipe, weights: dict[str, np.ndarray]
) -> Gate:
    require_fields(stored, switches=[range(len(widths))], gated=[range(len(widths))])
    n_inputs = sum(widths[column] for column in set(stored["switches"]))
    require_weights_for([n_inputs, *recipe.selector_hidden, len(stored["gated"])], weights, f"gates.{number}.")
    return Gate(widths, stored["switches"], stored["gated"], recipe.selector_hidden, torch.Generator())


def _coding_to_json(coding: Coding) -> dict[str, Any]:
    if isinstance(coding, CategoricalCoding):
        return {"categories": [label_to_json(category) for category in coding.categories]}
    return asdict(coding) | {"knots": coding.knots.tolist(), "levels": coding.levels.tolist()}


def _coding_from_json(stored: dict[str, Any]) -> Coding:
    if "categories" in stored:
        require_fields(stored, categories=list)
        return CategoricalCoding(tuple(map(label_from_json, stored["categories"])))
    require_fields(stored, knots=[Real], levels=[Real], flags_missing=bool, of_times=bool)
    require(0 < len(stored["knots"]) == len(stored["levels"]), "a column's knots and levels do not pair up")
    return NumericCoding(
        np.array(stored["knots"]), np.array(stored["levels"]), stored["flags_missing"], stored["of_times"]
    )
