"""A whole fit: its discoveries, with their checkpoints and with the finer bins that thresholds need."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pulse._conditions.predicate import Alphabets, parse
from pulse._data.source import Source
from pulse._discovery import Round
from pulse._limits import MAX_BASIS, MAX_LOOKAHEAD_BASIS
from pulse._model.checkpoint import Checkpoint
from pulse._model.preparing import Task, rule_set_from, search_for, weights_from
from pulse._rules.rule_set import RuleSet
from pulse._search.certificate import Certificate
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.validation import cross_validated

REFINEMENTS = 2  # of the bins around the cuts that rules use
MAX_REFINED_CUTS = 4  # per channel: each adds bins, and a small l1 keeps many cuts that fit only noise


@dataclass(frozen=True)
class Fitted:
    rule_set: RuleSet[Any]
    rounds: list[Round]
    l1: float | str
    certificate: Certificate | None


def fit_rules(task: Task, checkpoint: Checkpoint | None = None) -> Fitted:
    l1: float | str = task.settings.l1
    if l1 == "cv":
        has_numbers = any(column.kind == "numeric" for column in task.source.columns.values())
        if task.settings.with_thresholds and has_numbers:  # the bins are refined around the significant rules' cuts
            pilot, _ = _discover(replace(task, settings=replace(task.settings, l1="significant")))
            task = replace(task, alphabets=pilot.problem.vocabulary.atoms.alphabets)
        search, rounds = cross_validated(task.problem(), task.expansion, task.workers.say)
        l1 = search.strategy.l1
    else:
        search, rounds = _discover(task, checkpoint)
    search.warn_if_full()
    return Fitted(rule_set_from(search), rounds, l1, search.certificate)


def _discover(task: Task, checkpoint: Checkpoint | None = None) -> tuple[Search, list[Round]]:
    say = task.workers.say
    earlier = checkpoint.earlier if checkpoint else None
    if earlier:
        say(f"resuming from {len(earlier.rules):,} rules")
        task = replace(task, alphabets=earlier.alphabets)
    round_numbers = itertools.count(1)

    def on_round(result: Round) -> None:
        if checkpoint:
            checkpoint.write(rule_set_from(search))
        tried, kept, value = result
        say(f"round {next(round_numbers)}: {tried:,} tried, {kept:,} kept, objective {value:.5f}")

    search = search_for(task.problem())
    rounds = search.run(task.expansion, weights_from(earlier, search) if earlier else None, on_round)
    for _ in range(REFINEMENTS if task.settings.with_thresholds else 0):
        earlier = rule_set_from(search)
        alphabets = _refined(earlier, task.source)
        if alphabets == earlier.alphabets or not _within_limits(alphabets, search.problem):
            break
        search = search_for(replace(task, alphabets=alphabets).problem())
        rounds += search.run(task.expansion, weights_from(earlier, search), on_round)
    return search, rounds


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
