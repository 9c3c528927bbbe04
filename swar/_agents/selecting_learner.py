"""TD-SWAR's update: TD3's, and a selector that learns from the critics' errors under sampled masks."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from swar._agents.config import TD3Config, TDRecipe
from swar._agents.learner import Learner, joined, regress
from swar._agents.networks import adam, adam_step
from swar._agents.replay import Batch
from swar._io.damage import COUNT, require_fields
from swar._parts.gradient import policy_gradient
from swar._parts.sampler import MaskSampler, device_generator
from swar._parts.selector import SelectorNetwork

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
        super().__init__(n_observations, n_actions, config, weights, noise, selector, recipe.invert_gradients)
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
            probabilities = logits.sigmoid()
        masks = self.sample(probabilities, draws)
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
        error_gradient = policy_gradient(probabilities, masks, errors, baseline)
        if self.recipe.relative:
            error_gradient /= errors.mean().clamp(min=1e-12)
        self._update_selector(logits, probabilities, error_gradient)

    @torch.enable_grad()
    def _update_selector(self, logits: Tensor, probabilities: Tensor, error_gradient: Tensor) -> None:
        penalty = self.recipe.curriculum.loss(probabilities, self.progress / self.recipe.updates)
        self.optimizers["selector"].zero_grad()
        torch.autograd.backward([logits, penalty], [error_gradient, torch.ones_like(penalty)])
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
