"""Finds the columns that matter to any row, by forward-backward selection around a committee of networks."""

from collections.abc import Collection

from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.importance import column_gains, is_needed, prune
from swar._selection.fast.proposals import propose
from swar._selection.problem import Problem

_MAX_ROUNDS = 10  # of proposing and pruning, which bounds the time
_MAX_FULL_MODEL_INPUTS = 512  # a network learns little from more inputs than this, if most are noise
_COLUMN_GROWTH_SHARE = 0.25  # of the columns so far, added between refits: all at once would bring noise along


def screen(problem: Problem, run: Run, likely: Collection[int] = (), n_passed_over: int = 0) -> Fit:
    """A committee on the columns that matter.

    The `likely` columns stand in for the first proposals, and are pruned as those would be.

    If the problem has only the best columns of a wider table, they are also the luckiest. The tests then allow for
    those that were passed over, and a committee on all of them, whose errors would flatter it, is not asked.
    """
    significance = run.recipe.significance / (1 + n_passed_over / max(problem.n_columns, 1))
    fit = _fit_to(problem, [], run)
    pruned: set[int] = set()
    for number in range(_MAX_ROUNDS):
        run.report("Looking for columns", 0.0)
        proposed = likely if number == 0 and likely else propose(problem, fit, significance, run.recipe.min_gain)
        if not proposed:
            break
        fit = _fit_to(problem, {*fit.columns, *proposed}, run)
        # A column that the residuals ask for again was wrongly pruned, and now stays.
        kept = prune(fit, protected=pruned, min_gain=run.recipe.min_gain)
        if kept != fit.columns:
            pruned |= set(fit.columns) - set(kept)
            fit = _fit_to(problem, kept, run)
    if not n_passed_over and len(fit.columns) < problem.n_columns and problem.x.shape[1] <= _MAX_FULL_MODEL_INPUTS:
        return _add_from_full_model(problem, fit, run)
    return fit


def _add_from_full_model(problem: Problem, fit: Fit, run: Run) -> Fit:
    """If a committee on all columns does better, add what it relies on until it no longer does.

    This finds what the scans cannot: effects of other shapes, such as a product of four columns.
    """
    full = fit_committee(problem, list(range(problem.n_columns)), run, "Comparing with all columns")
    min_gain = run.recipe.min_gain
    if not is_needed(fit.errors - full.errors, full, min_gain):
        return fit
    gains = column_gains(full)
    strongest_first = gains.mean(1).argsort(descending=True, stable=True).tolist()
    waiting = [j for j in strongest_first if j not in fit.columns and is_needed(gains[j], full, min_gain)]
    while waiting and is_needed(fit.errors - full.errors, full, min_gain):
        count = 1 + int(_COLUMN_GROWTH_SHARE * len(fit.columns))
        fit = _fit_to(problem, fit.columns + waiting[:count], run)
        waiting = waiting[count:]
    return fit


def _fit_to(problem: Problem, columns: Collection[int], run: Run) -> Fit:
    return fit_committee(problem, sorted(columns), run, f"Testing {len(columns)} of the columns")
