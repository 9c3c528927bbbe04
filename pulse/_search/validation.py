"""Chooses the penalty by held-out likelihood."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pulse._data.history import History
from pulse._data.timeline import N_FOLDS
from pulse._discovery import Round, Weights, discover
from pulse._expansion import Expansion
from pulse._search.lasso import ShapedLasso
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.significance import Significance

ENOUGH_HELD_OUT = 2_000  # rows; further folds are not fitted
DECAY = 0.65  # from one penalty to the next
SMALLEST_PENALTY = 0.02  # in nats; below it the ridge decides
HOPELESS = 6  # a path that trails the significant rules with this many times their features only adds noise
CLEARLY_WORSE = 3.0  # nats above the best held-out loss, at which the path ends


class _Step(NamedTuple):
    loss: float
    penalty: float
    weights: Weights  # on the first fold


def cross_validated(
    history: History, problem: Problem, expansion: Expansion, say: Callable[[str], None]
) -> tuple[Search, list[Round]]:
    """The finished search on all rows and its rounds: under the penalty that predicted best, or by significance."""
    if problem.n_rows < 2 * N_FOLDS:
        raise ValueError(f"l1='cv' needs at least {2 * N_FOLDS} rows with a target, not {problem.n_rows}.")
    if not len(problem.terms):
        return _significant(history, problem, expansion)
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
    ranks = _lag_ranks(pilots)
    lassos = [ShapedLasso(pilot.problem, ranks, pilot.weights()) for pilot in pilots]
    penalty, path = max(lassos[0].steepest_slope(), SMALLEST_PENALTY), list[_Step]()
    while penalty >= SMALLEST_PENALTY and not any(lasso.is_full for lasso in lassos):
        for lasso in lassos:
            lasso.penalty = penalty
        path.append(_Step(held_out_loss(lassos, f"{penalty / problem.n_rows:.2g}"), penalty, lassos[0].weights()))
        trails = path[-1].loss > significant_loss
        if _is_past_its_best([step.loss for step in path], trails):
            break
        if trails and len(lassos[0].keys) > HOPELESS * (len(pilots[0].keys) + 5):
            break
        penalty *= DECAY
    best = min(path, key=attrgetter("loss"))
    if significant_loss <= best.loss:
        return _significant(history, problem, expansion)
    final = ShapedLasso(problem, ranks, [feature for pilot in pilots for feature in pilot.weights()])
    final.penalty = best.penalty
    return final, discover(history, expansion, final, start=final.resume(best.weights)).rounds


def _significant(history: History, problem: Problem, expansion: Expansion) -> tuple[Search, list[Round]]:
    search = Significance(problem)
    return search, discover(history, expansion, search).rounds


def _is_past_its_best(losses: list[float], trails: bool) -> bool:
    """The last steps cost the most. So once the path leads, a parabola through three of them may speak for the next."""
    if losses[-1] > min(losses) + CLEARLY_WORSE:
        return True
    return not trails and len(losses) > 2 and 2 * (losses[-2] - losses[-1]) < losses[-3] - losses[-2]


def _lag_ranks(pilots: Sequence[Significance]) -> np.ndarray:
    """1 for lag 0 and for the lag that the significant rules use most, and so on; of unused lags, the nearer first."""
    vocabulary = pilots[0].problem.basis._vocabulary
    use = np.zeros(vocabulary.horizon + 1)
    for pilot in pilots:
        for (slots, _), strength in zip(pilot.keys, pilot.loss(pilot.keys).strengths(pilot.x), strict=True):
            np.add.at(use, [vocabulary.extent(slot).lag for slot in slots], strength / len(slots))
    return np.r_[1, 1 + np.argsort(np.argsort(-use[1:], kind="stable"))]
