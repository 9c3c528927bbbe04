"""Suggests switches: columns whose values tell where other columns stop mattering.

The rows are binned into the cells of a grid over one or two columns. A column is "idle" in a cell if its effect there
is a small share of its usual effect. The grid that leaves most columns idle names the switches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit
from swar._selection.fast.importance import Redrawer

_MAX_BINS = {1: 16, 2: 8}  # for each column of a grid over this many: fine enough to start a gate near a boundary
_MEAN_CELL_ROWS = 36  # small tables get coarser grids, so that most cells can be judged
_MIN_CELL_ROWS = 12  # in fewer, a column looks idle by chance
_MAX_PAIRED_COLUMNS = 8  # pairs are many, and a switch is influential itself, so only the most influential are paired
_MIN_IDLE_COLUMNS_PER_ROW = 0.3  # a grid that finds fewer is seldom worth the time of training a gate
_MIN_PAIR_SAVING_RATIO = 2.0  # to the best single switch: a needless second one would be selected on every row
_MIN_GATED_ROW_SHARE = 0.1  # a column that is idle on fewer of its rows is left out of the gate, which saves time
_MIN_REGIME_ROW_SHARE = 0.05  # the slivers along a gate's boundaries are no regimes
_MAX_IDLE_EFFECT_SHARE = 0.15  # of a column's usual effect; above zero, because a network blurs an abrupt change
_MAX_MASKED_EFFECT_SHARE = 0.33  # for a gate's first masks: it brings a column back more easily than it drops one
_USUAL_EFFECT_PASSES = 3  # idle cells lower the usual effect, so it is estimated again without them


@dataclass(frozen=True)
class Suggestion:
    switches: list[int]
    gated: list[int]
    masks: Tensor  # (rows, columns): a coarse guess, for a selector to start from
    usual_gains: Tensor  # (columns,): the error that each saves on a row where the guess selects it


def suggest(fit: Fit, switches: list[int]) -> Iterator[Suggestion]:
    """Sparser masks than the fit's: first from the `switches` in force, then with more of them."""
    influence, gains = _effects(fit)
    masks = fit.selected

    def suggestions(all_switches: list[int], narrowed: Tensor) -> Iterator[Suggestion]:
        often_idle = (masks - narrowed).sum(0) > _MIN_GATED_ROW_SHARE * masks.sum(0)
        gated = often_idle.nonzero()[:, 0].tolist()
        usual_gains = (gains * narrowed).sum(0) / narrowed.sum(0).clamp(min=1)
        if gated:
            yield Suggestion(all_switches, gated, narrowed, usual_gains)

    if switches:
        yield from suggestions(switches, _within_regimes(gains, masks, switches))
    grid, cells = _best_grid(fit, influence, switches)
    if grid:
        more = sorted({*switches, *grid})
        yield from suggestions(more, _without_idle(cells, influence, masks, more, _MAX_MASKED_EFFECT_SHARE))


def _effects(fit: Fit) -> tuple[Tensor, Tensor]:
    """How far redrawing a column moves the outputs, and the error that the column saves. Both are (rows, columns).

    For classes the outputs are logits, on whose scale a sure prediction hides no column's influence.
    """
    redrawer = Redrawer(fit)
    influence = []
    gains = []
    for column in range(len(fit.columns)):
        outputs = redrawer.redrawn_outputs(column)
        influence.append((outputs - fit.outputs).square().sum(-1).mean(0))
        gains.append(redrawer.gains(outputs))
    return torch.stack(influence, 1), torch.stack(gains, 1)


def _within_regimes(gains: Tensor, masks: Tensor, switches: list[int]) -> Tensor:
    """Rows with one mask form a regime. Drop from each the columns that save no held-out error there."""
    _, regimes, sizes = masks.unique(dim=0, return_inverse=True, return_counts=True)
    large = sizes[regimes, None] >= _MIN_REGIME_ROW_SHARE * len(masks)
    narrowed = _without_idle(regimes, gains, masks * large, switches, _MAX_IDLE_EFFECT_SHARE)
    return torch.where(large, narrowed, masks)


def _best_grid(fit: Fit, influence: Tensor, switches: list[int]) -> tuple[tuple[int, ...], Tensor]:
    """The one or two columns whose grid leaves most others idle in its cells, if any, and each row's cell."""
    problem = fit.problem
    masks = fit.selected

    @cache
    def bins_of(column: int, grid_size: int) -> Tensor:
        affordable = int((problem.n_rows / _MEAN_CELL_ROWS) ** (1 / grid_size))
        n_bins = max(min(_MAX_BINS[grid_size], affordable), 2)
        return _bins(problem.x[:, problem.owner == column], n_bins)

    def cells_of(grid: tuple[int, ...]) -> Tensor:
        cells = masks.new_zeros(problem.n_rows, dtype=torch.long)
        for column in grid:
            bins = bins_of(column, len(grid))
            cells = cells * (bins.max() + 1) + bins
        return cells.unique(return_inverse=True)[1]

    @cache
    def saving(grid: tuple[int, ...]) -> float:
        """The columns per row that the grid finds idle."""
        narrowed = _without_idle(cells_of(grid), influence, masks, [*switches, *grid], _MAX_IDLE_EFFECT_SHARE)
        return (masks - narrowed).sum().item() / len(masks)

    ranked = influence.mean(0).argsort(descending=True, stable=True).tolist()
    paired = sorted({*switches, *ranked[:_MAX_PAIRED_COLUMNS]})
    single = max(combinations(ranked, 1), key=saving)
    pair = max(combinations(paired, 2), key=saving)
    grid = pair if saving(pair) > _MIN_PAIR_SAVING_RATIO * saving(single) else single
    return grid if saving(grid) >= _MIN_IDLE_COLUMNS_PER_ROW else (), cells_of(grid)


def _bins(inputs: Tensor, n_bins: int) -> Tensor:
    """Number a column's rows by the quantile of its first input, and by which of its other indicators is set."""
    first = inputs[:, 0].contiguous()
    width = inputs.shape[1]
    # By mid-rank, so that tied values share a bin.
    ordered = first.sort().values
    ranks = torch.searchsorted(ordered, first) + torch.searchsorted(ordered, first, right=True)
    indicator = ((inputs[:, 1:] > 0) * torch.arange(1, width, device=inputs.device)).sum(1)
    return ranks * n_bins // (2 * len(first)) * width + indicator


def _without_idle(cells: Tensor, effects: Tensor, masks: Tensor, switches: list[int], share: float) -> Tensor:
    """Drop each column from the cells in which its mean effect is below `share` times its mean in the others."""
    empty = effects.new_zeros(int(cells.max()) + 1, effects.shape[1])
    counts = empty.index_add(0, cells, masks)
    totals = empty.index_add(0, cells, effects * masks)
    idle = torch.zeros_like(counts, dtype=torch.bool)
    for _ in range(_USUAL_EFFECT_PASSES):
        usual = (totals * ~idle).sum(0) / (counts * ~idle).sum(0).clamp(min=1)
        idle = (counts >= _MIN_CELL_ROWS) & (totals < share * usual * counts) & (usual > 0)
    narrowed = masks * ~idle[cells]
    narrowed[:, switches] = masks[:, switches]
    return narrowed
