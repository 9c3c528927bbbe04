"""TD-SWAR, the paper's Algorithm 1: a selector learns which dimensions the critics need, from their TD errors."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from swar._actions.selector import dimensions_with_effect
from swar._actions.trajectories import NONE, Trajectories
from swar._agents.config import TD3Config, TDRecipe
from swar._agents.interface import Interface
from swar._agents.learner import Learner
from swar._agents.replay import Batch
from swar._agents.selecting_learner import SelectingLearner
from swar._agents.td3 import TD3
from swar._agents.trainer import Masking, Trainer
from swar._envs.stepping import Env
from swar._io.archive import Archive
from swar._io.damage import require_fields
from swar._parts.curriculum import Curriculum
from swar._parts.saved_weights import require_weights_for
from swar._parts.settings import named_or_given, settings_from_json

_RECIPES = {
    "fast": TDRecipe(),
    "ic-invase": TDRecipe(
        curriculum=Curriculum((0.0, 0.1), (0.5, 0.0)),
        updates=40_000,
        draws=1,
        relative=False,
        protect=False,
        invert_gradients=False,
    ),
}
_FIRST_TEST_UPDATES = 256  # the next tests come each time that the number of updates has doubled


class TDSWAR(TD3):
    """A TD3 agent that keeps learning which action dimensions its critics need.

    A selector trains beside the critics, on their TD errors, for the whole run. Choose it over `DynSWAR` if a
    dimension may start to matter in states that only a trained policy reaches. Its methods and attributes are
    those of `TD3`.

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
        How the selector trains: "fast", "ic-invase" for the paper's settings, or a `TDRecipe`.

    Notes
    -----
    It explores with its masked dimensions too, since one that never moves could never be found to matter.

    With "fast", a dimension that shows an effect in the warm-up stays on in every state. For state-wise masks on
    all dimensions, use `TDRecipe(protect=False)` or `DynSWAR`.

    It looks for no delays. If an action dimension acts late, give it an environment in `PruneActions`.
    """

    def __init__(
        self,
        env: Env,
        seed: int | None = None,
        device: str | torch.device = "auto",
        config: TD3Config | None = None,
        recipe: str | TDRecipe = "fast",
    ) -> None:
        self._start(env, seed, device, config, ValueMasking(named_or_given(recipe, _RECIPES)))

    @property
    def recipe(self) -> TDRecipe:
        """The selector's `TDRecipe`, also where it was given by name."""
        return self._masking.recipe

    @recipe.setter
    def recipe(self, recipe: TDRecipe) -> None:
        self._masking.recipe = recipe

    @property
    def _masking(self) -> "ValueMasking":
        assert isinstance(self._trainer.masking, ValueMasking)
        return self._trainer.masking


class ValueMasking(Masking):
    """Masks the dimensions that the critics do not need."""

    kind = "swar.TDSWAR"
    explores_masked_dimensions = True  # a dimension that never moves could never be found to matter

    def __init__(self, recipe: TDRecipe) -> None:
        self.recipe = recipe

    def new_learner(
        self, interface: Interface, config: TD3Config, weights: torch.Generator, noise: torch.Generator
    ) -> Learner:
        return SelectingLearner(interface.n_inputs, interface.n_actions, config, weights, noise, self.recipe)

    def after_update(self, trainer: Trainer) -> None:
        if self.recipe.protect and trainer.config.warmup and _test_is_due(trainer.updates, trainer.config):
            _protect(trainer)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"recipe": asdict(self.recipe)}, {}

    @classmethod
    def from_saved(cls, archive: Archive, interface: Interface) -> "ValueMasking":
        stored = archive.content["recipe"]
        if archive.version == 1:
            stored = stored | {"invert_gradients": False}
        require_fields(stored, draws=int)
        require_fields(stored["curriculum"], penalty=(float, float), proportion=(float, float))
        curriculum = settings_from_json(Curriculum, stored["curriculum"])
        recipe = settings_from_json(TDRecipe, stored | {"curriculum": curriculum})
        widths = [interface.n_inputs + interface.n_actions, *recipe.selector_hidden, interface.n_actions]
        require_weights_for(widths, archive.arrays, "selector.")
        return cls(recipe)


def _test_is_due(updates: int, config: TD3Config) -> bool:
    last_test = max(config.buffer_size - config.warmup, 1)  # then the replay overwrites the warm-up
    if updates == last_test:
        return True
    is_power_of_two = updates.bit_count() == 1
    return is_power_of_two and _FIRST_TEST_UPDATES <= updates < last_test


def _protect(trainer: Trainer) -> None:
    """Where one step hardly changes the value, the critics gain less from a true dimension than from memorising
    noise, and the selector drops it. On the warm-up's random actions a test can tell the two apart."""
    learner = trainer.learner
    assert isinstance(learner, SelectingLearner)
    warmup = Batch(*(part[: trainer.config.warmup] for part in trainer.replay.everything()))
    next_values = learner.values(warmup.next_observations, learner.policy(warmup.next_observations))
    targets = learner.bellman_backup(warmup, next_values[:, None])
    states, actions, y = (values.double().cpu().numpy() for values in (warmup.observations, warmup.actions, targets))
    names = [*trainer.interface.layout.value_names(), "TD target"]
    # The states stand still here, so that the targets are the only outcome.
    log = Trajectories(states, actions, states, y, np.full(len(y), NONE), names)
    learner.selector.protected[dimensions_with_effect(log, trainer.seed, trainer.device)] = True
