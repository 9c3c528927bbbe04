"""The settings of each way to train a selector."""

from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from swar._parts.settings import check_widths, named_or_given, settings_from_json


@dataclass(frozen=True, kw_only=True)
class InvaseRecipe:
    """Settings for IC-INVASE, the SWAR paper's way to train a selector.

    A selector network draws a mask for each row. It is rewarded if a critic predicts as well from the masked row as a
    baseline does from the whole one, and it pays a penalty for selecting: see `Curriculum`. The defaults are the recipe
    `"ic-invase"`. With both curricula off, it is `"invase"`.

    Parameters
    ----------
    penalty
        The penalty's weight λ at the end of training. One column costs λ divided by the number of columns. None
        follows the paper: 0.3 for 11 columns and 2 for 100, interpolated between them and in proportion beyond.
        Without `penalty_curriculum`, None is a third of that, since the full penalty from the first step leaves
        almost nothing selected.
    steps
        The number of training steps. None follows the paper: 5,000 up to 11 columns, rising to 10,000 from 100 on.
    penalty_curriculum
        Whether λ rises from 0 during training.
    proportion_curriculum
        Whether the proportion of columns to select falls from 0.5 to 0 during training. Otherwise it is 0 throughout.
    batch_size
        The rows in each step.
    learning_rate
        Adam's learning rate.
    selector_hidden
        The widths of the selector's hidden layers, whose activation is SELU.
    predictor_hidden
        The same for the critic and the baseline.
    batch_norm
        Whether the critic and the baseline have batch normalisation before each activation.

    Notes
    -----
    A fit takes minutes, and varies from seed to seed. The selector sees the values that it masks, so a mask can pass
    information about the target to the critic.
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
    """Settings for `"fast"`, the default way to train a selector.

    Statistical tests propose columns, and small networks check them on held-out rows. A small selector network then
    learns the masks from the few columns that decide whether others matter.

    Parameters
    ----------
    significance
        About the chance that the first round of tests takes in a column of pure noise. In later rounds, for linear
        effects, it is multiplied by the number of columns found so far.
    min_gain
        The share of the held-out error that a column must save to be kept.
    tolerance
        A column is masked on the rows where it saves less than this share of the error that it usually saves.
    steps
        The training steps of each network, which stops early if it overfits. Beyond 10,000 rows they grow with the
        square root of the rows.
    batch_size
        The rows in each step.
    learning_rate
        AdamW's highest learning rate, on a cosine schedule.
    selector_hidden
        The widths of the selector's hidden layers.
    predictor_hidden
        The widths of the predictor's hidden layers.

    Notes
    -----
    It learns from a random 100,000 rows at most, and looks for no regimes among more than 128 kept columns. Finding
    regimes takes more rows than finding columns. With too few, the columns stay selected on every row.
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
