"""Grows the conjunction that best explains what a fit leaves."""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pulse._forward.ladders import Recency
from pulse._forward.residuals import Residuals
from pulse._forward.table import Cut, Cuts, LevelTable
from swar._kernels.ladders import best_cuts

# A cost is what it takes to rule out chance. To choose among candidates for prediction, a part of it is enough.
CHOICE_SHARE = 0.75
GROWTH_SHARE = 0.25  # what a further condition must gain to be tried at all
RANGE_SHARE = 0.5  # likewise a range, since there are so many


class Candidate(NamedTuple):
    cuts: Cuts
    class_number: int  # the class whose logit it moves
    evidence: float  # in nats, once dependent rows count as fewer witnesses
    cost: float
    rows_per_witness: float

    @property
    def merit(self) -> float:
        """Ranks candidates: the evidence beyond a share of the cost.

        A costly candidate may fall short by more. Else, once all fall short, the cheapest would win, however useless.
        """
        surplus = self.evidence - CHOICE_SHARE * self.cost
        return surplus if surplus > 0 else surplus / math.sqrt(self.cost)


class _Extension(NamedTuple):
    cuts: Cuts
    gain: float  # on independent rows
    merit: float  # less what the last condition costs


class Grower:
    """For one class, while the fit stands still. `costs` has each ladder's, in nats; infinity rules it out.

    A rule raises its class where it can, so that the rules which hold are the reasons for a risk.
    """

    def __init__(self, table: LevelTable, residuals: Residuals, costs: np.ndarray, max_order: int) -> None:
        self._wanted_sign = 0 if residuals.are_normal else 1  # 0 allows either
        self._table = table
        self._residuals = residuals
        self._costs = costs
        self._max_order = max_order
        self._penalties = costs * CHOICE_SHARE * residuals.rows_per_witness
        # A first condition pays nothing, or the cheapest would be chosen again and again.
        self._no_penalties = np.where(np.isinf(costs), np.inf, 0)
        self._sums = {frozenset[Cut](): self._histograms(residuals.is_training)}

    def best(self, parents: Sequence[Cuts]) -> Candidate | None:
        """Grown from the best condition alone, or from the best beside any of the `parents`; or a range of theirs."""
        sign = self._wanted_sign
        if (alone := self._extended((), 0, self._no_penalties)) is None:
            return None
        # If its ladder has both sides, the side that raises is among the starts below.
        has_both_sides = self._table.sides[alone.cuts[0].ladder].all()
        found = [] if has_both_sides else [alone.cuts]
        starts = [self._extended((), sign, self._no_penalties)]
        extensions = (self._extended(parent, sign, self._penalties) for parent in parents)
        starts.append(max(filter(None, extensions), key=attrgetter("merit"), default=None))
        ranges = filter(None, map(self._best_range, sorted({cut.ladder for parent in parents for cut in parent})))
        found += [each.cuts for each in map(self._judged, ranges) if each.evidence > RANGE_SHARE * each.cost]
        found += [cuts for start in filter(None, starts) for cuts in self._grown(start.cuts)]
        return self._best_of(found or [alone.cuts])

    def improved(self, cuts: Cuts) -> Candidate:
        """The best that a rule becomes by changing, dropping or adding conditions."""
        tuned = self._tuned(cuts, len(cuts), self._sign(cuts))
        shorter = [tuned[:nth] + tuned[nth + 1 :] for nth in range(len(tuned))]
        return self._best_of([*filter(None, shorter), cuts, *self._grown(tuned)])

    def _best_range(self, ladder: int) -> Cuts | None:
        """The best range of the time since an event, such as "from 23 to 29 days". Neither end need show alone."""
        table = self._table
        if not (isinstance(table.ladders[ladder], Recency) and table.sides[ladder].all()):
            return None
        cuts = np.arange(2, table.ladders[ladder].n_levels)
        below_cuts = self._sums_within(())[table.offsets[ladder] + cuts - 1].cumsum(axis=0)
        gradients, variances = np.abs(below_cuts - below_cuts[:, None]).T  # between each two cuts
        spreads = variances * (1 - variances / self._residuals.total_variance) + self._residuals.rows_per_witness
        ends = cuts[list(np.unravel_index((gradients**2 / spreads).argmax(), spreads.shape))]
        if ends.min() == ends.max() or self._max_order < 2:
            return None
        return table.minimal((Cut(ladder, int(ends.min())), Cut(ladder, -int(ends.max()))))

    def _grown(self, cuts: Cuts) -> list[Cuts]:
        """The conjunction, and ever longer ones that extend it, with each condition tuned to the others."""
        sign = self._sign(cuts)
        found = [cuts]
        for _ in range(self._max_order - len(cuts)):
            if (longer := self._extended(cuts, sign, self._penalties)) is None:
                break
            cost = self._costs[longer.cuts[-1].ladder] * self._residuals.rows_per_witness
            if longer.gain < self._residuals.gain(self._table.holds(cuts)) + GROWTH_SHARE * cost:
                break
            cuts = self._tuned(longer.cuts, len(cuts), sign)
            found.append(cuts)
        return found

    def _tuned(self, cuts: Cuts, n_stale: int, sign: float) -> Cuts:
        """Replaces each of the first `n_stale` conditions in turn by the best one beside the others."""
        for _ in range(n_stale):
            if replaced := self._extended(cuts[1:], sign, self._penalties if cuts[1:] else self._no_penalties):
                cuts = replaced.cuts
        return self._table.minimal(cuts)

    def _extended(self, cuts: Cuts, sign: float, penalties: np.ndarray) -> _Extension | None:
        """The conjunction with the best further condition, among those that give a weight of that sign."""
        table = self._table
        residuals = self._residuals
        margins, levels = best_cuts(
            self._sums_within(cuts), table.offsets, table.sides, penalties, residuals.total_variance,
            residuals.rows_per_witness, sign, residuals.are_normal,
        )  # fmt: skip
        if not levels.any():
            return None
        ladder = int(margins.argmax())
        return _Extension(
            (*cuts, Cut(ladder, levels.item(ladder))), margins[ladder] + penalties[ladder], margins[ladder]
        )

    def _sums_within(self, cuts: Cuts) -> np.ndarray:
        """The histograms of a conjunction's rows. Where it holds on most rows, it is quicker to count the others."""
        key = frozenset(cuts)
        if key not in self._sums:
            is_training = self._residuals.is_training
            holds = self._table.holds(cuts) & is_training
            if 2 * np.count_nonzero(holds) > np.count_nonzero(is_training):
                self._sums[key] = self._sums[frozenset()] - self._histograms(is_training & ~holds)
            else:
                self._sums[key] = self._histograms(holds)
        return self._sums[key]

    def _histograms(self, mask: np.ndarray) -> np.ndarray:
        return self._table.histograms(np.flatnonzero(mask), self._residuals.gradients, self._residuals.variances)

    def _sign(self, cuts: Cuts) -> float:
        return -np.sign(self._residuals.gradients @ self._table.holds(cuts))

    def _best_of(self, conjunctions: Iterable[Cuts]) -> Candidate:
        return max(map(self._judged, dict.fromkeys(map(self._table.minimal, conjunctions))), key=attrgetter("merit"))

    def _judged(self, cuts: Cuts) -> Candidate:
        holds = self._table.holds(cuts)
        n_rows = self._residuals.rows_per_witness_of(holds)
        cost = sum(self._costs.item(cut.ladder) for cut in cuts)
        return Candidate(cuts, self._residuals.class_number, self._residuals.gain(holds) / n_rows, cost, n_rows)
