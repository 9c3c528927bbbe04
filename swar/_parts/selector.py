"""The network that says which features to keep."""

import secrets
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from swar._parts.layers import perceptron


class SelectorNetwork(nn.Module):
    """A torch module that says which features to keep in each row.

    It is a multilayer perceptron with one logit for each feature. The defaults are the SWAR paper's. Train it with
    `MaskSampler`, `policy_gradient_loss` and `Curriculum`.

    Parameters
    ----------
    n_inputs
        The number of values that it sees.
    n_features
        The number of features that it decides on. The two differ if it sees something other than what it masks, such
        as a state when it masks an action.
    hidden
        The widths of the hidden layers.
    activation
        A class or function that makes the module to put after each hidden layer.
    generator
        A CPU generator for the initial weights. None takes a fresh one. Torch's global generator is not used.

    Notes
    -----
    A selector that sees the values it masks can signal them through the mask. To rule that out, show it only values
    that stay selected.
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
        """Give each feature's logit.

        Parameters
        ----------
        x
            The inputs, of shape (rows, n_inputs).

        Returns
        -------
        Tensor
            Logits of shape (rows, n_features). Their sigmoids are the selection probabilities, and a feature is
            selected where its logit is positive.
        """
        return self.layers(x)
