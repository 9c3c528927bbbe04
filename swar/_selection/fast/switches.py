"""Suggests switches: columns whose values tell where other columns stop mattering.

The rows are binned into the cells of a grid, which is axis-aligned, over one or two columns, or slanted, across a
weighted sum. The grid that leaves most columns idle names the switches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit
from swar._selection.fast.grids import Grid, compacted, crossed_grids, paired_grids, single_grids
from swar._selection.fast.idleness import CellTotals, Effects, idle_counts, is_discrete, is_more_than_a_band
from swar._selection.fast.slants import slanted_grid

# Which grids are tried. A switch is influential itself, so only the most influential columns are combined.
_MAX_PAIRED_COLUMNS = 8  # pairs are many
_MAX_SUMMED_COLUMNS = 24  # in a slanted boundary

# When a column counts as idle in a cell: below this share of its usual influence on the outputs.
_MAX_IDLE_INFLUENCE_SHARE = 0.15  # to judge a grid; above zero, because a network blurs an abrupt change
_MAX_MASKED_INFLUENCE_SHARE = 0.33  # for a gate's first masks: it brings a column back more easily than it drops one

# How surely the held-out errors must confirm that, in standard errors.
_SURE_Z_SCORE = 3.5  # strict, since a grid is the best of many and every column is tested
_LIKELY_Z_SCORE = 0.0  # a weak column can show no more; it is enough once others have confirmed the regimes

# Whether a grid is worth a gate. Its saving is the number of columns that are idle on an average row.
_MIN_SAVING = 0.3  # less is seldom worth the time of training a gate
_MIN_PAIR_SAVING_RATIO = 2.0  # to the best single switch: a needless second one would be selected on every row
_MIN_SLANT_SAVING_RATIO = 1.1  # to the best axis-aligned grid, whose bins may just fall less luckily
_MIN_WIDE_ROW_SHARE = 0.4  # more than a band: a regime of half of the rows reaches this without its boundary's cells

# Adding a further switch to a grid, in `_refined`.
_REFINING_Z_SCORE = 4.25  # stricter still, since any new binning makes a column that was nearly sure pass by chance
_MAX_SWITCH_IDLE_ROW_SHARE = 0.45  # a column that is idle on more rows is masked first, and may switch a later gate
_MAX_SWITCH_IDLE_INFLUENCE_SHARE = 0.2  # what counts as idle there; lenient, since a switch can never be masked

# Masking the columns that an earlier gate overlooked, in `_within_regimes`.
_MIN_REGIME_ROW_SHARE = 0.05  # the slivers along a gate's boundaries are no regimes
_MAX_OVERLOOKED_GAIN_SHARE = 0.25  # lenient: the regimes are confirmed already, and a weak column's gain is noisy
_MIN_OVERLOOKED_SAVING = 0.1  # low, since the switches are selected already; less comes and goes by chance


@dataclass(frozen=True)
class Suggestion:
    switches: list[int]
    gated: list[int]
    masks: Tensor  # (rows, columns): a coarse guess, for a selector to start from
    usual_gains: Tensor  # (columns,): the error that each saves on a row where the guess selects it


class _Finding(NamedTuple):
    grid: Grid
    columns: list[int]  # that surely fall idle in some of its cells
    idle: Tensor  # (rows, columns): their values in those cells
    saving: float  # the number of such values in a mean row


def suggest(fit: Fit, switches: list[int], min_gain: float = 0.0) -> Iterator[Suggestion]:
    """Sparser masks than the fit's: first from the `switches` in force, then with more of them."""
    effects = Effects(fit, min_gain)
    if switches and (suggestion := _within_regimes(effects, switches)):
        yield suggestion
    best = _with_more_switches(effects, switches)
    if best:
        yield best
    # The most promising grid, if it is not confirmed or its gate is refused, must not hide a discrete switch.
    was_discrete = best and is_discrete(fit.problem.keeping(sorted({*best.switches} - {*switches})))
    if not was_discrete and (suggestion := _with_a_discrete_switch(effects, switches)):
        yield suggestion


def _within_regimes(effects: Effects, switches: list[int]) -> Suggestion | None:
    """Rows with one mask form a regime. Drop from each the columns that save no held-out error there."""
    masks = effects.fit.selected
    regimes = _numbered(masks > 0)
    judged = masks * (regimes.bincount()[regimes, None] >= _MIN_REGIME_ROW_SHARE * len(masks))
    idle_cells = CellTotals(regimes, effects.gains, judged).idle_cells(_MAX_OVERLOOKED_GAIN_SHARE)
    idle = idle_cells[regimes] & (judged > 0)
    gated = effects.often_idle(idle, switches)
    if idle[:, gated].sum() < _MIN_OVERLOOKED_SAVING * len(idle):
        return None
    return _suggestion(effects, switches, gated, idle)


def _with_more_switches(effects: Effects, switches: list[int]) -> Suggestion | None:
    """From the best grid, axis-aligned or slanted. One that shows a regime beats one that may show only a band."""
    ranked = effects.surely_needed
    if len(ranked) < 2:
        return None
    findings = list(_aligned_findings(effects, switches))
    grid = slanted_grid(effects.fit.problem, ranked[:_MAX_SUMMED_COLUMNS], effects.influence)
    if grid and (slanted := _confirmed(effects, grid, switches)):
        findings.append(slanted)

    regimes = [_refined(effects, found, switches) for found in findings if _is_regime(effects.fit, found, switches)]
    if regimes:
        first, last = regimes[0], regimes[-1]  # at most one axis-aligned and one slanted
        return _from_grid(effects, last if _is_worth_its_switches(last, first) else first, switches)
    if findings:  # only a trained gate can tell these from the band of a product
        return _from_grid(effects, max(findings, key=lambda found: found.saving), switches)
    return None


def _with_a_discrete_switch(effects: Effects, switches: list[int]) -> Suggestion | None:
    problem = effects.fit.problem
    discrete = [j for j in effects.surely_needed if is_discrete(problem.keeping([j]))]
    if not discrete or len(effects.surely_needed) < 2:
        return None
    grid, _ = _most_saving(effects, list(single_grids(problem, discrete)), switches)
    found = _confirmed(effects, grid, switches)
    return None if found is None else _from_grid(effects, found, switches)


def _aligned_findings(effects: Effects, switches: list[int]) -> Iterator[_Finding]:
    """From the best grid over one or two columns and, while that may be a mere band, from the best over the others."""
    problem = effects.fit.problem
    ranked = effects.surely_needed
    while len(ranked) > 1:
        single, saving = _most_saving(effects, list(single_grids(problem, ranked)), switches)
        pairs = paired_grids(problem, sorted({*switches, *ranked[:_MAX_PAIRED_COLUMNS]}))
        pair, pair_saving = _most_saving(effects, list(pairs), switches)
        found = _confirmed(effects, pair if pair_saving > _MIN_PAIR_SAVING_RATIO * saving else single, switches)
        if found is None:
            return
        yield found
        if _is_regime(effects.fit, found, switches):
            return
        ranked = [j for j in ranked if j not in found.grid.columns]


def _is_worth_its_switches(slanted: _Finding, aligned: _Finding) -> bool:
    """A term of the sum is idle wherever it cannot move the output, which must not reward the axis-aligned grid."""
    terms = slanted.grid.columns
    has_some_terms = {*aligned.grid.columns} <= {*terms}
    is_narrower = aligned.idle.sum(0).max() < slanted.idle.sum(0).max()
    idle_terms = aligned.idle[:, terms].sum().item() / len(aligned.idle) if has_some_terms or is_narrower else 0
    return slanted.saving > _MIN_SLANT_SAVING_RATIO * (aligned.saving - idle_terms)


def _from_grid(effects: Effects, found: _Finding, switches: list[int]) -> Suggestion:
    """Beside the columns that are surely idle, it gates those that are likely to be."""
    cells = found.grid.cells
    all_switches = sorted({*switches, *found.grid.columns})
    totals = CellTotals(cells, effects.influence, effects.fit.selected)
    blurred = totals.idle_by_other_folds(_MAX_MASKED_INFLUENCE_SHARE)
    likely = effects.idle_columns(blurred, all_switches, _LIKELY_Z_SCORE)
    guess = totals.idle_cells(_MAX_MASKED_INFLUENCE_SHARE)[cells]
    return _suggestion(effects, all_switches, sorted({*found.columns, *likely}), guess)


def _suggestion(effects: Effects, switches: list[int], gated: list[int], idle: Tensor) -> Suggestion:
    masks = effects.fit.selected.clone()
    masks[:, gated] *= ~idle[:, gated]
    return Suggestion(switches, gated, masks, (effects.gains * masks).sum(0) / masks.sum(0).clamp(min=1))


def _most_saving(effects: Effects, grids: list[Grid], switches: list[int]) -> tuple[Grid, float]:
    """The best of the grids, and the number of values that it leaves idle."""
    columns = effects.surely_needed
    all_cells = [grid.cells for grid in grids]
    masks = effects.fit.selected[:, columns]
    counts = idle_counts(all_cells, effects.influence[:, columns], masks, _MAX_IDLE_INFLUENCE_SHARE)
    can_be_gated = [[j not in switches and j not in grid.columns for j in columns] for grid in grids]
    savings = (counts * counts.new_tensor(can_be_gated)).sum(1)
    return grids[int(savings.argmax())], savings.max().item()


def _confirmed(effects: Effects, grid: Grid, switches: list[int]) -> _Finding | None:
    """What the held-out errors confirm of a grid, unless that saves too little."""
    totals = CellTotals(grid.cells, effects.influence, effects.fit.selected)
    idle = totals.idle_by_other_folds(_MAX_IDLE_INFLUENCE_SHARE)
    columns = effects.idle_columns(idle, switches + grid.columns, _SURE_Z_SCORE)
    idle &= idle.new_tensor([j in columns for j in range(idle.shape[1])])
    saving = idle.sum().item() / len(idle)
    return _Finding(grid, columns, idle, saving) if saving >= _MIN_SAVING else None


def _refined(effects: Effects, found: _Finding, switches: list[int]) -> _Finding:
    """With further discrete switches, as long as each surely idles more.

    Left to a later gate, a switch might be masked before its turn, so the masks would depend on the order of finding.
    A continuous one is left all the same: it may be a factor of a product, which only a gate of its own can tell.
    """
    fit = effects.fit
    used = switches + found.grid.columns
    totals = CellTotals(found.grid.cells, effects.influence, fit.selected)
    idle_rows = totals.idle_cells(_MAX_SWITCH_IDLE_INFLUENCE_SHARE)[found.grid.cells].sum(0)
    is_seldom_idle = idle_rows < _MAX_SWITCH_IDLE_ROW_SHARE * fit.problem.n_rows
    candidates = [j for j in effects.surely_needed[:_MAX_PAIRED_COLUMNS] if j not in used and is_seldom_idle[j]]
    candidates = [j for j in candidates if is_discrete(fit.problem.keeping([j]))]
    if not candidates:
        return found
    # Cells with the same idle columns are merged, which leaves rows enough for a further axis.
    merged = Grid(found.grid.columns, _numbered(totals.idle_cells(_MAX_IDLE_INFLUENCE_SHARE))[found.grid.cells])
    grid, _ = _most_saving(effects, list(crossed_grids(fit.problem, merged, candidates)), switches)
    finer = _confirmed(effects, grid, switches)
    if finer is None:
        return found
    columns = effects.idle_columns(finer.idle, used, _REFINING_Z_SCORE)
    further_saving = (finer.idle[:, columns].sum() - found.idle[:, columns].sum()) / fit.problem.n_rows
    return _refined(effects, finer, switches) if further_saving >= _MIN_SAVING else found


def _is_regime(fit: Fit, found: _Finding, switches: list[int]) -> bool:
    new_switches = fit.problem.keeping(sorted({*found.grid.columns} - {*switches}))
    return is_more_than_a_band(fit.selected, fit.selected * ~found.idle, new_switches, _MIN_WIDE_ROW_SHARE)


def _numbered(flags: Tensor) -> Tensor:
    """A number for each row, from 0, that equal rows share."""
    numbers = flags.new_zeros(len(flags), dtype=torch.long)
    for column in flags.T[flags.any(0) & ~flags.all(0)]:  # many times faster than `unique` along an axis
        numbers = compacted(2 * numbers + column)
    return numbers
