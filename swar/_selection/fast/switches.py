"""Suggests switches: columns whose values tell where other columns stop mattering."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit
from swar._selection.fast.importance import Redrawer

_BINS = {1: 16, 2: 8, 3: 5}  # for each column of a grid over this many
_MIN_CELL = 12  # rows
_MAX_SINGLES = 32  # a switch is influential itself, so only the most influential columns are tried
_MAX_PARTNERS = 8
_MIN_SAVING = 0.3  # columns per row
_WORTH_ANOTHER = 2.0  # the factor by which a grid must save more than one with a column fewer
_MIN_GATED = 0.1  # of the rows on which a column is selected so far
_MIN_REGIME = 0.05  # of the rows

# As shares of a column's usual effect. A network blurs an abrupt change, so the first guess at the masks is bolder
# than the test for a switch: the policy gradient finds it easier to bring a column back than to drop one.
_IDLE = 0.15
_QUIET = 0.33
_USELESS = 0.1


@dataclass(frozen=True)
class Suggestion:
    switches: list[int]
    gated: list[int]
    masks: Tensor  # (rows, columns): a coarse guess, for a selector to start from
    usual_gains: Tensor  # (columns,): the error that each saves on a row where the guess keeps it


@dataclass(frozen=True)
class _Effects:
    """What redrawing each column does to each row; all are (rows, columns)."""

    influence: Tensor  # on the scale of logits, where a sure prediction hides no column's effect
    expected_gains: Tensor  # were the model right
    observed_gains: Tensor

    @classmethod
    def of(cls, fit: Fit) -> "_Effects":
        redrawer = Redrawer(fit, range(len(fit.columns)))
        expected = fit.problem.predictions(redrawer.outputs)
        measures = []
        for column in range(len(fit.columns)):
            outputs = redrawer.redrawn_outputs(column)
            shift = outputs - redrawer.outputs
            if fit.problem.classification:
                shift -= shift.mean(-1, keepdim=True)
            measures.append(
                (shift.square().sum(-1).mean(0), redrawer.gains(outputs, expected), redrawer.gains(outputs))
            )
        return cls(*(torch.stack(measure, 1) for measure in zip(*measures, strict=True)))


def suggest(fit: Fit, switches: list[int]) -> Iterator[Suggestion]:
    """Sparser masks than the fit's: first from the `switches` in force, then with more of them."""
    effects, masks = _Effects.of(fit), fit.selected

    def suggestions(new_switches: list[int], narrowed: Tensor) -> Iterator[Suggestion]:
        gated = ((masks - narrowed).sum(0) > _MIN_GATED * masks.sum(0)).nonzero()[:, 0].tolist()
        usual_gains = (effects.expected_gains * narrowed).sum(0) / narrowed.sum(0).clamp(min=1)
        if gated:
            yield Suggestion(new_switches, gated, narrowed, usual_gains)

    if switches:
        narrowed = _within_regimes(effects.observed_gains, masks, switches)
        if _saving(masks, narrowed) >= _MIN_REGIME:
            yield from suggestions(switches, narrowed)
    grid, cells = _best_grid(fit, effects.influence, masks, switches)
    if grid:
        more = sorted({*switches, *grid})
        yield from suggestions(more, _without_idle(cells, effects.influence, masks, more, _QUIET))


def _within_regimes(gains: Tensor, masks: Tensor, switches: list[int]) -> Tensor:
    """Rows with one mask form a regime. Drop from each the columns that save no held-out error there."""
    regimes = masks.unique(dim=0, return_inverse=True)[1]
    large = (regimes.bincount()[regimes] >= _MIN_REGIME * len(regimes))[:, None]
    return torch.where(large, _without_idle(regimes, gains, masks * large, switches, _USELESS), masks)


def _best_grid(fit: Fit, influence: Tensor, masks: Tensor, switches: list[int]) -> tuple[tuple[int, ...], Tensor]:
    """The one, two or three columns whose grid leaves most others idle in its cells, and each row's cell."""
    problem = fit.problem

    @cache
    def bins_of(column: int, grid_size: int) -> Tensor:
        affordable = int((problem.n_rows / (3 * _MIN_CELL)) ** (1 / grid_size))
        bins = _bins(problem.x[:, problem.owner == column], max(min(_BINS[grid_size], affordable), 2))
        return (bins + 1) * masks[:, column].long()  # rows that hide the column share a bin

    def cells_of(grid: tuple[int, ...]) -> Tensor:
        cells = masks.new_zeros(problem.n_rows, dtype=torch.long)
        for column in grid:
            bins = bins_of(column, len(grid))
            cells = cells * (bins.max() + 1) + bins
        return cells.unique(return_inverse=True)[1]

    def best_of(grids: Iterable[tuple[int, ...]]) -> tuple[float, tuple[int, ...]]:
        narrowings = (
            (grid, _without_idle(cells_of(grid), influence, masks, [*switches, *grid], _IDLE)) for grid in grids
        )
        return max(((_saving(masks, narrowed), grid) for grid, narrowed in narrowings), default=(0.0, ()))

    ranked = influence.mean(0).argsort(descending=True, stable=True).tolist()
    partners = sorted({*switches, *ranked[:_MAX_PARTNERS]})
    single = best_of((column,) for column in {*switches, *ranked[:_MAX_SINGLES]})
    pair = best_of(combinations(partners, 2))
    triple = best_of((*pair[1], column) for column in partners if column not in pair[1])
    saving, grid = max(single, pair, triple, key=lambda option: option[0] / _WORTH_ANOTHER ** len(option[1]))
    return grid if saving >= _MIN_SAVING else (), cells_of(grid)


def _bins(inputs: Tensor, n_bins: int) -> Tensor:
    """Number a column's rows by the quantile of its first input, and by which of its other indicators is set."""
    first, width = inputs[:, 0].contiguous(), inputs.shape[1]
    # By mid-rank, so that tied values share a bin.
    ordered = first.sort().values
    ranks = torch.searchsorted(ordered, first) + torch.searchsorted(ordered, first, right=True)
    indicator = ((inputs[:, 1:] > 0) * torch.arange(1, width, device=inputs.device)).sum(1)
    return ranks * n_bins // (2 * len(first)) * width + indicator


def _without_idle(cells: Tensor, effects: Tensor, masks: Tensor, switches: list[int], level: float) -> Tensor:
    """Drop each column from the cells in which its mean effect is below `level` times its mean in the others."""
    empty = effects.new_zeros(int(cells.max()) + 1, effects.shape[1])
    counts, totals = empty.index_add(0, cells, masks), empty.index_add(0, cells, effects * masks)
    idle = torch.zeros_like(counts, dtype=torch.bool)
    for _ in range(3):
        usual = (totals * ~idle).sum(0) / (counts * ~idle).sum(0).clamp(min=1)
        idle = (counts >= _MIN_CELL) & (totals < level * usual * counts) & (usual > 0)
    narrowed = masks * ~idle[cells]
    narrowed[:, switches] = masks[:, switches]
    return narrowed


def _saving(masks: Tensor, narrowed: Tensor) -> float:
    return (masks - narrowed).sum().item() / len(masks)
