"""The settings of each way to train a selector."""

from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from swar._parts.settings import check_widths, named_or_given, settings_from_json


@dataclass(frozen=True, kw_only=True)
class InvaseRecipe:
    """IC-INVASE as published. With both curricula off it is INVASE.

    Attributes:
        penalty: λ at the end of training; one column costs λ / columns. None follows the paper: 0.3 for 11 columns
            and 2 for 100, interpolated between them and in proportion beyond. If λ does not rise it is a third
            of that, since the full penalty from the first step leaves nothing selected.
        steps: None follows the paper: 5,000 up to 11 columns, rising to 10,000 from 100 on.
        penalty_curriculum: Whether λ rises from 0.
        proportion_curriculum: Whether the proportion to select, p_r, falls from 0.5 instead of staying at 0.
    """

    penalty: float | None = None
    steps: int | None = None
    penalty_curriculum: bool = True
    proportion_curriculum: bool = True
    batch_size: int = 1000
    learning_rate: float = 1e-4
    selector_hidden: tuple[int, ...] = (100, 100)
    predictor_hidden: tuple[int, ...] = (200, 200)
    batch_norm: bool = True

    def __post_init__(self) -> None:
        if self.penalty is not None:
            check_scalar(self.penalty, "penalty", Real, min_val=0)
        if self.steps is not None:
            check_scalar(self.steps, "steps", Integral, min_val=1)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=2 if self.batch_norm else 1)
        _check_networks(self)


@dataclass(frozen=True, kw_only=True)
class FastRecipe:
    """The default: screen the columns, look for switches among them, and train a small selector on those.

    Attributes:
        significance: The chance that the screen's first round takes in a column of pure noise.
        min_gain: The share of the held-out error that a column must save to be kept.
        tolerance: A column is masked where it saves less than this share of what it usually saves.
        steps: For each network. Beyond 10,000 rows they grow with the square root of the rows.
    """

    significance: float = 0.005
    min_gain: float = 0.002
    tolerance: float = 0.05
    steps: int = 400
    batch_size: int = 128
    learning_rate: float = 0.04
    selector_hidden: tuple[int, ...] = (32,)
    predictor_hidden: tuple[int, ...] = (64, 32)

    def __post_init__(self) -> None:
        check_scalar(self.significance, "significance", Real, min_val=0, max_val=1, include_boundaries="neither")
        check_scalar(self.min_gain, "min_gain", Real, min_val=0, max_val=1)
        check_scalar(self.tolerance, "tolerance", Real, min_val=0, max_val=1)
        check_scalar(self.steps, "steps", Integral, min_val=1)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=1)
        _check_networks(self)


Recipe = InvaseRecipe | FastRecipe


def _check_networks(recipe: Recipe) -> None:
    for name, value in vars(recipe).items():
        if isinstance(value, float) and not np.isfinite(value):  # NaN passes every bound
            raise ValueError(f"{name} must be finite, not {value}.")
    check_scalar(recipe.learning_rate, "learning_rate", Real, min_val=0, include_boundaries="neither")
    for name in ("selector_hidden", "predictor_hidden"):
        check_widths(getattr(recipe, name), name)


NAMED_RECIPES: dict[str, Recipe] = {
    "fast": FastRecipe(),
    "ic-invase": InvaseRecipe(),
    "invase": InvaseRecipe(penalty_curriculum=False, proportion_curriculum=False),
}


def resolve_recipe(recipe: str | Recipe) -> Recipe:
    return named_or_given(recipe, NAMED_RECIPES)


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    return {"kind": "invase" if isinstance(recipe, InvaseRecipe) else "fast", "settings": asdict(recipe)}


def recipe_from_json(stored: dict[str, Any]) -> Recipe:
    if stored["kind"] == "invase":
        return settings_from_json(InvaseRecipe, stored["settings"])
    return settings_from_json(FastRecipe, stored["settings"])


def argument_to_json(recipe: str | Recipe) -> str | dict[str, Any]:
    """An estimator's `recipe` as it was passed: a name stays a name."""
    return recipe if isinstance(recipe, str) else recipe_to_json(recipe)


def argument_from_json(stored: str | dict[str, Any]) -> str | Recipe:
    return stored if isinstance(stored, str) else recipe_from_json(stored)
