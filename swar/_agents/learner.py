"""TD3's update, on actions in [−1, 1]. It has fixed shapes and never waits for the device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from swar._agents.config import TD3Config
from swar._agents.networks import Stack
from swar._agents.replay import Batch, Replay
from swar._io.damage import require, require_array, require_names
from swar._parts.saved_weights import load_weights


class Learner(nn.Module):
    """An actor and twin critics. With a `selector`, the critics see only the dimensions whose logit is positive.

    `weights` is a CPU generator for the initial weights, and `noise` a generator on the device to train on.
    """

    def __init__(
        self,
        n_observations: int,
        n_actions: int,
        config: TD3Config,
        weights: torch.Generator,
        noise: torch.Generator,
        selector: nn.Module | None = None,
        invert_gradients: bool = False,
    ) -> None:
        super().__init__()
        self.config = config
        self.noise = noise
        self.invert_gradients = invert_gradients
        self.selector = None if selector is None else selector.to(noise.device)
        self.optimizers: dict[str, torch.optim.Optimizer] = {}
        self.actor = self.new_stack("actor", 1, n_observations, n_actions, weights)
        self.critics = self.new_stack("critics", 2, n_observations + n_actions, 1, weights)

    @torch.no_grad()
    def update(self, replay: Replay, with_actor: bool) -> None:
        config = self.config
        batch = replay.sample(config.batch_size, self.noise)
        next_actions = self.actor.target(batch.next_observations)[0].tanh_()
        noise = gaussian(next_actions, config.target_noise, self.noise)
        next_actions.add_(noise.clamp_(-config.target_noise_clip, config.target_noise_clip)).clamp_(-1, 1)
        targets = self.td_targets(self.critics, batch, self.masked(batch.next_observations, next_actions))
        self.update_critics(batch, targets, next_actions)

        if with_actor:
            self.update_actor(batch.observations)
            for network in self.children():
                if isinstance(network, Stack):
                    network.move_target(config.tau)

    def update_critics(self, batch: Batch, targets: Tensor, next_actions: Tensor) -> None:
        actions = self.masked(batch.observations, batch.actions)
        regress(self.critics, joined(batch.observations, actions), targets)

    def update_actor(self, observations: Tensor) -> None:
        """Ascend the first critic's mean value."""
        actions = self.actor.trace(observations)[0].tanh_()
        masks = None if self.selector is None else self.masks(observations, actions)
        seen = actions if masks is None else actions * masks
        value_slope = self.critics.input_gradient(joined(observations, seen), start=observations.shape[1])
        # Tanh's slope is the product of the distances to both bounds, so an action never leaves a bound that it has
        # reached. Inverting gradients (Hausknecht and Stone, 2016) keeps only the distance to the bound ahead.
        action_slope = 1 - actions * (value_slope.sign() if self.invert_gradients else actions)
        if masks is not None:
            action_slope *= masks
        loss_gradient = value_slope * action_slope / -len(actions)  # the loss is minus the mean value
        self.actor.descend(loss_gradient[None])

    def td_targets(self, twins: Stack, batch: Batch, next_actions: Tensor) -> Tensor:
        """Clipped double Q-learning: bootstrap from the lower of the twins' target networks."""
        next_values = twins.target(joined(batch.next_observations, next_actions)).amin(0)
        return self.bellman_backup(batch, next_values)

    def bellman_backup(self, batch: Batch, next_values: Tensor) -> Tensor:
        return batch.rewards + self.config.discount * batch.continues * next_values

    def policy(self, observations: Tensor) -> Tensor:
        return self.actor(observations)[0].tanh()

    def masked(self, observations: Tensor, actions: Tensor) -> Tensor:
        """The actions with every masked dimension at zero."""
        return actions if self.selector is None else actions * self.masks(observations, actions)

    @torch.no_grad()
    def masks(self, observations: Tensor, actions: Tensor) -> Tensor:
        if self.selector is None:
            return torch.ones_like(actions, dtype=torch.bool)
        return self.selector(joined(observations, actions)) > 0

    def values(self, observations: Tensor, actions: Tensor) -> Tensor:
        """The lower of the two critics' values, one for each row."""
        inputs = joined(observations, self.masked(observations, actions))
        return self.critics(inputs).amin(0)[:, 0]

    def new_stack(self, name: str, members: int, n_inputs: int, n_outputs: int, weights: torch.Generator) -> Stack:
        stack = Stack(members, [n_inputs, *self.config.hidden, n_outputs], self.config, weights, self.noise.device)
        self.optimizers[name] = stack.optimizer
        return stack

    def arrays(self) -> dict[str, Tensor]:
        """The weights and the optimisers' state."""
        return self.state_dict() | {
            f"adam.{name}.{index}.{key}": values
            for name, optimizer in self.optimizers.items()
            for index, state in optimizer.state_dict()["state"].items()
            for key, values in state.items()
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """From what `arrays` gave. Fused Adam takes the sizes of its moments on trust."""
        moments = {name: values for name, values in arrays.items() if name.startswith("adam.")}
        load_weights(self, {name: values for name, values in arrays.items() if name not in moments})
        for name, optimizer in self.optimizers.items():
            saved = optimizer.state_dict()
            if any(path.startswith(f"adam.{name}.") for path in moments):  # it has none before its first step
                for index, weights in enumerate(optimizer.param_groups[0]["params"]):
                    saved["state"][index] = _adam_state(moments, f"adam.{name}.{index}", tuple(weights.shape))
            optimizer.load_state_dict(saved)
        require_names(arrays, self.arrays())

    def streams(self) -> dict[str, Any]:
        """The positions in the random streams."""
        return {"noise": self.noise.get_state().numpy().tobytes().hex()}

    def restore_streams(self, streams: dict[str, Any]) -> None:
        state = list(bytes.fromhex(streams["noise"]))
        self.noise.set_state(torch.tensor(state, dtype=torch.uint8))

    def generators(self) -> list[torch.Generator]:
        """Those that an update draws from."""
        return [self.noise]


def _adam_state(arrays: dict[str, np.ndarray], prefix: str, shape: tuple[int, ...]) -> dict[str, Tensor]:
    shapes = {"step": (), "exp_avg": shape, "exp_avg_sq": shape}
    for key, expected in shapes.items():
        require_array(arrays, f"{prefix}.{key}", expected, np.float32)
    require(0 <= arrays[f"{prefix}.step"] < np.inf, f"the array '{prefix}.step' is no count")
    return {key: torch.tensor(arrays[f"{prefix}.{key}"]) for key in shapes}


def joined(observations: Tensor, actions: Tensor) -> Tensor:
    return torch.cat([observations, actions], -1)


def gaussian(like: Tensor, deviation: float, generator: torch.Generator) -> Tensor:
    return torch.empty_like(like).normal_(0, deviation, generator=generator)


def regress(twins: Stack, x: Tensor, targets: Tensor) -> Tensor:
    """Descend each twin's mean squared error. Gives the errors before the step, as (twins, rows)."""
    errors = twins.trace(x) - targets
    twins.descend(errors * (2 / len(x)))
    return errors[..., 0]
