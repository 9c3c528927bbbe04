"""Judges where a fit's columns are idle: in which cells of a grid their effect is a small share of the usual.

The networks' outputs suggest the cells, and held-out errors confirm them. Each fold is judged in the cells that the
other members suggest on the other folds, so a pattern that one network made up, or that is chance, does not count.
"""

from functools import cached_property

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit, z_score
from swar._selection.fast.folds import MEMBERS, by_member
from swar._selection.fast.importance import Redrawer, is_needed
from swar._selection.problem import Problem

_MAX_REDRAWS = 4  # cells pool many rows, so more would only cost time
_MIN_CELL_ROWS = 12  # in fewer, a column looks idle by chance
_USUAL_EFFECT_PASSES = 3  # idle cells lower the usual effect, so it is estimated again without them
_MIN_IDLE_ROW_SHARE = 0.1  # a column that is idle on fewer of its rows is left out of the gate, which saves time
_MAX_IDLE_GAIN_SHARE = 0.1  # of a column's usual gain: the cells on a boundary keep some
_MIN_NEEDED_Z_SCORE = 3.5  # as much as it takes to confirm that a column falls idle
_MAX_DISCRETE_VALUES = 16  # a switch with no more has no narrow band around zero to mistake for a regime


class Effects:
    """What redrawing each column does on each row.

    Attributes:
        influence: (rows, columns), how far the outputs move. For classes they are logits, on whose scale a sure
            prediction hides no column's influence.
        gains: (rows, columns), the error that the column saves.
    """

    def __init__(self, fit: Fit, min_gain: float) -> None:
        redrawer = Redrawer(fit, _MAX_REDRAWS)
        influence = []
        gains = []
        for column in range(len(fit.columns)):
            outputs = redrawer.redrawn_outputs(column)
            influence.append((outputs - fit.outputs).square().mean(0).sum(-1))
            gains.append(redrawer.gains(outputs))
        self.fit = fit
        self.influence = torch.stack(influence, 1)
        self.gains = torch.stack(gains, 1)
        # A budget also keeps columns of noise, which look idle wherever chance has it.
        self._is_needed = [is_needed(column_gains, fit, min_gain) for column_gains in gains]

    @cached_property
    def surely_needed(self) -> list[int]:
        """The most influential first. No other column can be shown to fall idle, or to switch others."""
        ranked = self.influence.mean(0).argsort(descending=True, stable=True).tolist()
        return [j for j in ranked if z_score(self.gains[:, j], self.fit.problem.groups) > _MIN_NEEDED_Z_SCORE]

    def often_idle(self, idle: Tensor, switches: list[int]) -> list[int]:
        """The columns other than `switches` that are `idle` on enough of their rows to be worth gating."""
        is_often = idle.sum(0) > _MIN_IDLE_ROW_SHARE * self.fit.selected.sum(0)
        return [j for j in is_often.nonzero()[:, 0].tolist() if j not in switches and self._is_needed[j]]

    def idle_columns(self, idle: Tensor, switches: list[int], min_z_score: float) -> list[int]:
        """Those whose mean gain on their `idle` rows is, this surely, a small share of that on their other rows."""
        active = self.fit.selected * ~idle
        weights = _MAX_IDLE_GAIN_SHARE * active / active.sum(0).clamp(min=1) - idle / idle.sum(0).clamp(min=1)
        margins = weights * self.gains
        groups = self.fit.problem.groups
        return [j for j in self.often_idle(idle, switches) if z_score(margins[:, j], groups) > min_z_score]


def is_more_than_a_band(masks: Tensor, narrowed: Tensor, new_switches: Problem, min_share: float) -> bool:
    """Whether the narrowed masks show more than that a factor of a product is nearly idle where its partner is zero.

    That band needs a continuous switch, and covers less than `min_share` of the factor's rows.
    """
    masked_shares = (masks - narrowed).sum(0) / masks.sum(0).clamp(min=1)
    is_wide = masked_shares.max().item() >= min_share
    return is_wide or is_discrete(new_switches)


def is_discrete(columns: Problem) -> bool:
    return all(len(values.unique()) <= _MAX_DISCRETE_VALUES for values in columns.x.T)


class CellTotals:
    """The number of selected values and the sum of their effects, as (members, cells, columns)."""

    def __init__(self, cells: Tensor, effects: Tensor, masks: Tensor) -> None:
        n_cells = int(cells.max()) + 1
        self._places = (by_member(cells) + n_cells * torch.arange(MEMBERS, device=cells.device)[:, None]).flatten()
        empty = effects.new_zeros(MEMBERS * n_cells, effects.shape[1])
        self._masks = masks
        self._counts = by_member(empty.index_add(0, self._places, masks))
        self._sums = by_member(empty.index_add(0, self._places, effects * masks))

    def idle_cells(self, share: float) -> Tensor:
        """(cells, columns): whether the mean effect is below this share of the usual."""
        return _idle(self._counts.sum(0), self._sums.sum(0), share)

    def idle_by_other_folds(self, share: float) -> Tensor:
        """(rows, columns): whether a selected value is in a cell that the other folds find idle."""
        idle = _idle(self._counts.sum(0) - self._counts, self._sums.sum(0) - self._sums, share)
        return idle.flatten(0, 1)[self._places] & (self._masks > 0)


def idle_counts(all_cells: list[Tensor], effects: Tensor, masks: Tensor, share: float) -> Tensor:
    """(grids, columns): the number of selected values in idle cells, for many grids at once."""
    terms = torch.hstack([masks, effects * masks])
    totals = terms.new_zeros(len(all_cells), max(int(cells.max()) for cells in all_cells) + 1, terms.shape[1])
    for total, cells in zip(totals, all_cells, strict=True):
        total.scatter_add_(0, cells[:, None].expand_as(terms), terms)
    counts, sums = totals.chunk(2, -1)
    return (counts * _idle(counts, sums, share)).sum(1)


def _idle(counts: Tensor, sums: Tensor, share: float) -> Tensor:
    idle = torch.zeros_like(counts, dtype=torch.bool)
    for _ in range(_USUAL_EFFECT_PASSES):
        usual = (sums * ~idle).sum(-2, keepdim=True) / (counts * ~idle).sum(-2, keepdim=True).clamp(min=1)
        idle = (counts >= _MIN_CELL_ROWS) & (sums < share * usual * counts) & (usual > 0)
    return idle
