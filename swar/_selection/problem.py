"""What a recipe learns from: encoded inputs, targets, and the loss that goes with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

# Called with the name of a stage of training and the share of it that is done.
Report = Callable[[str, float], None]


def owners(widths: Sequence[int]) -> Tensor:
    """For each input, the column that it encodes."""
    return torch.repeat_interleave(torch.tensor(widths, dtype=torch.long))


def sums_by_group(values: Tensor, groups: Tensor | None) -> Tensor:
    """The independent terms of a sum over rows. Their spread gives its standard error."""
    if groups is None:
        return values
    return values.new_zeros(int(groups.max()) + 1, *values.shape[1:]).index_add_(0, groups, values)


@dataclass(frozen=True)
class Problem:
    x: Tensor  # (rows, inputs)
    y: Tensor  # (rows, outputs): one-hot classes, or standardised numbers
    widths: list[int]  # the number of inputs that each column has
    classification: bool
    groups: Tensor | None = None  # (rows,), numbered from 0: rows of one group are not independent

    @property
    def n_rows(self) -> int:
        return len(self.x)

    @property
    def n_columns(self) -> int:
        return len(self.widths)

    @cached_property
    def owner(self) -> Tensor:
        return owners(self.widths).to(self.x.device)

    def inputs_of(self, columns: Sequence[int]) -> Tensor:
        """A boolean mask over the inputs."""
        return torch.isin(self.owner, self.owner.new_tensor(columns))

    def keeping(self, columns: Sequence[int]) -> "Problem":
        """The problem with only these columns, which must be in rising order."""
        return replace(self, x=self.x[:, self.inputs_of(columns)], widths=[self.widths[j] for j in columns])

    def on_rows(self, rows: Tensor) -> "Problem":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], groups=groups)

    def errors(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Each row's cross-entropy or summed squared error."""
        if self.classification:
            return -(y * outputs.log_softmax(-1)).sum(-1)
        return (outputs - y).square().sum(-1)

    def predictions(self, outputs: Tensor) -> Tensor:
        """The expected `y`."""
        return outputs.softmax(-1) if self.classification else outputs
