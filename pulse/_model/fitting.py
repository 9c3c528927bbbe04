"""A whole fit, for each setting of `l1`: its searches, their review and its warnings."""

from dataclasses import dataclass, replace
from typing import Any

from pulse._discovery import Round
from pulse._expansion import Expansion
from pulse._forward.selection import suits
from pulse._model.cautions import warn_if_no_better, warn_of_giveaways
from pulse._model.checkpoint import Checkpoint
from pulse._model.evidence import with_evidence
from pulse._model.forecasting import fit_forecast, selects_forward
from pulse._model.preparing import Task, rule_set_from
from pulse._model.run import Run
from pulse._rules.rule_set import RuleSet
from pulse._search.certificate import Certificate
from pulse._search.problem import Problem
from pulse._search.review import reviewed
from pulse._search.scrutiny import Scrutiny
from pulse._search.search import Search
from pulse._search.validation import cross_validated


@dataclass(frozen=True)
class Fitted:
    rule_set: RuleSet[Any]
    rounds: list[Round]
    l1: float | str
    certificate: Certificate | None


def fit_rules(task: Task, checkpoint: Checkpoint | None = None) -> Fitted:
    if selects_forward(task) and suits(problem := task.problem()):
        return _fitted_forecast(problem)
    l1: float | str = task.settings.l1
    blind = None  # the search that has not seen the held-out fifth
    if l1 == "cv":
        search, rounds = cross_validated(_with_refined_bins(task).problem(), task.expansion, task.workers.say)
        l1 = search.strategy.l1
    else:
        run = Run(task, checkpoint)
        if l1 == "significant":
            blind, search = run.blind_and_full_search()
        else:
            search = run.search()
        rounds = run.rounds
    search.warn_if_full()
    if l1 == "significant":
        scrutiny = Scrutiny(search.problem)
        search, blind = _both_reviewed(search, blind, task.expansion, scrutiny)
        rule_set = with_evidence(search, blind, scrutiny.spreads)
    else:
        rule_set = rule_set_from(search)
    _warn(rule_set, search, blind)
    return Fitted(rule_set, rounds, l1, search.certificate)


def _fitted_forecast(problem: Problem) -> Fitted:
    """Its one round is all of its steps."""
    search, blind, rule_set = fit_forecast(problem)
    _warn(rule_set, search, blind)
    n_rules = len(rule_set.rules)
    mean_loss = float(search.loss().value(search.fit.x) / problem.n_rows)
    return Fitted(rule_set, [Round(n_rules, n_rules, mean_loss)], problem.settings.l1, None)


def _warn(rule_set: RuleSet[Any], search: Search, blind: Search | None) -> None:
    if rule_set.rules:
        warn_of_giveaways(search)
    if rule_set.rules and blind and blind.fit.keys:  # else each rule says that the held-out rows have not tested it
        warn_if_no_better(rule_set.held_out, search.problem.is_numeric)


def _with_refined_bins(task: Task) -> Task:
    """Around the cuts of the significant rules."""
    has_numbers = any(column.kind == "numeric" for column in task.source.columns.values())
    if not (task.settings.with_thresholds and has_numbers):
        return task
    pilot = Run(replace(task, settings=replace(task.settings, l1="significant"))).search()
    return replace(task, alphabets=pilot.problem.vocabulary.atoms.alphabets)


def _both_reviewed(
    full: Search, blind: Search | None, expansion: Expansion, scrutiny: Scrutiny
) -> tuple[Search, Search | None]:
    """The blind search is spared its review if its rules are just those that stood in the other's."""
    review = reviewed(full, expansion, scrutiny)
    if blind is None or (review is full and set(blind.fit.keys) == set(full.fit.keys)):
        return review, blind
    return review, reviewed(blind, expansion)
