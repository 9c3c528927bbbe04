"""TD-SWAR, the paper's Algorithm 1: a selector learns which dimensions the critics need, from their TD errors."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from swar._actions.selector import dimensions_with_effect
from swar._agents.config import TD3Config, TDRecipe
from swar._agents.learner import Learner, joined, regress
from swar._agents.networks import adam, adam_step
from swar._agents.replay import Batch
from swar._agents.td3 import TD3
from swar._envs.rollout import Env
from swar._io.archive import Archive
from swar._io.damage import COUNT, require_fields
from swar._parts.curriculum import Curriculum
from swar._parts.gradient import policy_gradient_loss
from swar._parts.sampler import MaskSampler, device_generator
from swar._parts.saved_weights import require_weights_for
from swar._parts.selector import SelectorNetwork
from swar._parts.settings import named_or_given, settings_from_json

KIND = "swar.TDSWAR"
_RECIPES = {
    "fast": TDRecipe(),
    "ic-invase": TDRecipe(
        curriculum=Curriculum((0.0, 0.1), (0.5, 0.0)), updates=40_000, draws=1, relative=False, protect=False
    ),
}
_FIRST_TEST_UPDATES = 256  # the next tests come each time that the number of updates has doubled
_PROTECTED_LOGIT = 20.0  # its sigmoid rounds to 1


class ProtectingSelector(SelectorNetwork):
    """A selector that always keeps the dimensions marked in `protected`."""

    protected: Tensor

    def __init__(self, n_inputs: int, n_actions: int, hidden: tuple[int, ...], generator: torch.Generator) -> None:
        super().__init__(n_inputs, n_actions, hidden, generator=generator)
        self.register_buffer("protected", torch.zeros(n_actions, dtype=torch.bool))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).masked_fill(self.protected, _PROTECTED_LOGIT)


class SelectingLearner(Learner):
    """TD3's update, with a step of the selector after each of the critics'. `progress` counts those steps."""

    selector: ProtectingSelector
    progress: Tensor

    def __init__(
        self,
        n_observations: int,
        n_actions: int,
        config: TD3Config,
        weights: torch.Generator,
        noise: torch.Generator,
        recipe: TDRecipe,
    ) -> None:
        n_inputs = n_observations + n_actions
        selector = ProtectingSelector(n_inputs, n_actions, recipe.selector_hidden, weights)
        super().__init__(n_observations, n_actions, config, weights, noise, selector)
        self.recipe = recipe
        self.sample = MaskSampler(weights.initial_seed())
        self.register_buffer("progress", torch.zeros((), dtype=torch.int64, device=noise.device))
        self.optimizers["selector"] = adam(selector.parameters(), recipe.learning_rate)
        if recipe.draws == 1:
            self.baselines = self.new_stack("baselines", 2, n_inputs, 1, weights)

    def update_critics(self, batch: Batch, targets: Tensor, next_actions: Tensor) -> None:
        draws = self.recipe.draws
        inputs = joined(batch.observations, batch.actions)
        with torch.enable_grad():
            logits = self.selector(inputs)
        masks = self.sample(logits.sigmoid(), draws)
        masked = inputs * pad(masks, (batch.observations.shape[1], 0), value=1)  # the observation is never masked

        if draws == 1:
            errors = regress(self.critics, masked[0], targets).abs().sum(0, keepdim=True)
            baseline_targets = self.td_targets(self.baselines, batch, next_actions)
            baseline = regress(self.baselines, inputs, baseline_targets).abs().sum(0)
        else:
            # The critics learn from the first draw. The first critic scores every draw, before that step.
            other_values = self.critics(masked[1:].flatten(0, 1), first_only=True)
            other_errors = other_values.view(draws - 1, -1) - targets.T
            first_errors = regress(self.critics, masked[0], targets)[:1]
            errors = torch.cat([first_errors, other_errors]).abs()
            baseline = None
        self._update_selector(logits, masks, errors, baseline)

    @torch.enable_grad()
    def _update_selector(self, logits: Tensor, masks: Tensor, errors: Tensor, baseline: Tensor | None) -> None:
        loss = policy_gradient_loss(logits, masks, errors, baseline)
        if self.recipe.relative:
            loss = loss / errors.mean().clamp(min=1e-12)
        loss = loss + self.recipe.curriculum.loss(logits.sigmoid(), self.progress / self.recipe.updates)
        self.optimizers["selector"].zero_grad()
        loss.backward()
        adam_step(self.optimizers["selector"])
        self.progress += 1

    def generators(self) -> list[torch.Generator]:
        return [*super().generators(), device_generator(self.sample, self.progress.device)]

    def streams(self) -> dict[str, Any]:
        return super().streams() | {"masks": self.sample.state_dict()}

    def restore_streams(self, streams: dict[str, Any]) -> None:
        super().restore_streams(streams)
        require_fields(streams["masks"], seed=range(2**64), calls=COUNT)
        self.sample.load_state_dict(streams["masks"])


class TDSWAR(TD3):
    """TD3 whose critics see only the action dimensions that a selector, trained beside them, finds useful.

    `recipe` is "fast", "ic-invase" for the paper's settings, or a `TDRecipe`. The rest is as in `TD3`.
    """

    _KIND = KIND
    _EXPLORES_ALL_DIMENSIONS = True  # a dimension that never moves could never be found to matter
    _learner: SelectingLearner

    def __init__(
        self,
        env: Env,
        seed: int | None = None,
        device: str | torch.device = "auto",
        config: TD3Config | None = None,
        recipe: str | TDRecipe = "fast",
    ) -> None:
        self.recipe = named_or_given(recipe, _RECIPES)
        super().__init__(env, seed, device, config)

    def _new_learner(self, weights: torch.Generator, noise: torch.Generator) -> Learner:
        return SelectingLearner(self._layout.size, len(self._kept), self.config, weights, noise, self.recipe)

    def _update(self) -> None:
        super()._update()
        if self.recipe.protect and self.config.warmup and self._test_is_due():
            self._protect()

    def _test_is_due(self) -> bool:
        last_test = max(self.config.buffer_size - self.config.warmup, 1)  # then the replay overwrites the warm-up
        if self._updates == last_test:
            return True
        is_power_of_two = self._updates.bit_count() == 1
        return is_power_of_two and _FIRST_TEST_UPDATES <= self._updates < last_test

    def _protect(self) -> None:
        """Where one step hardly changes the value, the critics gain less from a true dimension than from memorising
        noise, and the selector drops it. On the warm-up's random actions a test can tell the two apart."""
        log = Batch(*(part[: self.config.warmup] for part in self._replay.everything()))
        next_values = self._learner.values(log.next_observations, self._policy(log.next_observations))
        targets = self._learner.bellman_backup(log, next_values[:, None])
        states, actions, y = (values.double().cpu().numpy() for values in (log.observations, log.actions, targets))
        effective = dimensions_with_effect(states, actions, y, self.seed, self.device)
        self._learner.selector.protected[effective] = True

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"recipe": asdict(self.recipe)}

    def _restore_own(self, archive: Archive) -> None:
        stored = archive.content["recipe"]
        require_fields(stored, draws=int)
        require_fields(stored["curriculum"], penalty=(float, float), proportion=(float, float))
        curriculum = settings_from_json(Curriculum, stored["curriculum"])
        self.recipe = settings_from_json(TDRecipe, stored | {"curriculum": curriculum})
        widths = [self._layout.size + self._bounds.size, *self.recipe.selector_hidden, self._bounds.size]
        require_weights_for(widths, archive.arrays, "selector.")
