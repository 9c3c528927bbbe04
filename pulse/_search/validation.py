"""Chooses the penalty by held-out likelihood."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pulse._data.history import History
from pulse._data.timeline import N_FOLDS
from pulse._discovery import Round, discover
from pulse._expansion import Expansion
from pulse._search.lasso import ShapedLasso
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.significance import Significance

ENOUGH_HELD_OUT = 6_000  # rows; further folds are not fitted
DECAY = 0.65  # from one penalty to the next
SMALLEST_PENALTY = 0.02  # in nats; below it the ridge decides
HOPELESS = 6  # a path that trails the significant rules with this many times their features only adds noise
CLEARLY_WORSE = 3.0  # nats above the best held-out loss, at which the path ends


def cross_validated(
    history: History, problem: Problem, expansion: Expansion, say: Callable[[str], None]
) -> tuple[Search, list[Round]]:
    """The finished search on all rows and its rounds: under the penalty that predicted best, or by significance."""
    if problem.n_rows < 2 * N_FOLDS:
        raise ValueError(f"l1='cv' needs at least {2 * N_FOLDS} rows with a target, not {problem.n_rows}.")
    significance = Significance(problem)
    rounds = discover(history, expansion, significance).rounds
    if not len(problem.terms):
        return significance, rounds
    used = range(min(N_FOLDS, math.ceil(ENOUGH_HELD_OUT * N_FOLDS / problem.n_rows)))
    training, held_out = ([problem.within(fold, inside) for fold in used] for inside in (False, True))

    def held_out_loss(searches: Sequence[Search], setting: str) -> float:
        loss = 0.0
        for search, rows in zip(searches, held_out, strict=True):
            discover(history, expansion, search, start=search.weights())
            loss += rows.loss(search.keys).value(search.x)
        mean = loss / sum(rows.n_rows for rows in held_out)
        say(f"l1 = {setting}: {len(searches[0].keys):,} features, held-out loss {mean:.4f}")
        return loss

    pilots = [Significance(rows) for rows in training]
    significant_loss = held_out_loss(pilots, "significant")
    ranks = _lag_ranks(significance)
    final, *lassos = (ShapedLasso(pilot.problem, ranks, pilot.weights()) for pilot in [significance, *pilots])
    penalty, losses = max(final.steepest_slope(), SMALLEST_PENALTY), dict[float, float]()
    while penalty >= SMALLEST_PENALTY and not any(lasso.is_full for lasso in lassos):
        for lasso in lassos:
            lasso.penalty = penalty
        losses[penalty] = held_out_loss(lassos, f"{penalty / problem.n_rows:.2g}")
        outclassed = losses[penalty] > significant_loss and len(lassos[0].keys) > HOPELESS * (len(pilots[0].keys) + 5)
        if outclassed or losses[penalty] > min(losses.values()) + CLEARLY_WORSE:
            break
        penalty *= DECAY
    best = min(losses, key=losses.__getitem__)
    if significant_loss <= losses[best]:
        return significance, rounds
    # Walking down the path admits far fewer passing features than a start at its end.
    for penalty in sorted([penalty for penalty in sorted(losses) if penalty >= best][::2], reverse=True):
        final.penalty = penalty
        rounds = discover(history, expansion, final, start=final.weights()).rounds
    return final, rounds


def _lag_ranks(significance: Significance) -> np.ndarray:
    """1 for lag 0 and for the lag that the significant rules use most, and so on; of unused lags, the nearer first."""
    vocabulary = significance.problem.basis._vocabulary
    use = np.zeros(vocabulary.horizon + 1)
    strengths = significance.loss(significance.keys).strengths(significance.x)
    for (slots, _), strength in zip(significance.keys, strengths, strict=True):
        np.add.at(use, [vocabulary.extent(slot).lag for slot in slots], strength / len(slots))
    return np.r_[1, 1 + np.argsort(np.argsort(-use[1:], kind="stable"))]
