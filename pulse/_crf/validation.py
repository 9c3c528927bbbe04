"""Chooses the penalty by held-out likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pulse._crf.lasso import Lasso
from pulse._crf.search import Problem, Search
from pulse._crf.significance import Significance
from pulse._data.alphabet import MISSING
from pulse._data.history import History
from pulse._discovery import Round, discover
from pulse._expansion import Expansion

N_FOLDS = 5
ENOUGH_HELD_OUT = 4_000  # rows; further folds are not fitted
RIDGE = 0.3
DECAY = 0.6  # from one penalty to the next
SMALLEST_PENALTY = 0.1  # in nats; below it the ridge decides
CLEARLY_WORSE = 3.0  # nats above the best held-out loss, at which the path ends


def cross_validated(
    history: History, problem: Problem, expansion: Expansion, say: Callable[[str], None], on_round: Callable[[Round], None]
) -> Search:
    """The finished search on all rows, under the penalty that predicted best, or by significance if that did."""
    if problem.n_rows < 2 * N_FOLDS:
        raise ValueError(f"l1='cv' needs at least {2 * N_FOLDS} rows with a target, not {problem.n_rows}.")
    folds = history._timeline.folds(N_FOLDS, problem.classes >= 0)
    used = range(min(N_FOLDS, math.ceil(ENOUGH_HELD_OUT * N_FOLDS / problem.n_rows)))
    training = [replace(problem, classes=np.where(folds != fold, problem.classes, MISSING)) for fold in used]
    held_out = [replace(problem, classes=np.where(folds == fold, problem.classes, MISSING)) for fold in used]

    def held_out_loss(searches: list[Search], setting: str) -> float:
        loss = 0.0
        for search, rows in zip(searches, held_out, strict=True):
            discover(history, expansion, search, start=search.weights())
            loss += rows.likelihood(search.keys)(search.x)[0]
        say(f"{setting}: {len(searches[0].keys):,} features, held-out loss {loss / sum(r.n_rows for r in held_out):.4f}")
        return loss

    final = Lasso(problem, math.inf, RIDGE, exact=False)
    lassos = [Lasso(rows, math.inf, RIDGE, exact=False) for rows in training]
    penalty, losses = max(final.steepest_slope(), SMALLEST_PENALTY), dict[float, float]()
    while penalty >= SMALLEST_PENALTY and not any(lasso.is_full for lasso in lassos):
        for lasso in lassos:
            lasso.penalty = penalty
        losses[penalty] = held_out_loss(list(lassos), f"l1 = {penalty / problem.n_rows:.2g}")
        if losses[penalty] > min(losses.values()) + CLEARLY_WORSE:
            break
        penalty *= DECAY
    best = min(losses, key=losses.__getitem__)
    if held_out_loss([Significance(rows) for rows in training], "l1 = significant") <= losses[best]:
        significance = Significance(problem)
        discover(history, expansion, significance, on_round=on_round)
        return significance
    # Walking down the path admits far fewer passing features than a start at its end.
    for final.penalty in [penalty for penalty in losses if penalty >= best][::-2][::-1]:
        discover(history, expansion, final, start=final.weights(), on_round=on_round)
    return final
