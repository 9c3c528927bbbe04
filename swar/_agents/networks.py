"""The agents' networks, with their gradients written out.

On the CPU, autograd and its fresh tensors cost about as much as the matrix products themselves. Here an update
reuses its memory, skips every product that it does not need, and steps all weights as one tensor.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from swar._agents.config import TD3Config
from swar._agents.products import product_for
from swar._parts.layers import initial_weights

Layers = list[tuple[Tensor, Tensor]]  # (members, inputs, outputs) weights and (members, 1, outputs) biases

_FLUSH_INTERVAL_STEPS = 64  # in that many, a moment decays by a factor of 1e-3 at most
_MIN_MOMENT = 1e-28  # far enough above the denormal numbers, which start at 1e-38, to last until the next flush


class Stack(nn.Module):
    """`members` ReLU networks of one shape, their slow target copies and their optimiser.

    Inputs are (rows, inputs) and outputs (members, rows, outputs). Only `forward` takes other than `batch_size` rows.

    A step of training is `trace`, then `descend`. The first leaves the hidden layers' values in memory that `target`
    and `input_gradient` use too, so neither of those may come in between.
    """

    weights: Tensor
    target_weights: Tensor

    def __init__(
        self, members: int, widths: Sequence[int], config: TD3Config, generator: torch.Generator, device: torch.device
    ) -> None:
        super().__init__()
        batch_size = config.batch_size
        self._product = product_for([batch_size, *widths], device, config.bf16)
        self._shapes: list[tuple[int, int, int]] = []
        parts = []
        for n_inputs, n_outputs in pairwise(widths):
            for shape in (members, n_inputs, n_outputs), (members, 1, n_outputs):  # the weights, then the biases
                self._shapes.append(shape)
                parts.append(initial_weights(*shape, fan_in=n_inputs, generator=generator).detach().flatten())
        self.register_buffer("weights", torch.cat(parts).to(device))
        self.register_buffer("target_weights", self.weights.clone())
        self.optimizer = adam([self.weights], config.learning_rate)
        self._make_views()
        self._hidden = [self.weights.new_empty(members, batch_size, width) for width in widths[1:-1]]
        self._deltas = [torch.empty_like(hidden) for hidden in self._hidden]
        self._ones = self.weights.new_ones(members, 1, batch_size)
        self._traced: Tensor | None = None  # the inputs of `trace`, for as long as `_hidden` belongs to them

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._make_views()  # pickle turns them into copies

    def forward(self, x: Tensor, first_only: bool = False) -> Tensor:
        layers = self._first if first_only else self._layers
        hidden = [x.new_empty(len(bias), len(x), bias.shape[2]) for _, bias in layers[:-1]]
        return self._run(layers, x, hidden)

    def target(self, x: Tensor) -> Tensor:
        """The target copies' outputs."""
        self._traced = None
        return self._run(self._targets, x, self._hidden)

    def trace(self, x: Tensor) -> Tensor:
        """The outputs, with what `descend` needs kept."""
        self._traced = x.expand(len(self._ones), -1, -1)
        return self._run(self._layers, x, self._hidden)

    def descend(self, delta: Tensor) -> None:
        """One step of Adam, given the loss's gradient with respect to the traced outputs."""
        assert self._traced is not None, "descend must follow trace"
        for index in reversed(range(len(self._layers))):
            inputs = self._hidden[index - 1] if index else self._traced
            weight_gradient, bias_gradient = self._gradients[index]
            self._product(inputs.mT, delta, weight_gradient)
            self._product(self._ones, delta, bias_gradient)  # the sum over the rows
            if index:
                weight, _ = self._layers[index]
                delta = self._product(delta, weight.mT, self._deltas[index - 1], gate=inputs)
        adam_step(self.optimizer)

    def input_gradient(self, x: Tensor, start: int) -> Tensor:
        """The gradient of the first member's only output with respect to `x[:, start:]`."""
        self._traced = None
        hidden = [values[:1] for values in self._hidden]
        delta = self._ones[:1].mT
        self._run(self._first, x, hidden)
        for index in reversed(range(len(hidden))):
            weight, _ = self._first[index + 1]
            delta = self._product(delta, weight.mT, self._deltas[index][:1], gate=hidden[index])
        input_weight, _ = self._first[0]
        weight = input_weight[:, start:]
        return self._product(delta, weight.mT, x.new_empty(1, len(x), weight.shape[1]))[0]

    def move_target(self, tau: float) -> None:
        self.target_weights.lerp_(self.weights, tau)

    def _run(self, layers: Layers, x: Tensor, hidden: list[Tensor]) -> Tensor:
        *inner, (last_weight, last_bias) = layers
        x = x.expand(len(last_bias), -1, -1)
        for (weight, bias), out in zip(inner, hidden, strict=True):
            x = self._product(x, weight, out, bias, relu=True)
        outputs = x.new_empty(*x.shape[:2], last_bias.shape[2])
        return self._product(x, last_weight, outputs, last_bias)

    def _make_views(self) -> None:
        self.weights.grad = torch.zeros_like(self.weights)
        self._layers = self._as_layers(self.weights)
        self._targets = self._as_layers(self.target_weights)
        self._gradients = self._as_layers(self.weights.grad)
        self._first = [(weight[:1], bias[:1]) for weight, bias in self._layers]

    def _as_layers(self, flat: Tensor) -> Layers:
        parts = flat.split([members * rows * columns for members, rows, columns in self._shapes])
        views = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))


def adam(weights: Iterable[Tensor], learning_rate: float) -> torch.optim.Adam:
    listed = list(weights)
    return torch.optim.Adam(listed, learning_rate, fused=True, capturable=not listed[0].is_cpu)


def adam_step(optimizer: torch.optim.Optimizer) -> None:
    """A dead unit's moments would decay into denormal numbers and stay there, which slows Intel CPUs fivefold."""
    optimizer.step()
    for weights, state in optimizer.state.items():
        if weights.is_cpu and int(state["step"]) % _FLUSH_INTERVAL_STEPS == 0:
            for moment in state["exp_avg"], state["exp_avg_sq"]:
                moment.masked_fill_(moment.abs() < _MIN_MOMENT, 0)
