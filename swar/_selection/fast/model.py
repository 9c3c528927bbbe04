"""What the default recipe produces."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from swar._parts.layers import Linear
from swar._parts.selector import SelectorNetwork
from swar._selection.fast.committee import Committee
from swar._selection.fast.folds import MEMBERS
from swar._selection.fast.networks import Layer, Networks
from swar._selection.problem import owners

STEEPNESS = 4.0  # scales a gate's inputs, as regimes change abruptly and large weights are slow to learn
_INITIAL_SLOPE_RANGE = (0.5, 4.0)  # of a gate's first units: gentle ones to find a boundary, steep ones to sharpen it


class Gate(nn.Module):
    """A selector that sees only the `switches` and decides only on the `gated` columns."""

    switch_inputs: Tensor
    gated_columns: Tensor

    def __init__(
        self,
        widths: list[int],
        switches: list[int],
        gated: list[int],
        hidden: tuple[int, ...],
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.switches = switches
        self.gated = gated
        self.n_columns = len(widths)
        switch_inputs = torch.isin(owners(widths), torch.tensor(switches)).nonzero()[:, 0]
        self.register_buffer("switch_inputs", switch_inputs, persistent=False)
        self.register_buffer("gated_columns", torch.tensor(gated), persistent=False)
        self.selector = SelectorNetwork(len(switch_inputs), len(gated), hidden, nn.Tanh, generator)

    def forward(self, x: Tensor) -> Tensor:
        """One logit for each gated column."""
        return self.selector(self.inputs(x))

    def widened(self, values: Tensor, fill: float) -> Tensor:
        """From one value for each gated column to one for each column."""
        return values.new_full((*values.shape[:-1], self.n_columns), fill).index_copy_(-1, self.gated_columns, values)

    @torch.no_grad()
    def spread_edges(self, x: Tensor, generator: torch.Generator) -> None:
        """Start each unit of the first layer as a step through a random row, so that one is near any boundary."""
        weight, bias = self.selector.layers[0].parameters()
        rows = torch.randint(len(x), bias.shape, generator=generator).to(x.device)
        slopes = torch.linspace(*_INITIAL_SLOPE_RANGE, len(rows), dtype=x.dtype, device=x.device)
        weight.mul_(slopes[:, None] / weight.norm(dim=1, keepdim=True))
        bias.copy_(-(weight * self.inputs(x[rows])).sum(1))

    def inputs(self, x: Tensor) -> Tensor:
        """What the selector sees."""
        return STEEPNESS * x.index_select(-1, self.switch_inputs)

    def networks(self) -> Networks:
        """A copy of the selector as a stack of one, to train."""
        return Networks.of(self._layers(), "tanh")

    @torch.no_grad()
    def adopt(self, networks: Networks) -> None:
        """Take the parameters of such a copy."""
        for own, trained in zip(self._layers(), networks.layers(), strict=True):
            own.weight.copy_(trained.weight)
            own.bias.copy_(trained.bias)

    def _layers(self) -> list[Layer]:
        linear = (layer for layer in self.selector.layers if isinstance(layer, Linear))
        return [Layer(layer.weight.T[None], layer.bias[None, None]) for layer in linear]


class FastModel(nn.Module):
    """Iterated selection: each gate sees the row as those before it have masked it, and may mask more.

    No gate masks a switch of its own or of an earlier gate. So a row's mask is a function of the values that it
    selects, and cannot carry anything about the target that they do not.
    """

    owner: Tensor

    def __init__(self, gates: Iterable[Gate], committee: Committee) -> None:
        super().__init__()
        self.gates = nn.ModuleList(gates)
        self.committee = committee
        self.register_buffer("owner", committee.owner, persistent=False)

    def each_gate(self) -> list[Gate]:
        return cast(list[Gate], list(self.gates))

    def selection_logits(self, x: Tensor) -> Tensor:
        logits = x.new_full((len(x), self.committee.n_columns), torch.inf)
        for gate in self.each_gate():
            visible = x * (logits > 0)[:, self.owner]
            logits = logits.minimum(gate.widened(gate(visible), torch.inf))
        return logits

    def forward(self, x: Tensor, masks: Tensor) -> Tensor:
        return self.committee(x.expand(MEMBERS, -1, -1), masks.expand(MEMBERS, -1, -1)).mean(0)
