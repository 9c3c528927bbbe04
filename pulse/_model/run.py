"""The searches of one fit, with their checkpoints, and with the finer bins that thresholds need."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pulse._conditions.predicate import Alphabets, parse
from pulse._data.source import Source
from pulse._discovery import Round
from pulse._limits import MAX_BASIS, MAX_LOOKAHEAD_BASIS
from pulse._model.checkpoint import Checkpoint
from pulse._model.preparing import Task, rule_set_from, search_for, weights_from
from pulse._rules.rule_set import RuleSet
from pulse._search.admission import MIN_QUOTA
from pulse._search.problem import Problem
from pulse._search.search import Search

MIN_HELD_OUT_ROWS = 4  # and as many must be left
N_REFINEMENTS = 2  # of the bins around the cuts that rules use
MAX_REFINED_CUTS = 4  # per channel: each adds bins, and a small l1 keeps many cuts that fit only noise


class Run:
    """A blind search is one that has not seen the held-out fifth of the rows. A full search has seen all."""

    def __init__(self, task: Task, checkpoint: Checkpoint | None = None) -> None:
        self._checkpoint = checkpoint
        self._resumed = checkpoint.earlier if checkpoint else None
        if self._resumed:
            task.workers.say(f"resuming from {len(self._resumed.rules):,} rules")
            task = replace(task, alphabets=self._resumed.alphabets)
        self._task = task
        self._problem = task.problem()  # on all rows, with the latest bins
        self.rounds: list[Round] = []

    def search(self) -> Search:
        """Finished, on all rows."""
        return self._finished(_started(self._problem, self._resumed))

    def blind_and_full_search(self) -> tuple[Search | None, Search]:
        """One that leaves a fifth of the rows out, unless they are too few, and one that goes on from it with all."""
        most_rows = _without_a_fifth(self._problem)
        if not most_rows:
            return None, self.search()
        blind = _started(most_rows, self._resumed)
        if not self._task.settings.kinds and (full := self._settled_in_one_round(blind)):
            return blind, full
        blind = self._finished(blind)
        self._task.workers.say("going on with the held-out fifth")
        full = search_for(self._problem)
        full.run(self._task.expansion, blind.weights(), self._note)
        return blind, full

    def _settled_in_one_round(self, blind: Search) -> Search | None:
        """The full search, if it adds nothing to the first round of the `blind` one, which then needs no second."""
        expansion = self._task.expansion
        self._run_and_save(blind, max_rounds=1)
        if self.rounds[-1].n_candidates >= MIN_QUOTA:  # others are waiting for their turn
            return None
        full = search_for(self._problem)
        (trial,) = full.run(expansion, blind.weights(), max_rounds=1)
        if full.fit.keys != blind.fit.keys:
            return None
        self._note(trial)
        if trial.n_candidates:
            full.run(expansion, on_round=self._note)
        return full

    def _finished(self, search: Search) -> Search:
        """It runs again with finer bins around the cuts that it chose."""
        holds_out = search.problem is not self._problem
        self._run_and_save(search)
        for _ in range(N_REFINEMENTS if self._task.settings.with_thresholds else 0):
            earlier = rule_set_from(search)
            alphabets = _refined(earlier, self._task.source)
            if alphabets == earlier.alphabets or not _within_limits(alphabets, search.problem):
                break
            self._problem = replace(self._task, alphabets=alphabets).problem()
            search = _started(self._problem.held_out(inside=False) if holds_out else self._problem, earlier)
            self._run_and_save(search)
        return search

    def _run_and_save(self, search: Search, max_rounds: float = math.inf) -> None:
        def on_round(result: Round) -> None:
            if self._checkpoint:
                self._checkpoint.write(rule_set_from(search))
            self._note(result)

        search.run(self._task.expansion, on_round=on_round, max_rounds=max_rounds)

    def _note(self, result: Round) -> None:
        self.rounds.append(result)
        tried, kept, value = result
        self._task.workers.say(f"round {len(self.rounds)}: {tried:,} tried, {kept:,} kept, objective {value:.5f}")


def _started(problem: Problem, earlier: RuleSet[Any] | None) -> Search:
    search = search_for(problem)
    if earlier:
        search.start_from(weights_from(earlier, search))
    return search


def _without_a_fifth(problem: Problem) -> Problem | None:
    """None if too few rows or outcomes would be left on either side."""
    rest = problem.held_out(inside=False)
    has_outcomes = np.count_nonzero(rest.labels.counts) >= min(problem.terms.n_classes, 2)
    has_rows = min(rest.n_rows, problem.n_rows - rest.n_rows) >= MIN_HELD_OUT_ROWS
    return rest if has_outcomes and has_rows else None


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
