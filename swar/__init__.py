"""Finds which inputs matter to an outcome, row by row.

Names are imported on first use, so that importing the package does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swar import datasets, metrics
    from swar._parts.curriculum import Curriculum
    from swar._parts.gradient import policy_gradient_loss
    from swar._parts.sampler import MaskSampler
    from swar._parts.selector import SelectorNetwork
    from swar._selection.estimators import InvaseClassifier, InvaseRegressor, load
    from swar._selection.plot import plot_masks
    from swar._selection.recipes import FastRecipe, InvaseRecipe

__all__ = [
    "Curriculum",
    "FastRecipe",
    "InvaseClassifier",
    "InvaseRecipe",
    "InvaseRegressor",
    "MaskSampler",
    "SelectorNetwork",
    "datasets",
    "load",
    "metrics",
    "plot_masks",
    "policy_gradient_loss",
]

_HOMES = {
    "Curriculum": "_parts.curriculum",
    "FastRecipe": "_selection.recipes",
    "InvaseClassifier": "_selection.estimators",
    "InvaseRecipe": "_selection.recipes",
    "InvaseRegressor": "_selection.estimators",
    "MaskSampler": "_parts.sampler",
    "SelectorNetwork": "_parts.selector",
    "load": "_selection.estimators",
    "plot_masks": "_selection.plot",
    "policy_gradient_loss": "_parts.gradient",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"swar.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"swar.{name}")
    raise AttributeError(f"module 'swar' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
