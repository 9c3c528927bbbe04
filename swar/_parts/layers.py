"""Layers whose initial weights come from a given generator, never from torch's global one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def initial_weights(*shape: int, fan_in: int, generator: torch.Generator) -> nn.Parameter:
    """Torch's default for linear layers: uniform within ±1/√fan_in."""
    bound = max(fan_in, 1) ** -0.5
    weights = torch.empty(shape, dtype=torch.float32, device=generator.device)
    return nn.Parameter(weights.uniform_(-bound, bound, generator=generator))


class Linear(nn.Module):
    def __init__(self, n_inputs: int, n_outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = initial_weights(n_outputs, n_inputs, fan_in=n_inputs, generator=generator)
        self.bias = initial_weights(n_outputs, fan_in=n_inputs, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight, self.bias)


def perceptron(
    widths: Sequence[int], activation: Callable[[], nn.Module], generator: torch.Generator, batch_norm: bool = False
) -> nn.Sequential:
    """A network with the given widths from input to output, and a linear last layer."""
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in pairwise(widths[:-1]):
        layers.append(Linear(n_inputs, n_outputs, generator))
        if batch_norm:  # after the activation instead, IC-INVASE loses the switch of Syn5 more often
            layers.append(nn.BatchNorm1d(n_outputs, dtype=torch.float32))
        layers.append(activation())
    return nn.Sequential(*layers, Linear(widths[-2], widths[-1], generator))
