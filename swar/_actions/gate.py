"""The state-wise mask over the dimensions that matter somewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from swar._parts.selector import SelectorNetwork

MAX_INPUT_DEVIATIONS = 8.0  # standardised inputs are clipped to this, so that outliers cannot dominate
_ACTIVATIONS = {"Tanh": nn.Tanh, "SELU": nn.SELU}


class ActionGate(nn.Module):
    """One logit for each kept dimension, from an observation joined with the kept dimensions' values.

    The network sees the first `widths[0]` of those numbers and decides on the `gated` dimensions; the rest are on.
    """

    mean: Tensor
    scale: Tensor
    gated: Tensor

    def __init__(self, widths: Sequence[int], activation: str, gated: Sequence[int], n_kept: int) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {"widths": widths, "activation": activation, "gated": gated, "n_kept": n_kept}
        self.n_seen = widths[0]
        self.n_kept = n_kept
        self.network = SelectorNetwork(widths[0], widths[-1], widths[1:-1], _ACTIVATIONS[activation], torch.Generator())
        self.register_buffer("mean", torch.zeros(widths[0]))
        self.register_buffer("scale", torch.ones(widths[0]))
        self.register_buffer("gated", torch.tensor(gated), persistent=False)
        self.double().requires_grad_(False)

    @classmethod
    def cut_from(
        cls, network: SelectorNetwork, inputs: list[int], outputs: list[int], gated: list[int], n_kept: int
    ) -> "ActionGate":
        """From some of a trained network's inputs and outputs. Its other inputs are taken to be zero."""
        state = {name: values.cpu() for name, values in network.state_dict().items()}
        first_weight, *_, last_weight, last_bias = state  # the parameters' names
        state[first_weight] = state[first_weight][:, inputs]
        state[last_weight] = state[last_weight][outputs]
        state[last_bias] = state[last_bias][outputs]
        biases = [values for values in state.values() if values.ndim == 1]
        widths = [len(inputs), *map(len, biases)]
        activation = type(network.layers[1]).__name__
        gate = cls(widths, activation, gated, n_kept)
        gate.network.load_state_dict(state)
        return gate

    def forward(self, x: Tensor) -> Tensor:
        inputs = (x[:, : self.n_seen] - self.mean) / self.scale
        logits = self.network(inputs.clamp(-MAX_INPUT_DEVIATIONS, MAX_INPUT_DEVIATIONS))
        always_on = x.new_full((len(x), self.n_kept), torch.inf)
        return always_on.index_copy_(1, self.gated, logits)

    def standardise_by(self, mean: np.ndarray, scale: np.ndarray) -> None:
        self.mean.copy_(torch.from_numpy(mean[: self.n_seen]))
        self.scale.copy_(torch.from_numpy(scale[: self.n_seen]))

    def take_unit_actions(self, n_state: int, middle: np.ndarray, half_range: np.ndarray) -> None:
        """From now on, actions arrive scaled from these ranges to [−1, 1]."""
        if self.n_seen > n_state:
            half = torch.from_numpy(np.where(half_range > 0, half_range, 1))
            self.mean[n_state:].sub_(torch.from_numpy(middle)).div_(half)
            self.scale[n_state:].div_(half)
