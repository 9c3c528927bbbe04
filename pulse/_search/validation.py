"""Chooses the penalty by held-out likelihood."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._discovery import Round, Weights
from pulse._expansion import Expansion
from pulse._search.lasso import Lasso
from pulse._search.penalties import by_cost, by_lag_ranks, product
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.significance import RIDGE, Significance

MIN_HELD_OUT_ROWS = 2_000  # enough to rank the penalties, so further folds are not fitted
PENALTY_DECAY = 0.65  # from one penalty to the next
MIN_PENALTY = 0.02  # in nats; below it the ridge decides
MAX_TRAILING_SIZE = 6  # a path that trails the significant rules with this many times their features only adds noise
SPARE_FEATURES = 5  # added to their number, which may be 0
PACE_STEPS = 2  # the last steps of a path, from which its further gain is extrapolated
MAX_EXCESS_LOSS = 3.0  # nats above the best held-out loss, from which a path does not come back


class _Point(NamedTuple):
    """One point on the path of falling penalties."""

    loss: float
    penalty: float
    weights: Weights  # on the first fold


def cross_validated(problem: Problem, expansion: Expansion, say: Callable[[str], None]) -> tuple[Search, list[Round]]:
    """The finished search on all rows and its rounds: under the penalty that predicted best, or by significance."""
    if problem.n_rows < 2 * N_FOLDS:
        raise ValueError(f"l1='cv' needs at least {2 * N_FOLDS} rows with a target, not {problem.n_rows}.")
    if len(problem.terms):
        folds = _Folds(problem, expansion, say)
        best = min(folds.path(), key=attrgetter("loss"))
        if best.loss < folds.significant_loss:
            final = Search(folds.lasso(problem, best.penalty))
            return final, final.run(expansion, best.weights)
    significant = Search(Significance(problem))
    return significant, significant.run(expansion)


class _Folds:
    """Finds the significant rules on each fold, and then tries the lasso against them."""

    def __init__(self, problem: Problem, expansion: Expansion, say: Callable[[str], None]) -> None:
        folds = range(min(N_FOLDS, math.ceil(MIN_HELD_OUT_ROWS * N_FOLDS / problem.n_rows)))
        self._n_rows = problem.n_rows
        self._expansion = expansion
        self._say = say
        self._held_out = [problem.within(fold, inside=True) for fold in folds]
        self.pilots = [Search(Significance(problem.within(fold, inside=False))) for fold in folds]
        for pilot in self.pilots:
            pilot.run(expansion)
        self.significant_loss = self._held_out_loss(self.pilots, "significant")
        self._factors = by_lag_ranks(problem.vocabulary, _lag_ranks(self.pilots))
        if problem.settings.is_rich:
            self._factors = product(self._factors, by_cost(problem))

    def lasso(self, problem: Problem, penalty: float) -> Lasso:
        return Lasso(problem.but(lookahead=1), penalty, ridge=RIDGE, factors=self._factors, exact=False)

    def path(self) -> list[_Point]:
        """Lowers the penalty step by step, from one at which no feature enters, until no better loss is in sight."""
        lassos = [self.lasso(pilot.problem, math.inf) for pilot in self.pilots]
        searches = [Search(lasso) for lasso in lassos]
        penalty = max(lassos[0].steepest_slope(searches[0].fit), MIN_PENALTY)
        path: list[_Point] = []
        while penalty >= MIN_PENALTY and not any(search.is_full for search in searches):
            for lasso, search in zip(lassos, searches, strict=True):
                lasso.penalty = penalty
                search.run(self._expansion)
            loss = self._held_out_loss(searches, f"{penalty / self._n_rows:.2g}")
            path.append(_Point(loss, penalty, searches[0].weights()))
            if self._is_past_its_best(path):
                break
            penalty *= PENALTY_DECAY
        return path

    def _held_out_loss(self, searches: Sequence[Search], setting: str) -> float:
        fits = [search.fit for search in searches]
        loss = sum(rows.loss(fit.keys).value(fit.x) for fit, rows in zip(fits, self._held_out, strict=True))
        mean = loss / sum(rows.n_rows for rows in self._held_out)
        self._say(f"l1 = {setting}: {len(fits[0].keys):,} features, held-out loss {mean:.4f}")
        return loss

    def _is_past_its_best(self, path: list[_Point]) -> bool:
        has_turned = path[-1].loss > min(point.loss for point in path) + MAX_EXCESS_LOSS
        n_significant = len(self.pilots[0].fit.keys) + SPARE_FEATURES
        return has_turned or _least_loss_within(path, n_significant) > self.significant_loss


def _least_loss_within(path: list[_Point], n_significant: int) -> float:
    """The least loss that the path can reach before it has MAX_TRAILING_SIZE times the significant rules' features.

    Once it has more than they do, each penalty mostly gains less than the last and adds more. So the pace of its last
    steps flatters it. The steps that this spares are the slowest. It is -inf where there is no pace to go by.
    """
    last = path[-1]
    size = len(last.weights)
    most = MAX_TRAILING_SIZE * n_significant
    if size > most:
        return last.loss
    if len(path) <= PACE_STEPS or size <= n_significant:
        return -math.inf
    earlier = path[-1 - PACE_STEPS]
    if not 0 < len(earlier.weights) < size:
        return -math.inf
    gain_per_growth = (earlier.loss - last.loss) / math.log(size / len(earlier.weights))
    return last.loss - gain_per_growth * math.log(most / size) if gain_per_growth > 0 else -math.inf


def _lag_ranks(pilots: Sequence[Search]) -> np.ndarray:
    """1 for lag 0 and for the lag that the significant rules use most, and so on; of unused lags, the nearer first."""
    vocabulary = pilots[0].problem.vocabulary
    use = np.zeros(len(vocabulary.atoms.templates))
    for pilot in pilots:
        for (ids, _), strength in zip(pilot.fit.keys, pilot.loss().strengths(pilot.fit.x), strict=True):
            templates = vocabulary.templates(np.array([vocabulary.plain_part(each) for each in ids]))
            np.add.at(use, templates, strength / len(ids))
    return np.r_[1, 1 + np.argsort(np.argsort(-use[1:], kind="stable"))]
