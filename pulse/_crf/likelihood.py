"""The CRF's negative log-likelihood for a fixed set of features, in nats summed over the rows."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse, special

from pulse._limits import check_predictions
from pulse._search.groups import Groups
from pulse._search.problem import Key
from pulse._shards.labels import Labels
from pulse._targets.terms import Terms
from swar._kernels.crf import Normaliser, hessian
from swar._kernels.owlqn import minimize

BLOCKS_PER_TASK = 8
INTERCEPT_RIDGE = 0.01  # as a share of the ridge: enough to keep a class that a fold lacks finite


class Likelihood:
    """A function of x, which holds an intercept per class and then a weight per feature. It adds ridge / 2 * w²."""

    def __init__(self, labels: Labels, terms: Terms, keys: Sequence[Key], ridge: float = 0) -> None:
        self.keys = list(keys)
        self.terms = terms
        self.n_classes = terms.n_classes
        self._workers = labels.encoded.workers
        self.groups = groups = Groups(labels, list(dict.fromkeys(ids for ids, _ in keys)))
        check_predictions(len(groups.size), max(self.n_classes, len(terms)))
        self.ridge = ridge * np.r_[np.full(self.n_classes, INTERCEPT_RIDGE), np.ones(len(keys))]
        self._columns = np.array([groups.columns[ids] for ids, _ in keys], int)
        self._terms = np.array([term for _, term in keys], int)
        # An entry is one weight's part in one class.
        members = terms.classes[self._terms].tocoo()
        intercepts = np.arange(self.n_classes)
        self._entry_weight = np.r_[intercepts, self.n_classes + members.row].astype(np.int32)
        self._entry_class = np.r_[intercepts, members.col].astype(np.int32)
        self._entry_column = np.r_[0 * intercepts, self._columns[members.row]].astype(np.int32)
        self._kernel = Normaliser(
            groups.design.indptr.astype(np.int64), groups.design.indices.astype(np.int32, copy=False), groups.size,
            self._entry_column, self._entry_class, self._entry_weight, self.n_classes,
            groups.design.data if groups.has_scalars else None,
        )  # fmt: skip

    @cached_property
    def observed(self) -> np.ndarray:
        """The number of rows on which each intercept's or feature's conditions and outcome hold."""
        return self._sums(self.groups.design)

    def _sums(self, design: sparse.csc_array) -> np.ndarray:
        few_classes = self.n_classes <= 4  # then a dense product is far faster
        counts = design.T @ self.groups.counts.toarray() if few_classes else (design.T @ self.groups.counts).tocsr()
        return np.bincount(self._entry_weight, counts[self._entry_column, self._entry_class])

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        expected = self._over_blocks(self._kernel.evaluate, x)
        pull = self.ridge * x
        return expected[-1] + (x * (0.5 * pull - self.observed)).sum(), expected[:-1] - self.observed + pull

    def _over_blocks(self, method: Callable[[np.ndarray, int, int], np.ndarray], x: np.ndarray) -> np.ndarray:
        n_blocks = self._kernel.n_blocks
        if n_blocks <= BLOCKS_PER_TASK:
            return method(x, 0, n_blocks)
        firsts = range(0, n_blocks, BLOCKS_PER_TASK)
        return sum(
            self._workers.threads(lambda b: method(x, b, min(b + BLOCKS_PER_TASK, n_blocks)), firsts), np.zeros(1)
        )

    def solve(
        self, x: np.ndarray, penalty: np.ndarray, tolerance: float, max_steps: int = 20_000
    ) -> tuple[np.ndarray, float]:
        """Minimise with an L1 penalty on each weight, until no gradient is off by `tolerance` standard errors."""
        # A new feature may have far to go from where its curvature is tiny, so its gradient counts as curvature too.
        curvature = self._over_blocks(self._kernel.curvature, x) + self.ridge + 0.05
        curvature += np.maximum(np.abs(self(x)[1]) - penalty, 0) / 2
        return minimize(self, x, penalty, curvature, tolerance, max_steps)[:2]

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """groups x classes."""
        return self._kernel.probabilities(x)

    def term_probabilities(self, x: np.ndarray) -> np.ndarray:
        """groups x terms."""
        return np.ascontiguousarray((self.terms.classes @ self.probabilities(x).T).T)

    def tables(self) -> np.ndarray:
        """Per feature, 2 x 2 counts of rows: where its conditions hold or not, by whether its outcome does or not."""
        holds = self.groups.holds
        with_both = self._sums(holds)[self.n_classes :]
        supports = (holds.T @ self.groups.size)[self._columns]
        outcomes = (self.terms.classes @ self.observed[: self.n_classes])[self._terms]
        with_neither = self.groups.size.sum() - supports - outcomes + with_both
        return np.column_stack([with_both, supports - with_both, outcomes - with_both, with_neither]).reshape(-1, 2, 2)

    def lone_gains(self) -> np.ndarray:
        """The log-likelihood that each feature would gain as the only one."""
        tables = self.tables()
        independent = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True) / self.groups.size.sum()
        gains = special.rel_entr(tables, independent).sum(axis=(1, 2))
        if not self.groups.has_scalars:
            return gains
        # A feature with a scalar has no table. The score test stands in.
        design = self.groups.design[:, self._columns]
        n_rows = self.groups.size.sum()
        sums = design.sum(axis=0)
        squares = design.power(2).sum(axis=0)
        rates = tables[:, :, 0].sum(axis=1) / n_rows
        variances = rates * (1 - rates) * (squares - sums**2 / n_rows)
        scores = np.square(self.observed[self.n_classes :] - rates * sums) / (2 * np.maximum(variances, 1e-30))
        return np.where(sums == squares, gains, scores)

    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tables = self.tables()
        rates = tables[:, :, 0] / np.maximum(rows := tables.sum(axis=2), 1)
        return rows[:, 0].astype(int), rates[:, 0], rates[:, 1]

    def strengths(self, x: np.ndarray) -> np.ndarray:
        """The lesser of each feature's lone gain and the rise in loss if its weight were zero."""
        features = np.arange(len(self.keys))
        rise = self.profile(x, features)(-x[self.n_classes :])
        return np.maximum(np.minimum(rise, self.lone_gains()), 0)

    def profile(self, x: np.ndarray, features: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From a shift for each of these features' weights, the rise in loss if it alone moved so. It has no ridge."""
        active = self.groups.design[:, self._columns[features]].tocoo()
        p = np.clip(self.term_probabilities(x)[active.row, self._terms[features][active.col]], 1e-300, 1 - 1e-16)
        log_p = np.log(p)
        log_q = np.log1p(-p)
        sizes = self.groups.size[active.row]
        observed = self.observed[self.n_classes + features]

        def rises(shifts: np.ndarray) -> np.ndarray:
            of_groups = sizes * np.logaddexp(log_q, log_p + shifts[active.col] * active.data)
            return np.bincount(active.col, of_groups, len(features)) - shifts * observed

        return rises

    def covariance(self, x: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse Hessian and the positions in x that it covers: free features and their classes' intercepts."""
        is_feature = self._entry_weight >= self.n_classes
        chosen = free[self._entry_weight] & is_feature
        chosen[: self.n_classes][self._entry_class[chosen]] = True
        covered, weights = np.unique(self._entry_weight[chosen], return_inverse=True)
        holds = self.groups.design[:, self._entry_column[chosen]].tocsr()
        second_derivatives = hessian(
            holds.indptr.astype(np.int64), holds.indices.astype(np.int32, copy=False), self._entry_class[chosen],
            weights.astype(np.int32), len(covered), self.groups.size, self.probabilities(x),
            holds.data if self.groups.has_scalars else None,
        )  # fmt: skip
        # A hair more on the diagonal keeps rounding from making a flat direction negative.
        second_derivatives[np.diag_indices(len(covered))] += self.ridge[covered] + 1e-10 * second_derivatives.diagonal()
        upper, _ = linalg.lapack.dpotri(linalg.cholesky(second_derivatives, overwrite_a=True), overwrite_c=True)
        return upper + np.triu(upper, 1).T, covered
