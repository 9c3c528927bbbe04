"""The fit of a forecast: its rules are selected on a sample, and then weighed and reviewed on the whole log."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pulse._expansion import AllLags
from pulse._forward.selection import Selection, select
from pulse._model.evidence import with_evidence
from pulse._model.preparing import Task
from pulse._rules.rule_set import RuleSet
from pulse._search.problem import Fit, Problem
from pulse._search.review import pruned, refitted
from pulse._search.scrutiny import TOLERANCE, Scrutiny
from pulse._search.search import Search
from pulse._search.significance import Significance


class Forecasting(NamedTuple):
    search: Search
    blind: Search | None  # without the held-out fifth
    rule_set: RuleSet[Any]


def selects_forward(task: Task) -> bool:
    """Any other settings ask for the general search by name."""
    settings = task.settings
    is_default_search = isinstance(task.expansion, AllLags) and settings.lookahead == 1 and isinstance(settings.l1, str)
    return settings.is_forecast and settings.is_rich and is_default_search


def fit_forecast(problem: Problem) -> Forecasting:
    selection = select(problem, problem.labels.encoded.workers.say)
    weights = dict(zip(selection.fit.keys, selection.fit.weights.tolist(), strict=True))
    scrutiny = Scrutiny(problem)
    search = pruned(refitted(_at(problem), {key: weights[key] for key in selection.strong}), scrutiny)
    significant = set(search.fit.keys)
    if selection.wants_weak_rules:
        search = _with_weak_rules(problem, selection, significant)
    blind = None
    if selection.blind:
        blind = _at(replace(problem, labels=problem.labels.held_out(inside=False)), selection.blind)
    weak = set(search.fit.keys) - significant
    return Forecasting(search, blind, with_evidence(search, blind, scrutiny.spreads, weak))


def _with_weak_rules(problem: Problem, selection: Selection, significant) -> Search:
    """An L1 penalty that pulls as hard as a rule's ridge did gives the same weight, or drops the rule."""
    fit = selection.fit
    search = _at(problem, fit)
    penalties = np.r_[np.zeros(len(fit.intercepts)), selection.ridges * np.abs(fit.weights)]
    if MODE == 1:
        penalties[len(fit.intercepts):][[k in significant for k in fit.keys]] = 0
    if MODE < 2:
        search.fit = Fit(fit.keys, search.loss().solve(fit.x, penalties, TOLERANCE)[0]).without_zeros()
    return search

MODE = 0

def _at(problem: Problem, fit: Fit | None = None) -> Search:
    search = Search(Significance(problem))
    search.fit = fit or search.fit
    return search
