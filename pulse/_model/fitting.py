"""A whole fit: its discoveries, with their checkpoints and with the finer bins that thresholds need."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pulse._conditions.predicate import Alphabets, parse
from pulse._data.source import Source
from pulse._discovery import Round
from pulse._limits import MAX_BASIS, MAX_LOOKAHEAD_BASIS
from pulse._model.cautions import warn_if_no_better, warn_of_giveaways
from pulse._model.checkpoint import Checkpoint
from pulse._model.evidence import with_evidence
from pulse._model.preparing import Task, rule_set_from, search_for, weights_from
from pulse._rules.rule_set import RuleSet
from pulse._search.certificate import Certificate
from pulse._search.problem import Problem
from pulse._search.review import reviewed
from pulse._search.search import Search
from pulse._search.validation import cross_validated

MIN_HELD_OUT_ROWS = 4
REFINEMENTS = 2  # of the bins around the cuts that rules use
MAX_REFINED_CUTS = 4  # per channel: each adds bins, and a small l1 keeps many cuts that fit only noise


@dataclass(frozen=True)
class Fitted:
    rule_set: RuleSet[Any]
    rounds: list[Round]
    l1: float | str
    certificate: Certificate | None


def fit_rules(task: Task, checkpoint: Checkpoint | None = None) -> Fitted:
    if task.settings.l1 == "cv":
        return _cross_validated(task)
    run = _Run(task, checkpoint)
    if task.settings.l1 == "significant":
        return _significant(run)
    search = run.finished(run.started())
    search.warn_if_full()
    warn_of_giveaways(search)
    return Fitted(rule_set_from(search), run.rounds, task.settings.l1, search.certificate)


def _cross_validated(task: Task) -> Fitted:
    has_numbers = any(column.kind == "numeric" for column in task.source.columns.values())
    if task.settings.with_thresholds and has_numbers:  # the bins are refined around the significant rules' cuts
        run = _Run(replace(task, settings=replace(task.settings, l1="significant")))
        task = replace(task, alphabets=run.finished(run.started()).problem.vocabulary.atoms.alphabets)
    search, rounds = cross_validated(task.problem(), task.expansion, task.workers.say)
    search.warn_if_full()
    warn_of_giveaways(search)
    if (l1 := search.strategy.l1) == "significant":
        return Fitted(with_evidence(reviewed(search, task.expansion), None), rounds, l1, None)
    return Fitted(rule_set_from(search), rounds, l1, None)


def _significant(run: "_Run") -> Fitted:
    """The search begins without a fifth of the rows, which then test what it found, and it goes on with them."""
    expansion = run.task.expansion
    blind = run.started(holds_out=True)
    if blind.problem is run.whole:
        search = run.finished(blind)
    elif run.task.settings.kinds or not (search := run.settled_at_once(blind)):
        blind = run.finished(blind)
        search = run.on_all_rows(blind)
    search.warn_if_full()
    review = reviewed(search, expansion)
    stands_as_found = review is search and search.weights().keys() == blind.weights().keys()
    rule_set = with_evidence(
        review, None if blind is search else blind if stands_as_found else reviewed(blind, expansion)
    )
    if rule_set.rules:
        warn_of_giveaways(review)
        warn_if_no_better(rule_set.held_out, is_numeric=review.problem.terms.n_classes == 1)
    return Fitted(rule_set, run.rounds, "significant", None)


class _Run:
    """The searches of one fit, with their rounds. `whole` is the latest problem, on all its rows."""

    def __init__(self, task: Task, checkpoint: Checkpoint | None = None) -> None:
        self._checkpoint = checkpoint
        self._earlier = checkpoint.earlier if checkpoint else None
        if self._earlier:
            task.workers.say(f"resuming from {len(self._earlier.rules):,} rules")
            task = replace(task, alphabets=self._earlier.alphabets)
        self.task = task
        self.whole = task.problem()
        self.rounds: list[Round] = []
        self._holds_out = False

    def started(self, holds_out: bool = False) -> Search:
        self._holds_out = holds_out
        return self._search(self._earlier)

    def finished(self, search: Search) -> Search:
        """It runs again with finer bins around the cuts that it chose."""
        self._run(search, saves=True)
        for _ in range(REFINEMENTS if self.task.settings.with_thresholds else 0):
            earlier = rule_set_from(search)
            alphabets = _refined(earlier, self.task.source)
            if alphabets == earlier.alphabets or not _within_limits(alphabets, search.problem):
                break
            self.whole = replace(self.task, alphabets=alphabets).problem()
            search = self._search(earlier)
            self._run(search, saves=True)
        return search

    def settled_at_once(self, blind: Search) -> Search | None:
        """The finished search on all rows, if it has nothing to add to the first round of the `blind` one.

        That one is then finished too, and is spared the round that would show it.
        """
        self._run(blind, saves=True, max_rounds=1)
        search = search_for(self.whole)
        search.start_from(blind.weights())
        (probe,) = search.run(self.task.expansion, max_rounds=1)
        if search.fit.keys != blind.fit.keys:
            return None
        self._note(probe)
        self._run(search)
        return search

    def on_all_rows(self, blind: Search) -> Search:
        self.task.workers.say("going on with the held-out fifth")
        search = search_for(self.whole)
        search.start_from(blind.weights())
        self._run(search)
        return search

    def _search(self, earlier: RuleSet[Any] | None) -> Search:
        search = search_for(_without_a_fifth(self.whole) if self._holds_out else self.whole)
        if earlier:
            search.start_from(weights_from(earlier, search))
        return search

    def _run(self, search: Search, saves: bool = False, max_rounds: float = math.inf) -> None:
        def on_round(result: Round) -> None:
            if saves and self._checkpoint:
                self._checkpoint.write(rule_set_from(search))
            self._note(result)

        search.run(self.task.expansion, on_round=on_round, max_rounds=max_rounds)

    def _note(self, result: Round) -> None:
        self.rounds.append(result)
        tried, kept, value = result
        self.task.workers.say(f"round {len(self.rounds)}: {tried:,} tried, {kept:,} kept, objective {value:.5f}")


def _without_a_fifth(problem: Problem) -> Problem:
    """The problem itself, if too few rows or outcomes would be left on either side."""
    rest = problem.labels.held_out(inside=False)
    has_choice = np.count_nonzero(rest.counts) >= min(problem.terms.n_classes, 2)
    if has_choice and min(rest.n_rows, problem.n_rows - rest.n_rows) >= MIN_HELD_OUT_ROWS:
        return replace(problem, labels=rest)
    return problem


def _refined(rule_set: RuleSet[Any], source: Source) -> Alphabets:
    """The alphabets, with finer bins around the cuts that the strongest rules use."""
    alphabets = dict(rule_set.alphabets)
    events = (parse(condition).event.condition for rule in rule_set.rules for condition in rule.conditions)
    ranges = [each for each in events if isinstance(each.value, pd.Interval)]
    for name in {condition.channel for condition in ranges if alphabets[condition.channel].numeric}:
        ends = (end for channel, _, value in ranges if channel == name for end in (value.left, value.right))
        cuts = list(dict.fromkeys(filter(math.isfinite, ends)))
        alphabets[name] = alphabets[name].refined(source.columns[name], cuts[:MAX_REFINED_CUTS])
    return alphabets


def _within_limits(alphabets: Alphabets, problem: Problem) -> bool:
    atoms = problem.vocabulary.atoms
    n_atoms = sum(len(alphabet.labels) for alphabet in alphabets.values()) + len(atoms.scalars)
    return n_atoms * len(atoms.templates) <= (MAX_LOOKAHEAD_BASIS if problem.settings.lookahead == 2 else MAX_BASIS)
