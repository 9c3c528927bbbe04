"""The fit of a forecast: its rules are selected on a sample, and then reviewed on the whole log."""

from typing import Any, NamedTuple

import numpy as np

from pulse._expansion import AllLags
from pulse._forward.selection import Selection, select
from pulse._model.evidence import with_evidence
from pulse._model.preparing import Task
from pulse._rules.rule_set import RuleSet
from pulse._search.moves import each_with_the_rest, local_moves
from pulse._search.problem import Fit, Problem
from pulse._search.review import objective_of, pruned, refit_of
from pulse._search.scrutiny import TOLERANCE, Scrutiny
from pulse._search.search import Search
from pulse._search.significance import RIDGE, Significance

MIN_HELD_OUT_NATS = 5  # on independent rows, for rules that the review has doubted


class FittedForecast(NamedTuple):
    search: Search
    blind: Search | None  # without the held-out fifth
    rule_set: RuleSet[Any]


def selects_forward(task: Task) -> bool:
    """Any other settings ask for the general search."""
    settings = task.settings
    is_usual_search = isinstance(task.expansion, AllLags) and settings.lookahead == 1 and isinstance(settings.l1, str)
    return settings.is_forecast and settings.is_rich and is_usual_search


def fit_forecast(problem: Problem) -> FittedForecast:
    """The review tells which rules are significant. The others stay, as weak ones, if held-out rows bear them out."""
    selection = select(problem)
    search = _search_at(problem, selection.fit)
    blind = _search_at(problem.held_out(inside=False), selection.blind) if selection.blind else None
    scrutiny = Scrutiny(problem)
    if selection.has_weak_rules:
        significant = pruned(refit_of(search, selection.strong), scrutiny)
    else:
        search = _simplified(refit_of(search, selection.strong))
        significant = pruned(search, scrutiny)
        has_doubted_rules = significant is not search
        if has_doubted_rules and not (blind and _is_borne_out(search, significant, selection)):
            search = significant
            blind = blind and pruned(refit_of(blind, blind.fit.keys), Scrutiny(blind.problem))
    weak = set(search.fit.keys) - set(significant.fit.keys)
    return FittedForecast(search, blind, with_evidence(search, blind, scrutiny.spreads, weak))


def _is_borne_out(search: Search, reviewed: Search, selection: Selection) -> bool:
    """Whether its rules predict the held-out fifth far better than those that the review has left.

    The review doubts whatever follows the order of the episodes, as all does if they are sorted by their outcomes.
    """
    training = search.problem.held_out(inside=False)
    held_out = search.problem.held_out(inside=True)

    def nats(fit: Fit) -> float:
        x, _ = training.loss(fit.keys, RIDGE).solve(fit.x, np.zeros(len(fit.x)), TOLERANCE)
        loss = held_out.loss(fit.keys).value(x)
        return held_out.n_rows / 2 * np.log(loss + 1e-12) if held_out.is_numeric else loss

    return bool(nats(reviewed.fit) - nats(search.fit) > MIN_HELD_OUT_NATS * selection.rows_per_witness)


def _simplified(search: Search) -> Search:
    """Chosen one at a time, a rule may have a condition that a later rule has made needless, or may be in two parts."""
    candidates = search.strategy.candidates
    for key in search.fit.keys:
        ids, term = key
        for _, rest in each_with_the_rest(ids):
            if rest and key in search.fit.keys:
                others = [other for other in search.fit.keys if other != key]
                shorter = refit_of(search, others + candidates.distinct([(rest, term)], others))
                search = min(search, shorter, key=objective_of)
    keys = search.fit.keys
    moves = candidates.distinct(list(local_moves(candidates, keys, explored=())), keys)
    return min(search, refit_of(search, keys + moves), key=objective_of) if moves else search


def _search_at(problem: Problem, fit: Fit) -> Search:
    search = Search(Significance(problem))
    search.fit = fit
    return search
