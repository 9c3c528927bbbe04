"""The paper's objective: a loss plus an L1 penalty, solved on a working set."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._search.admission import round_quota
from pulse._search.batches import NOTHING, Offers, extended
from pulse._search.best_terms import steepest
from pulse._search.candidates import Candidates
from pulse._search.frontier import Frontier
from pulse._search.moves import lasso_moves
from pulse._search.penalties import PenaltyFactors, equal_penalties
from pulse._search.problem import Fit, Key, LastLoss, Problem

EXACT_TOLERANCE = 1e-6  # of the last fits, in standard errors
ROUGH_TOLERANCE = 0.05  # while new features still earn weights, since the next round moves the optimum anyway
ROUGH_MARGIN = 1.05  # times the penalty: a rough gradient is a little off, and would let noise trim the true rules
MAX_EXTENDED = 48  # on intervals, of the strongest features. With all of them, a path takes several times as long
MAX_VIOLATOR_SHARE = 0.02  # of the features: so few violators are not worth a round, unless the end must be exact


class Lasso:
    """A *violator* is a candidate whose gradient passes its penalty. Others would stay at zero, and are never built.

    Parameters
    ----------
    penalty
        In nats per unit of weight, against the loss summed over the rows. It may be changed between runs.
    factors
        The multiple of the penalty that each feature pays.
    exact
        Whether to end at the optimum over all of N+(F), or once held-out loss could not tell the difference.
    max_tries
        How often one feature may be tried, for a loss whose targets move with the fit, and so may swing for ever.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: float,
        *,
        ridge: float = 0,
        factors: PenaltyFactors = equal_penalties,
        exact: bool = True,
        max_tries: float = math.inf,
    ) -> None:
        self.problem = problem
        self.penalty = penalty
        self.candidates = Candidates(problem)
        self.loss = LastLoss(problem, ridge)
        self._factors = factors
        self._ends_exactly = exact
        self._max_tries = max_tries
        self._tries: Counter[Key] = Counter()
        self.last_tried: set[Key] = set()  # the features that were new in the last fit
        self._extended: dict[float, set[Ids]] = {}  # the parents that were extended at each penalty
        self._is_rough = True  # until a round adds no feature
        self._last = Fit([], np.empty(0))
        self._last_value = math.nan
        self._solved_at = math.nan  # the penalty at which the last fit needs no more work

    @property
    def l1(self) -> float:
        """The penalty as a user gives it: per row, and in the target's units."""
        return self.penalty * self.problem.unit / self.problem.n_rows

    def threshold(self, exact: bool) -> float:
        """The gradient above which a candidate is a violator."""
        return self.penalty * (1 if exact else ROUGH_MARGIN) + 2 * EXACT_TOLERANCE * math.sqrt(self.problem.n_rows)

    def steepest_slope(self, fit: Fit) -> float:
        """A penalty above which no single condition would enter."""
        residuals = self.loss(fit.keys).gradients(fit.x, exact=False)
        tables = self.candidates.sums({(): self.problem.basis}, residuals, min_support=0)
        return max(float(np.abs(steepest(table)[1]).max(initial=0)) for _, table in tables)

    def propose(self, fit: Fit, frontier: Frontier) -> list[Key]:
        admitted = self._admit(fit, frontier, exact=not self._is_rough)
        if self._ends_exactly and self._is_rough and set(admitted) <= self.last_tried:
            admitted = self._admit(fit, frontier, exact=True)  # only exact gradients can tell that the search may end
        return [key for key in admitted if self._tries[key] < self._max_tries]

    def optimize(self, start: Fit) -> tuple[Fit, float]:
        earlier = set(self._last.keys)
        self.last_tried = set(start.keys) - earlier
        self._tries.update(self.last_tried)
        if start.keys != self._last.keys or self.penalty != self._solved_at:
            self._last, self._last_value = self._solve(start, earlier)
            self._solved_at = math.nan if self._is_rough and self._ends_exactly else self.penalty
        return self._last, self._last_value * self.problem.unit**2

    def _solve(self, start: Fit, earlier: set[Key]) -> tuple[Fit, float]:
        loss = self.loss(start.keys)
        n_features = len(start.keys)
        factors = self._factors([ids for ids, _ in start.keys], np.arange(n_features), np.full(n_features, -1))
        penalties = np.r_[np.zeros(len(start.intercepts)), self.penalty * factors]
        x = start.x
        if self._is_rough:
            x, value = loss.solve(x, penalties, ROUGH_TOLERANCE)
            has_grown = not earlier.issuperset(Fit(start.keys, x).without_zeros().keys)
            self._is_rough = has_grown or not self._ends_exactly
        if not self._is_rough:
            x, value = loss.solve(x, penalties, EXACT_TOLERANCE)
        return Fit(start.keys, x).without_zeros(), value

    def _admit(self, fit: Fit, frontier: Frontier, exact: bool) -> list[Key]:
        """The steepest violators that differ from each other and from the fit's features."""
        parents, violators = self._violators(fit, self._offers(fit, frontier), frontier.is_pairs, exact)
        quota = round_quota(len(fit.keys))
        n_steepest = 2 * quota
        while True:
            keys = [(extended(parents[parent], added), term) for parent, added, term in violators[:n_steepest].tolist()]
            admitted = self.candidates.distinct([key for key in keys if key[0]], fit.keys)
            if len(admitted) >= quota or n_steepest >= len(violators):
                break
            n_steepest *= 4
        is_near_enough = not self._ends_exactly and len(admitted) <= MAX_VIOLATOR_SHARE * len(fit.keys)
        return [] if is_near_enough else admitted[:quota]

    def _offers(self, fit: Fit, frontier: Frontier) -> Offers:
        """N+, and the features' local moves.

        On intervals a parent is slow to score. So unless the end must be exact, each penalty extends only a few
        features, once each.
        """
        keys = fit.keys
        offers = dict(frontier.offers)
        if self.problem.vocabulary.atoms.on_intervals and not self._ends_exactly:
            extended_now = self._extended.setdefault(self.penalty, set())
            sizes = np.abs(fit.weights) * np.sqrt(self.candidates.supports([ids for ids, _ in keys]))
            by_size = dict.fromkeys(keys[feature][0] for feature in np.argsort(-sizes, kind="stable"))
            parents = {(), *islice(by_size, MAX_EXTENDED)} - extended_now
            extended_now |= parents - {()}
            keys = [key for key in keys if key[0] in parents]
            offers = {ids: offered if ids in parents else NOTHING for ids, offered in offers.items()}
        moves = () if frontier.is_pairs else lasso_moves(self.problem.vocabulary, keys)
        return {ids: NOTHING for ids, _ in moves} | offers

    def _violators(self, fit: Fit, offers: Offers, is_pairs: bool, exact: bool) -> tuple[Sequence[Ids], np.ndarray]:
        """The parents, and a row of (parent's number, added condition, term) per violator, steepest first."""
        threshold = self.threshold(exact)
        residuals = self.loss(fit.keys).gradients(fit.x, exact=exact)
        parents: list[Ids] = []
        violators = [np.empty((0, 3), int)]
        steepness = [np.empty(0)]
        min_support = self.penalty / residuals.bound  # the residuals of fewer rows cannot add up to the penalty
        for batch, table in self.candidates.sums(offers, residuals, min_support, is_pairs=is_pairs):
            terms, slopes = steepest(table)
            children = np.flatnonzero((np.abs(slopes) > threshold) & (batch.added >= 0))
            # A parent's own terms are all tried, since its steepest is often one that is fitted already.
            of_parents = table[batch.parent_rows]
            alone, terms_alone = np.nonzero(np.abs(of_parents) > threshold)
            rows = np.r_[children, batch.parent_rows[alone]]
            terms = np.r_[terms[children], terms_alone]
            numbers = batch.parent_numbers(rows)
            slopes = np.abs(np.r_[slopes[children], of_parents[alone, terms_alone]])
            slopes /= self._factors(batch.parents, numbers, batch.added[rows])
            violators.append(np.column_stack([len(parents) + numbers, batch.added[rows], terms])[slopes > threshold])
            steepness.append(slopes[slopes > threshold])
            parents += batch.parents
        return parents, np.concatenate(violators)[np.argsort(-np.concatenate(steepness), kind="stable")]
