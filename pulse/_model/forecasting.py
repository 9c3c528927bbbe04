"""The fit of a forecast: its rules are selected on a sample, and then reviewed on the whole log."""

from dataclasses import replace
from typing import Any, NamedTuple

from pulse._expansion import AllLags
from pulse._forward.selection import select
from pulse._model.evidence import with_evidence
from pulse._model.preparing import Task
from pulse._rules.rule_set import RuleSet
from pulse._search.moves import each_with_the_rest, local_moves
from pulse._search.problem import Fit, Key, Problem
from pulse._search.review import pruned, refitted
from pulse._search.scrutiny import Scrutiny
from pulse._search.search import Search
from pulse._search.significance import Significance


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
    """Beside weak rules, the review only tells which rules are significant. Without them, only those stay."""
    selection = select(problem)
    selected = _search_at(problem, selection.fit)
    weights = dict(zip(selection.fit.keys, selection.fit.weights.tolist(), strict=True))
    scrutiny = Scrutiny(problem)
    strong = {key: weights[key] for key in selection.strong}
    if not selection.has_weak_rules:
        strong |= dict.fromkeys(_plainer_forms(selected, list(strong)), 0.0)
    significant = pruned(refitted(selected, strong), scrutiny)
    search = selected if selection.has_weak_rules else significant
    weak = set(search.fit.keys) - set(significant.fit.keys)
    blind = None
    if selection.blind:
        blind = _search_at(replace(problem, labels=problem.labels.held_out(inside=False)), selection.blind)
    return FittedForecast(search, blind, with_evidence(search, blind, scrutiny.spreads, weak))


def _plainer_forms(search: Search, keys: list[Key]) -> list[Key]:
    """For an exact fit to choose among. Chosen one at a time, "A" may have become "A and B" and "A and not B"."""
    candidates = search.strategy.candidates
    shorter = [(rest, term) for ids, term in keys for _, rest in each_with_the_rest(ids) if rest]
    return candidates.distinct(list(dict.fromkeys([*shorter, *local_moves(candidates, keys, explored=())])), keys)


def _search_at(problem: Problem, fit: Fit) -> Search:
    search = Search(Significance(problem))
    search.fit = fit
    return search
