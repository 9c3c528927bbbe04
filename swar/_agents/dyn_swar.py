"""Dyn-SWAR, the paper's Algorithm 2: a selector learns from the warm-up's dynamics, and is then fixed."""

from typing import Any

import numpy as np
import torch

from swar._actions import selector
from swar._actions.delays import DEFAULT_HORIZON
from swar._actions.selector import ActionSelector
from swar._actions.trajectories import Trajectories
from swar._agents.config import TD3Config
from swar._agents.interface import Interface
from swar._agents.learner import Learner
from swar._agents.td3 import TD3
from swar._agents.trainer import Masking, Trainer
from swar._envs.stepping import Env
from swar._io.archive import Archive
from swar._io.damage import require, require_fields
from swar._selection.recipes import Recipe, recipe_from_json, recipe_to_json

_PRUNER_PREFIX = "pruner."  # of its arrays' names in a saved agent


class DynSWAR(TD3):
    """A TD3 agent that drops the action dimensions which show no effect in its warm-up.

    It fits an `ActionSelector` to the warm-up's random actions, and then learns with smaller networks. Choose it
    if random actions show what each dimension does. Its methods and attributes are those of `TD3`.

    Parameters
    ----------
    env
        A single or a vector environment, with actions in a bounded `Box` of floats. `TD3` has the details.
    seed
        Fixes the result. None takes a fresh one.
    device
        "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.
    config
        The settings of the update and the length of the warm-up. By default, `TD3Config()`.
    recipe
        How the selector decides, as in `ActionSelector`.
    horizon
        The longest delay to look for, from 0 to 100 steps.

    Notes
    -----
    If the selector finds no effect at all, the agent keeps every dimension and warns.

    If a dimension acts late, the networks also see its pending commands. `learn` and `evaluate` keep track of
    them. In your own loop they are the `state` of `predict`: start each episode with None, and pass it back.

    Examples
    --------
    A real run needs the default warm-up, and tens of thousands of steps.

    >>> import gymnasium as gym
    >>> import swar
    >>> env = swar.RedundantActions(gym.make("Pendulum-v1"), 3)
    >>> agent = swar.DynSWAR(env, seed=0, config=swar.TD3Config(warmup=500)).learn(510)
    >>> agent.pruner.get_support()
    array([ True, False, False, False])
    >>> observation, _ = env.reset(seed=0)
    >>> action, state = agent.predict(observation)
    >>> action[1:].tolist()  # the dropped dimensions are at rest
    [0.0, 0.0, 0.0]
    """

    def __init__(
        self,
        env: Env,
        seed: int | None = None,
        device: str | torch.device = "auto",
        config: TD3Config | None = None,
        recipe: str | Recipe = "fast",
        *,
        horizon: int = DEFAULT_HORIZON,
    ) -> None:
        masking = DynamicsMasking(selector.resolve_action_recipe(recipe), selector.checked_horizon(horizon))
        self._start(env, seed, device, config, masking)

    @property
    def recipe(self) -> Recipe:
        """The selector's `FastRecipe` or `InvaseRecipe`, also where it was given by name."""
        return self._masking.recipe

    @recipe.setter
    def recipe(self, recipe: Recipe) -> None:
        self._masking.recipe = recipe

    @property
    def pruner(self) -> ActionSelector | None:
        """The fitted `ActionSelector`, which takes flattened observations. None during the warm-up."""
        return self._masking.pruner

    @property
    def _masking(self) -> "DynamicsMasking":
        assert isinstance(self._trainer.masking, DynamicsMasking)
        return self._trainer.masking


class DynamicsMasking(Masking):
    """Drops the dimensions that move nothing in the warm-up."""

    kind = "swar.DynSWAR"

    def __init__(self, recipe: Recipe, horizon: int) -> None:
        self.recipe = recipe
        self.horizon = horizon
        self.pruner: ActionSelector | None = None

    def delays(self) -> np.ndarray | None:
        return None if self.pruner is None else self.pruner.delays_

    def new_learner(
        self, interface: Interface, config: TD3Config, weights: torch.Generator, noise: torch.Generator
    ) -> Learner:
        gate = None if self.pruner is None else selector.copy_of_gate(self.pruner)
        if gate is not None:
            bounds = interface.bounds
            kept = interface.kept
            gate.take_unit_actions(interface.layout.size, bounds.middle[kept], bounds.half_range[kept])
            gate.float()
        return Learner(interface.n_inputs, interface.n_actions, config, weights, noise, gate)

    def after_warmup(self, trainer: Trainer) -> None:
        pruner = ActionSelector(self.recipe, horizon=self.horizon, random_state=trainer.seed, device=trainer.device)
        self.pruner = selector.fit_to_trajectories(pruner, _warmup_of(trainer))
        trainer.prune(pruner.delays_)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        content: dict[str, Any] = {"recipe": recipe_to_json(self.recipe), "horizon": self.horizon, "pruner": None}
        if self.pruner is None:
            return content, {}
        pruner = selector.selector_to_archive(self.pruner)
        arrays = {_PRUNER_PREFIX + name: values for name, values in pruner.arrays.items()}
        return content | {"pruner": pruner.content, "pruner_version": pruner.version}, arrays

    @classmethod
    def from_saved(cls, archive: Archive, interface: Interface) -> "DynamicsMasking":
        content = archive.content
        if archive.version == 1:
            content = content | {"horizon": DEFAULT_HORIZON, "pruner_version": 1}
        masking = cls(recipe_from_json(content["recipe"]), selector.checked_horizon(content["horizon"]))
        if content["pruner"] is None:
            return masking
        require(content["warm"], "it has a pruner before the end of its warm-up")
        require_fields(content, pruner_version=range(1, selector.FORMAT_VERSION + 1))
        arrays = {
            name.removeprefix(_PRUNER_PREFIX): values
            for name, values in archive.arrays.items()
            if name.startswith(_PRUNER_PREFIX)
        }
        pruner = selector.restore_selector(Archive(selector.KIND, content["pruner_version"], content["pruner"], arrays))
        sizes = content["pruner"]["n_state"], len(pruner.delays_)
        require(sizes == (interface.layout.size, interface.bounds.size), "its pruner is for other spaces")
        masking.pruner = pruner
        return masking


def _warmup_of(trainer: Trainer) -> Trajectories:
    observations, unit_actions, reached, rewards, continues = (
        part.cpu().numpy() for part in trainer.replay.everything()
    )
    actions = trainer.interface.bounds.to_actions(unit_actions).reshape(unit_actions.shape)
    outcomes = np.hstack([rewards, continues])  # a dimension may also end the episode
    return Trajectories(
        observations.astype(float),
        actions.astype(float),
        reached.astype(float),
        outcomes.astype(float),
        trainer.replay.previous(),
        [*trainer.interface.layout.value_names(), "reward", "termination"],
    )
