"""Dyn-SWAR, the paper's Algorithm 2: a selector learns from the warm-up's dynamics, and is then fixed."""

import copy
from typing import Any

import numpy as np
import torch

from swar._actions.selector import ActionSelector, resolve_action_recipe
from swar._agents.config import TD3Config
from swar._agents.learner import Learner
from swar._agents.td3 import TD3
from swar._envs.rollout import Env
from swar._io.archive import Archive
from swar._selection.recipes import Recipe, recipe_from_json, recipe_to_json

_PREFIX = "pruner."


class DynSWAR(TD3):
    """TD3 that fits an `ActionSelector` to its warm-up, and then drops the dimensions that matter nowhere.

    `recipe` is the selector's. The rest is as in `TD3`.

    Attributes:
        pruner: The fitted selector, or None until the warm-up ends.
    """

    _KIND = "swar.DynSWAR"

    def __init__(
        self,
        env: Env,
        seed: int | None = None,
        device: str | torch.device = "auto",
        config: TD3Config | None = None,
        recipe: str | Recipe = "fast",
    ) -> None:
        self.recipe = resolve_action_recipe(recipe)
        self.pruner: ActionSelector | None = None
        super().__init__(env, seed, device, config)

    def _end_warmup(self) -> None:
        observations, actions, next_observations, *outcomes = (part.cpu().numpy() for part in self._replay.everything())
        pruner = ActionSelector(self.recipe, random_state=self.seed, device=self.device)
        # Beside the reward goes the end of the episode, which a dimension may also cause.
        self.pruner = pruner.fit(observations, self._bounds.to_actions(actions), next_observations, np.hstack(outcomes))
        kept = self.pruner.get_support(indices=True).tolist()
        self._build(kept, self._replay.keeping(kept))

    def _new_learner(self, weights: torch.Generator, noise: torch.Generator) -> Learner:
        gate = None if self.pruner is None else copy.deepcopy(self.pruner._gate)
        if gate is not None:
            gate.take_unit_actions(
                self._layout.size, self._bounds.middle[self._kept], self._bounds.half_range[self._kept]
            )
            gate.float()
        return Learner(self._layout.size, len(self._kept), self.config, weights, noise, gate)

    def _settings(self) -> dict[str, Any]:
        pruner = None if self.pruner is None else self.pruner._content()
        return super()._settings() | {"recipe": recipe_to_json(self.recipe), "pruner": pruner}

    def _own_arrays(self) -> dict[str, np.ndarray]:
        arrays = {} if self.pruner is None else self.pruner._arrays()
        return {_PREFIX + name: values for name, values in arrays.items()}

    def _restore_own(self, archive: Archive) -> None:
        self.recipe, stored = recipe_from_json(archive.content["recipe"]), archive.content["pruner"]
        arrays = {
            name.removeprefix(_PREFIX): values for name, values in archive.arrays.items() if name.startswith(_PREFIX)
        }
        self.pruner = None if stored is None else ActionSelector._restored(stored, arrays)
