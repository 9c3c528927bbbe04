"""Finds which inputs matter to an outcome, row by row, and which action dimensions, state by state.

Names are imported on first use, so that importing the package does not load torch. The commands start here
too, and cannot answer Ctrl-C before this file has run.
"""

from swar._io.import_hook import after_import as _after_import

TYPE_CHECKING = False  # type checkers take it to be true, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

    from swar import datasets, metrics
    from swar._actions.selector import ActionSelector
    from swar._agents.config import TD3Config, TDRecipe
    from swar._agents.dyn_swar import DynSWAR
    from swar._agents.td3 import TD3
    from swar._agents.td_swar import TDSWAR
    from swar._comparison.compare import compare
    from swar._comparison.plot import plot_comparison
    from swar._envs.rollout import random_transitions
    from swar._envs.wrappers import PruneActions, RedundantActions
    from swar._loading import load
    from swar._parts.curriculum import Curriculum
    from swar._parts.gradient import policy_gradient_loss
    from swar._parts.sampler import MaskSampler
    from swar._parts.selector import SelectorNetwork
    from swar._selection.estimators import InvaseClassifier, InvaseRegressor
    from swar._selection.plot import plot_masks
    from swar._selection.recipes import FastRecipe, InvaseRecipe

__all__ = [
    "TD3",
    "TDSWAR",
    "ActionSelector",
    "Curriculum",
    "DynSWAR",
    "FastRecipe",
    "InvaseClassifier",
    "InvaseRecipe",
    "InvaseRegressor",
    "MaskSampler",
    "PruneActions",
    "RedundantActions",
    "SelectorNetwork",
    "TD3Config",
    "TDRecipe",
    "compare",
    "datasets",
    "load",
    "metrics",
    "plot_comparison",
    "plot_masks",
    "policy_gradient_loss",
    "random_transitions",
]

_HOMES = {
    "ActionSelector": "_actions.selector",
    "Curriculum": "_parts.curriculum",
    "DynSWAR": "_agents.dyn_swar",
    "FastRecipe": "_selection.recipes",
    "InvaseClassifier": "_selection.estimators",
    "InvaseRecipe": "_selection.recipes",
    "InvaseRegressor": "_selection.estimators",
    "MaskSampler": "_parts.sampler",
    "PruneActions": "_envs.wrappers",
    "RedundantActions": "_envs.wrappers",
    "SelectorNetwork": "_parts.selector",
    "TD3": "_agents.td3",
    "TD3Config": "_agents.config",
    "TDRecipe": "_agents.config",
    "TDSWAR": "_agents.td_swar",
    "compare": "_comparison.compare",
    "load": "_loading",
    "plot_comparison": "_comparison.plot",
    "plot_masks": "_selection.plot",
    "policy_gradient_loss": "_parts.gradient",
    "random_transitions": "_envs.rollout",
}


def _register() -> None:
    import gymnasium

    gymnasium.register("swar/FourRewardMaze-v0", "swar._envs.maze:FourRewardMaze", max_episode_steps=32)


_after_import("gymnasium", _register)


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name in _HOMES:
        return getattr(import_module(f"swar.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"swar.{name}")
    raise AttributeError(f"module 'swar' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
