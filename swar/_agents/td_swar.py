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
from swar._parts.curriculum import Curriculum
from swar._parts.gradient import policy_gradient_loss
from swar._parts.sampler import MaskSampler
from swar._parts.selector import SelectorNetwork
from swar._parts.settings import named_or_given, settings_from_json

_RECIPES = {
    "fast": TDRecipe(),
    "ic-invase": TDRecipe(
        curriculum=Curriculum((0.0, 0.1), (0.5, 0.0)), updates=40_000, draws=1, relative=False, protect=False
    ),
}
_FIRST_TEST = 256  # updates; the next come each time that their number has doubled
_CERTAIN = 20.0  # a logit whose sigmoid rounds to 1


class ProtectingSelector(SelectorNetwork):
    protected: Tensor

    def __init__(self, n_inputs: int, n_actions: int, hidden: tuple[int, ...], generator: torch.Generator) -> None:
        super().__init__(n_inputs, n_actions, hidden, generator=generator)
        self.register_buffer("protected", torch.zeros(n_actions, dtype=torch.bool))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).masked_fill(self.protected, _CERTAIN)


class SelectingLearner(Learner):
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
        self.recipe, self.sample = recipe, MaskSampler(weights.initial_seed())
        self.register_buffer("progress", torch.zeros((), dtype=torch.int64, device=noise.device))
        self.optimizers["selector"] = adam(selector.parameters(), recipe.learning_rate)
        if recipe.draws == 1:
            self.baselines = self.new_stack("baselines", 2, n_inputs, 1, weights)

    def update_critics(self, batch: Batch, targets: Tensor, next_actions: Tensor) -> None:
        recipe, whole = self.recipe, joined(batch.observations, batch.actions)
        with torch.enable_grad():
            logits = self.selector(whole)
        masks = self.sample(logits.sigmoid(), recipe.draws)
        masked = whole * pad(masks, (batch.observations.shape[1], 0), value=1)

        if recipe.draws == 1:
            errors = regress(self.critics, masked[0], targets).abs().sum(0, keepdim=True)
            baseline = regress(self.baselines, whole, self.targets(self.baselines, batch, next_actions)).abs().sum(0)
        else:
            others = self.critics(masked[1:].flatten(0, 1), first_only=True).view(recipe.draws - 1, -1) - targets.T
            errors, baseline = torch.cat([regress(self.critics, masked[0], targets)[:1], others]).abs(), None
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
        return [*super().generators(), self.sample._generator(self.progress.device)]

    def streams(self) -> dict[str, Any]:
        return super().streams() | {"masks": self.sample.state_dict()}

    def restore_streams(self, streams: dict[str, Any]) -> None:
        super().restore_streams(streams)
        self.sample.load_state_dict(streams["masks"])


class TDSWAR(TD3):
    """TD3 whose critics see only the action dimensions that a selector, trained beside them, finds useful.

    `recipe` is "fast", "ic-invase" for the paper's settings, or a `TDRecipe`. The rest is as in `TD3`.
    """

    _KIND = "swar.TDSWAR"
    _EXPLORES_MASKED = True  # a dimension that never moves could never be found to matter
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
        last_chance = max(self.config.buffer_size - self.config.warmup, 1)  # then the replay overwrites the warm-up
        doubled = _FIRST_TEST <= self._updates < last_chance and self._updates.bit_count() == 1
        if self.recipe.protect and self.config.warmup and (doubled or self._updates == last_chance):
            self._protect()

    def _protect(self) -> None:
        """Where one step hardly changes the value, the critics gain less from a true dimension than from memorising
        noise, and the selector drops it. On the warm-up's random actions a test can tell the two apart."""
        log = Batch(*(part[: self.config.warmup] for part in self._replay.everything()))
        next_values = self._learner.values(log.next_observations, self._policy(log.next_observations))
        targets = self._learner.backed_up(log, next_values[:, None])
        states, actions, y = (values.double().cpu().numpy() for values in (log.observations, log.actions, targets))
        self._learner.selector.protected[dimensions_with_effect(states, actions, y, self.seed, self.device)] = True

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"recipe": asdict(self.recipe)}

    def _restore_own(self, archive: Archive) -> None:
        stored = archive.content["recipe"]
        curriculum = settings_from_json(Curriculum, stored["curriculum"])
        self.recipe = settings_from_json(TDRecipe, stored | {"curriculum": curriculum})
