"""The CRF's negative log-likelihood for a fixed set of features, in nats summed over the rows."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from pulse._crf.inverses import inverse, inverse_by_blocks
from pulse._crf.newton import MIN_CURVATURE, newton
from pulse._crf.softmax import Entries, Softmax
from pulse._crf.sparse_softmax import SparseSoftmax, has_many_classes
from pulse._execution.sums import Sum
from pulse._search.design import Design
from pulse._search.groups import Groups, GroupTable, sums_by
from pulse._search.problem import Key
from pulse._shards.labels import Labels
from pulse._targets.terms import Terms
from swar._kernels.owlqn import minimize

INTERCEPT_RIDGE = 0.01  # as a share of the ridge: enough to keep a class that a fold lacks finite
MAX_STEPS = 20_000
MAX_EXPONENT = 700  # exp overflows a little above it
MAX_CLASSES_ONE_BY_ONE = 4  # a pass for each is then faster than a sparse product
# Beyond these, a Hessian costs more than the steps that it saves.
MAX_NEWTON_WEIGHTS = 1_000
MAX_NEWTON_ACTIVE = 40  # classes, and conjunctions that hold in an average group
MAX_STALE_SHIFT = 0.3  # of any weight: within it, an earlier Hessian is near enough

AnySoftmax = Softmax | SparseSoftmax


class _Known(NamedTuple):
    """A result that was computed at x."""

    x: np.ndarray
    result: np.ndarray


class Likelihood:
    """A function of x, which holds an intercept per class and then a weight per feature. It adds ridge / 2 * w².

    All that it knows of the log are totals over the tables of its `groups`.
    """

    def __init__(self, labels: Labels, terms: Terms, keys: Sequence[Key], ridge: float = 0) -> None:
        self.keys = list(keys)
        self.terms = terms
        self.n_classes = terms.n_classes
        self.groups = groups = Groups(labels, list(dict.fromkeys(ids for ids, _ in keys)))
        self.ridge = ridge * np.r_[np.full(self.n_classes, INTERCEPT_RIDGE), np.ones(len(keys))]
        self._class_counts = labels.counts
        self._columns = np.array([groups.columns[ids] for ids, _ in keys], int)
        self._terms = np.array([term for _, term in keys], int)
        self._entries = Entries.of(terms, self._columns, self._terms)
        self.softmax_of = partial(SparseSoftmax if has_many_classes(terms) else Softmax, terms, self._entries)
        self._softmaxes = groups.hold(self.softmax_of)
        is_small = len(self.ridge) <= MAX_NEWTON_WEIGHTS and self.n_classes + groups.mean_active <= MAX_NEWTON_ACTIVE
        self._uses_newton = groups.gathered is None and is_small
        # A pass over a long log is dear, and one stage of a fit often begins where another has ended.
        self._last_expected: _Known | None = None
        self._last_hessian: _Known | None = None
        self._known_sums: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by power

    def total(self, function: Callable[[AnySoftmax], Sum]) -> Sum:
        """Over the tables of groups."""
        return self.groups.total(lambda _, softmax: function(softmax), self._softmaxes)

    @cached_property
    def observed(self) -> np.ndarray:
        """The number of rows on which each intercept's or feature's conditions and outcome hold, times any scalars."""
        return self._sums(1 if self.groups.has_scalars else 0)[0]

    def _sums(self, power: int) -> tuple[np.ndarray, np.ndarray]:
        """Of that power of each value: per weight, where its outcome holds; and per feature, over all rows."""
        if power not in self._known_sums:
            sums = self.groups.total(partial(_entry_sums, self._entries, self.n_classes, power))
            of_entries, of_columns = np.split(sums, [len(self._entries.weight)])
            self._known_sums[power] = np.bincount(self._entries.weight, of_entries), of_columns[self._columns]
        return self._known_sums[power]

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        if self._last_expected is None or x.tobytes() != self._last_expected.x.tobytes():
            point = x.copy()  # a solver may overwrite its own
            self._last_expected = _Known(point, self.total(lambda softmax: softmax.evaluate(point)))
        expected = self._last_expected.result
        pull = self.ridge * x
        return expected[-1] + (x * (0.5 * pull - self.observed)).sum(), expected[:-1] - self.observed + pull

    def solve(
        self, x: np.ndarray, penalty: np.ndarray, tolerance: float, max_steps: int = MAX_STEPS
    ) -> tuple[np.ndarray, float]:
        """Minimise with an L1 penalty on each weight, until no gradient is off by `tolerance` standard errors."""
        if self._uses_newton:
            x, value, has_converged = newton(self, self._hessian_near, x, penalty, tolerance)
            if has_converged:
                return x, value
        return minimize(self, x, penalty, self._curvature(x, penalty), tolerance, max_steps)[:2]

    def solve_for(self, is_free: np.ndarray, x: np.ndarray, tolerance: float) -> np.ndarray:
        """Likewise without a penalty, while the other weights stay as they are."""

        def of_free_weights(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self(x)
            return value, gradient * is_free

        no_penalty = np.zeros(len(x))
        return minimize(of_free_weights, x, no_penalty, self._curvature(x, no_penalty), tolerance, MAX_STEPS)[0]

    def _curvature(self, x: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """A new feature may have far to go from where its curvature is tiny, so its gradient counts too."""
        curvature = self.total(lambda softmax: softmax.curvature(x)) + self.ridge + MIN_CURVATURE
        return curvature + np.maximum(np.abs(self(x)[1]) - penalty, 0) / 2

    def covariance(self, x: np.ndarray, free: np.ndarray, *, exact: bool) -> tuple[np.ndarray, np.ndarray]:
        """The inverse Hessian and the positions in x that it covers: free features and their classes' intercepts.

        Unless `exact`, it may be that of a point nearby, or lack weak correlations.
        """
        entries = self._entries
        chosen = free[entries.weight] & (entries.weight >= self.n_classes)
        covered = np.union1d(entries.label[chosen], entries.weight[chosen])
        may_be_known = self._uses_newton and not exact
        hessian = self._hessian_near(x)[np.ix_(covered, covered)] if may_be_known else self._hessian(x, covered)
        is_large_and_sparse = has_many_classes(self.terms) and not exact
        return inverse_by_blocks(hessian) if is_large_and_sparse else inverse(hessian), covered

    def _hessian(self, x: np.ndarray, covered: np.ndarray) -> np.ndarray:
        hessian = self.total(lambda softmax: softmax.hessian(x, covered))
        hessian[np.diag_indices(len(covered))] += self.ridge[covered]
        return hessian

    def _hessian_near(self, x: np.ndarray) -> np.ndarray:
        if self._last_hessian is None or np.abs(x - self._last_hessian.x).max() > MAX_STALE_SHIFT:
            self._last_hessian = _Known(x.copy(), self._hessian(x, np.arange(len(x))))
        return self._last_hessian.result

    def tables(self) -> np.ndarray:
        """Per feature, 2 x 2 counts of rows: where its conditions hold or not, by whether its outcome does or not."""
        of_weights, supports = self._sums(0)
        with_both = of_weights[self.n_classes :]
        outcomes = (self.terms.classes @ self._class_counts)[self._terms]
        with_neither = self._class_counts.sum() - supports - outcomes + with_both
        return np.column_stack([with_both, supports - with_both, outcomes - with_both, with_neither]).reshape(-1, 2, 2)

    def lone_gains(self) -> np.ndarray:
        """The log-likelihood that each feature would gain as the only one."""
        tables = self.tables()
        n_rows = self._class_counts.sum()
        independent = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True) / n_rows
        gains = special.rel_entr(tables, independent).sum(axis=(1, 2))
        if not self.groups.has_scalars:
            return gains
        # A feature with a scalar has no table. The score test stands in.
        sums, squares = (self._sums(power)[1] for power in (1, 2))
        rates = tables[:, :, 0].sum(axis=1) / n_rows
        variances = rates * (1 - rates) * (squares - sums**2 / n_rows)
        scores = np.square(self.observed[self.n_classes :] - rates * sums) / (2 * np.maximum(variances, 1e-30))
        return np.where(sums == squares, gains, scores)

    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tables = self.tables()
        rows = tables.sum(axis=2)
        rates = tables[:, :, 0] / np.maximum(rows, 1)
        return rows[:, 0].astype(int), rates[:, 0], rates[:, 1]

    def strengths(self, x: np.ndarray) -> np.ndarray:
        """The lesser of each feature's lone gain and the rise in loss if its weight were zero."""
        features = np.arange(len(self.keys))
        rise = self.profile(x, features)(-x[self.n_classes :])
        return np.maximum(np.minimum(rise, self.lone_gains()), 0)

    def profile(self, x: np.ndarray, features: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From a shift for each of these features' weights, the rise in loss if it alone moved so. It has no ridge."""
        of_table = partial(_Active.of, x, self._columns[features], self._terms[features])
        active = self.groups.hold(of_table, self._softmaxes)
        observed = self.observed[self.n_classes + features]
        return lambda shifts: self.groups.total(partial(_normaliser_rises, shifts), active) - shifts * observed


class _Active(NamedTuple):
    """The groups in which some features hold, with the probability there of each one's outcome."""

    design: Design
    probabilities: np.ndarray

    @staticmethod
    def of(x: np.ndarray, columns: np.ndarray, terms: np.ndarray, table: GroupTable, softmax: AnySoftmax) -> "_Active":
        design = table.design.take(columns)
        p = softmax.probabilities_at(x, design.groups, terms[design.column_of_entries()])
        return _Active(design, np.clip(p, 1e-300, 1 - 1e-16))


def _normaliser_rises(shifts: np.ndarray, table: GroupTable, active: _Active) -> np.ndarray:
    design, p = active
    features = design.column_of_entries()
    if design.values is None:
        rises = np.log1p(p * np.expm1(shifts.clip(max=MAX_EXPONENT))[features])
    else:
        rises = np.logaddexp(np.log1p(-p), np.log(p) + shifts[features] * design.values)
    return sums_by(features, table.size[design.groups] * rises, len(shifts))


def _entry_sums(entries: Entries, n_classes: int, power: int, table: GroupTable) -> np.ndarray:
    """Per entry, over the steps of its class; and then per column, over all steps."""
    design = table.design.power(power)
    if n_classes <= MAX_CLASSES_ONE_BY_ONE:
        by_class = np.array([design.sums(table.steps_of(is_wanted)) for is_wanted in np.eye(n_classes)])
        return np.concatenate([by_class[entries.label, entries.column], by_class.sum(axis=0)])
    cells = table.cells
    counts = sparse.csr_array((cells.steps, (cells.label, cells.group)), (n_classes, design.n_groups))
    by_entry = (counts @ design.matrix()).tocsr()[entries.label, entries.column]
    return np.concatenate([by_entry, design.sums(table.size)])
