"""The network that says which features to keep."""

import secrets
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from swar._parts.layers import perceptron


class SelectorNetwork(nn.Module):
    """Maps `n_inputs` values to one logit for each of `n_features` features; the defaults are the paper's.

    The two counts differ when the selector sees more than it masks, such as a state beside an action. `generator`
    is a CPU generator for the initial weights; None takes a fresh one.
    """

    def __init__(
        self,
        n_inputs: int,
        n_features: int,
        hidden: Sequence[int] = (100, 100),
        activation: Callable[[], nn.Module] = nn.SELU,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if generator is None:
            generator = torch.Generator().manual_seed(secrets.randbits(63))
        self.layers = perceptron([n_inputs, *hidden, n_features], activation, generator)

    def forward(self, x: Tensor) -> Tensor:
        """Logits: their sigmoids are the selection probabilities, and a feature is selected where one is positive."""
        return self.layers(x)
