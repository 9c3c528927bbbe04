"""Dyn-SWAR, the paper's Algorithm 2: a selector learns from the warm-up's dynamics, and is then fixed."""

from typing import Any

import numpy as np
import torch

from swar._actions.selector import (
    ActionSelector,
    copy_of_gate,
    resolve_action_recipe,
    restore_selector,
    selector_to_archive,
)
from swar._agents.config import TD3Config
from swar._agents.learner import Learner
from swar._agents.replay import Batch
from swar._agents.td3 import TD3
from swar._envs.rollout import Env
from swar._io.archive import Archive
from swar._io.damage import require
from swar._selection.recipes import Recipe, recipe_from_json, recipe_to_json

KIND = "swar.DynSWAR"
_PRUNER_PREFIX = "pruner."  # of its arrays' names in a saved agent


class DynSWAR(TD3):
    """TD3 that fits an `ActionSelector` to its warm-up, and then drops the dimensions that matter nowhere.

    `recipe` is the selector's. The rest is as in `TD3`.

    Attributes:
        pruner: The fitted selector, or None until the warm-up ends.
    """

    _KIND = KIND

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
        log = Batch(*(part.cpu() for part in self._replay.everything()))
        actions = self._bounds.to_actions(log.actions.numpy())
        outcomes = np.hstack([log.rewards.numpy(), log.continues.numpy()])  # a dimension may also end the episode
        pruner = ActionSelector(self.recipe, random_state=self.seed, device=self.device)
        self.pruner = pruner.fit(log.observations.numpy(), actions, log.next_observations.numpy(), outcomes)
        kept = self._dimensions_kept()
        self._build(kept, self._replay.keeping(kept))

    def _dimensions_kept(self) -> list[int]:
        return super()._dimensions_kept() if self.pruner is None else self.pruner.get_support(indices=True).tolist()

    def _new_learner(self, weights: torch.Generator, noise: torch.Generator) -> Learner:
        gate = None if self.pruner is None else copy_of_gate(self.pruner)
        if gate is not None:
            middle = self._bounds.middle[self._kept]
            half_range = self._bounds.half_range[self._kept]
            gate.take_unit_actions(self._layout.size, middle, half_range)
            gate.float()
        return Learner(self._layout.size, len(self._kept), self.config, weights, noise, gate)

    def _settings(self) -> dict[str, Any]:
        pruner = None if self.pruner is None else selector_to_archive(self.pruner).content
        return super()._settings() | {"recipe": recipe_to_json(self.recipe), "pruner": pruner}

    def _own_arrays(self) -> dict[str, np.ndarray]:
        arrays = {} if self.pruner is None else selector_to_archive(self.pruner).arrays
        return {_PRUNER_PREFIX + name: values for name, values in arrays.items()}

    def _restore_own(self, archive: Archive) -> None:
        self.recipe = recipe_from_json(archive.content["recipe"])
        content = archive.content["pruner"]
        arrays = {
            name.removeprefix(_PRUNER_PREFIX): values
            for name, values in archive.arrays.items()
            if name.startswith(_PRUNER_PREFIX)
        }
        self.pruner = None if content is None else restore_selector(content, arrays)
        if content is not None:
            require(self._warm, "it has a pruner before the end of its warm-up")
            sizes = content["n_state"], len(content["support"])
            require(sizes == (self._layout.size, self._bounds.size), "its pruner is for other spaces")
