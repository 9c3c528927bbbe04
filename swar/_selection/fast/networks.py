"""Stacks of small networks, and their training: by a compiled kernel where there is one, and otherwise by torch.

The torch code here says what the kernel computes. On networks this small, most of torch's own time is overhead.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from swar._kernels import dense, perceptrons
from swar._selection.fast.folds import take

Activation = Literal["silu", "tanh"]
Loss = Literal["squared", "cross_entropy", "logistic", "linear"]

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {"silu": nn.functional.silu, "tanh": torch.tanh}
_LOSS_TERMS = {
    "squared": lambda outputs, y: (outputs - y).square(),
    "cross_entropy": lambda outputs, y: -y * outputs.log_softmax(-1),
    "logistic": lambda outputs, y: nn.functional.softplus(outputs) - y * outputs,
    "linear": lambda outputs, y: y * outputs,  # stands for any loss whose gradient is y
}
_ADAM_BETAS = (0.9, 0.95)  # a short memory, since a training has only some hundred steps
_ADAM_EPSILON = 1e-8  # torch's default
_WARM_UP_STEP_SHARE = 0.05  # Adam's first steps rest on few gradients, so they are shorter
_FIRST_RATE_SHARE = 0.1  # of the learning rate, where the warm-up starts


class Layer(NamedTuple):
    weight: Tensor  # (members, inputs, outputs)
    bias: Tensor  # (members, 1, outputs)


@dataclass(frozen=True)
class Networks:
    """Perceptrons of one shape, each with a linear last layer."""

    widths: list[int]  # from the inputs to the outputs
    activation: Activation
    parameters: Tensor  # a row for each member: layer after layer, the weights and then the biases

    @classmethod
    def of(cls, layers: Sequence[Layer], activation: Activation) -> "Networks":
        """Holds a copy of the layers."""
        widths = [layers[0].weight.shape[1], *(layer.weight.shape[2] for layer in layers)]
        return cls(widths, activation, torch.hstack([part.detach().flatten(1) for layer in layers for part in layer]))

    def layers(self) -> list[Layer]:
        """Views of the parameters."""
        shapes = list(pairwise(self.widths))
        blocks = self.parameters.split([(inputs + 1) * outputs for inputs, outputs in shapes], 1)
        matrices = (block.unflatten(1, (-1, outputs)) for block, (_, outputs) in zip(blocks, shapes, strict=True))
        return [Layer(matrix[:, :-1], matrix[:, -1:]) for matrix in matrices]

    def __call__(self, x: Tensor, offsets: Tensor | None = None) -> Tensor:
        """(..., members, rows, outputs) from (..., members, rows, inputs).

        `offsets` are (members, rows, units), and are added to the first layer's sums.
        """
        if not _has_kernel(self):
            return _torch_outputs(self, x, offsets)
        versions = _array(x).reshape(math.prod(x.shape[:-3]), *x.shape[-3:])
        outputs = np.empty((*versions.shape[:-1], self.widths[-1]), np.float32)
        offset_array = None if offsets is None else _array(offsets)
        perceptrons.forward(self.widths, self.activation, self.parameters.numpy(), versions, outputs, offset_array)
        return torch.from_numpy(outputs.reshape(*x.shape[:-1], self.widths[-1]))


class Trainer:
    """Changes the networks in place, by AdamW on the mean loss over the members and the rows of a batch."""

    def __init__(self, networks: Networks, loss: Loss, weight_decay: float) -> None:
        self._networks = networks
        self._loss = loss
        self._weight_decay = weight_decay
        self._moments = networks.parameters.new_zeros(2, *networks.parameters.shape)
        self._steps_done = 0

    def run(self, x: Tensor, y: Tensor, rows: Tensor, rates: Sequence[float]) -> None:
        """Take a step at each of the learning `rates`. `rows` is (members, steps, batch), and indexes `x` and `y`."""
        networks = self._networks
        if not _has_kernel(networks):
            for batch, rate in zip(rows.unbind(1), rates, strict=True):
                self._torch_step(take(x, batch), take(y, batch), rate)
            return
        perceptrons.train(
            networks.widths,
            networks.activation,
            networks.parameters.numpy(),
            self._moments.numpy(),
            _array(x),
            _array(y),
            self._loss,
            _array(rows),
            np.array(rates, float),
            self._steps_done,
            *_ADAM_BETAS,
            _ADAM_EPSILON,
            self._weight_decay,
        )
        self._steps_done += len(rates)

    def run_on_batches(self, x: Tensor, y: Tensor, rates: Sequence[float]) -> None:
        """Likewise for rows that are gathered already. `x` and `y` are (members, steps * batch, units)."""
        members, n_rows, _ = x.shape
        rows = torch.arange(members * n_rows, device=x.device).view(members, len(rates), -1)
        self.run(x.flatten(0, 1), y.flatten(0, 1), rows, rates)

    @torch.enable_grad()
    def _torch_step(self, x: Tensor, y: Tensor, rate: float) -> None:
        parameters = self._networks.parameters
        tracked = parameters.detach().requires_grad_()
        outputs = _torch_outputs(replace(self._networks, parameters=tracked), x)
        (gradient,) = torch.autograd.grad(_LOSS_TERMS[self._loss](outputs, y).sum(-1).mean(), tracked)

        self._steps_done += 1
        beta1, beta2 = _ADAM_BETAS
        means, squares = self._moments
        mean = means.lerp_(gradient, 1 - beta1) / (1 - beta1**self._steps_done)
        square = squares.lerp_(gradient.square(), 1 - beta2) / (1 - beta2**self._steps_done)
        parameters.mul_(1 - rate * self._weight_decay).addcdiv_(mean, square.sqrt() + _ADAM_EPSILON, value=-rate)


def annealed_rates(peak: float, steps: int) -> list[float]:
    """A learning rate for each step: a short warm-up, then a cosine down to zero."""
    progress = np.arange(steps) / max(steps, 1)
    warm_up = np.minimum(_FIRST_RATE_SHARE + progress / _WARM_UP_STEP_SHARE, 1)
    return (peak * warm_up * (1 + np.cos(np.pi * progress)) / 2).tolist()


def _torch_outputs(networks: Networks, x: Tensor, offsets: Tensor | None = None) -> Tensor:
    first, *others = networks.layers()
    sums = x @ first.weight + (first.bias if offsets is None else first.bias + offsets)
    for weight, bias in others:
        sums = _ACTIVATIONS[networks.activation](sums) @ weight + bias
    return sums


def _has_kernel(networks: Networks) -> bool:
    parameters = networks.parameters
    return parameters.is_cpu and parameters.dtype == torch.float32 and networks.widths[0] > 0 and dense.is_available()


def _array(values: Tensor) -> np.ndarray:
    return values.contiguous().numpy()
