"""Selects a forecast's rules: the strong ones, and weak ones too if together they predict held-out rows better."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._data.timescale import EPISODE
from pulse._forward.averaging import averaged
from pulse._forward.catalogue import Catalogue
from pulse._forward.delays import significant_clauses
from pulse._forward.ladders import Ladder, Recency, conjunction_of
from pulse._forward.path import Chosen, Path, Rules, Space
from pulse._forward.residuals import Residuals
from pulse._forward.sample import Sample
from pulse._forward.table import LevelTable
from pulse._forward.trials import standard_errors_gained, trials_of_weak_rules
from pulse._forward.weights import SampleFit
from pulse._search.problem import Fit, Key, Problem
from pulse._search.scrutiny import ModelLoss
from pulse._search.settings import Settings
from pulse._targets.spans import SpanTarget

MIN_ROWS = 10_000  # in a sample, if the log has so many
MAX_ROWS = 2**17
ROWS_PER_RARE_ROW = 4  # those outside the commonest class. Beyond that, more rows tell little
MAX_LEVELS = 2**26  # ladders x rows, each of which takes up to five bytes
USUAL_MAX_RULES = 40  # about what a person reads
RULES_PER_CLASS = 10  # where that is more
MAX_RULES = 400  # a greater `max_features`, such as its default, asks for no particular number
SPARE_STEPS = 12  # since some steps only strengthen a rule that is there
MAX_CLASSES = 32
USUAL_MAX_ORDER = 4
# What weak rules must gain on held-out rows, in standard errors. Rules that fit only noise lose about 2.
MIN_GAIN = 1.5
MIN_GAIN_BY_EPISODE = 0  # with one witness for each, a log seldom has enough for any strong rule
MIN_GAIN_FOR_CV = -1


class Selection(NamedTuple):
    fit: Fit
    strong: list[Key]
    has_weak_rules: bool
    blind: Fit | None  # the first rules, which were found without the held-out fifth
    rows_per_witness: float  # the most of any rule


def suits(problem: Problem) -> bool:
    """Whether forward selection can take the problem: each term must be one of a few classes."""
    terms = problem.terms
    return 0 < len(terms) == terms.classes.nnz and terms.n_classes <= MAX_CLASSES


def select(problem: Problem) -> Selection:
    """Decides on held-out folds whether weak rules help, and then selects the rules on all folds."""
    say = problem.labels.encoded.workers.say
    catalogue = Catalogue(problem)
    n_rows = _n_rows(problem, len(catalogue.usual))
    space = _first_space(problem, catalogue, n_rows)
    say(f"selecting rules on {space.table.n_rows:,} of {problem.n_rows:,} rows")
    trials = trials_of_weak_rules(space)
    gain = standard_errors_gained(trials)
    has_weak_rules = bool(trials) and gain > _min_gain(problem.settings)
    say("adding weak rules, which help on held-out rows" if has_weak_rules else "weak rules do not clearly help")

    start = trials[0].path if trials else Path(space)
    if not has_weak_rules:
        start.drop_weak_rules()
    first_fit = _as_fit(problem, space, start.rules)
    if first_fit.keys and n_rows < problem.n_rows:  # now the rows that are hard to predict are known
        start.drop_weak_rules()  # they fitted the noise of the first sample
        sample = _sample(problem, first_fit, n_rows)
        space = replace(space, sample=sample, table=space.table.on(problem.labels.encoded, sample.steps))
    path = Path(space)
    path.start_from(start)
    path.revise_strong_rules()
    path.add_strong_rules()
    if has_weak_rules:
        path.add_any_rules(space.max_rules + SPARE_STEPS - len(path.chosen))
    else:
        path.revise_strong_rules()
        path.drop_weak_rules()
    rules = path.rules
    if has_weak_rules and problem.settings.l1 == "cv":
        say("averaging the rules of each fold")
        rules = averaged(space, path)
    strong = [_key(problem, space, each) for each in rules.chosen if each.is_strong]
    is_blind = bool(trials) and trials[0].fold == N_FOLDS - 1
    rows_per_witness = max((each.rule.rows_per_witness for each in rules.chosen), default=1)
    return Selection(
        _as_fit(problem, space, rules), strong, has_weak_rules, first_fit if is_blind else None, rows_per_witness
    )


def _min_gain(settings: Settings) -> float:
    if settings.l1 == "cv":
        return MIN_GAIN_FOR_CV
    return MIN_GAIN_BY_EPISODE if settings.within == EPISODE else MIN_GAIN


def _first_space(problem: Problem, catalogue: Catalogue, n_rows: int) -> Space:
    settings = problem.settings
    sample = _sample(problem, Fit([], problem.intercepts()), n_rows)
    class_numbers = problem.terms.classes.indices.tolist()
    n_classes = problem.terms.n_classes
    base_rate = SampleFit(sample, sample.weights, n_classes, max_rules=0)
    clauses = significant_clauses(problem, Residuals(sample, base_rate, class_numbers[0]).rows_per_witness)
    table = LevelTable.of(catalogue.ladders(clauses), problem.labels.encoded, sample.steps)
    usual_max_rules = max(USUAL_MAX_RULES, RULES_PER_CLASS * len(class_numbers))
    max_rules = settings.max_features if settings.max_features <= MAX_RULES else usual_max_rules
    return Space(
        table,
        sample,
        class_numbers,
        n_classes,
        max_rules,
        settings.max_order or USUAL_MAX_ORDER,
        np.array([_is_own_past(problem, each) for each in table.ladders], bool),
    )


def _is_own_past(problem: Problem, ladder: Ladder) -> bool:
    outcome = problem.labels.outcome
    positions = ladder.positions if isinstance(ladder, Recency) else ()
    alphabet = problem.vocabulary.atoms.alphabets[ladder.channel]
    return isinstance(outcome, SpanTarget) and outcome.outlook.is_own_past(ladder.channel, positions, alphabet)


def _sample(problem: Problem, fit: Fit, n_rows: int) -> Sample:
    return Sample.of(problem, cast(ModelLoss, problem.loss(fit.keys)).errors(fit.x), n_rows)


def _n_rows(problem: Problem, n_ladders: int) -> int:
    """The size of a sample."""
    n_rare_rows = problem.n_rows if problem.is_numeric else problem.n_rows - problem.labels.counts.max()
    room = MAX_LEVELS // max(n_ladders, 1)
    return int(min(max(min(ROWS_PER_RARE_ROW * n_rare_rows, room), MIN_ROWS), MAX_ROWS, problem.n_rows))


def _as_fit(problem: Problem, space: Space, rules: Rules) -> Fit:
    weights: dict[Key, float] = {}
    for each, weight in zip(rules.chosen, rules.fit.weights.tolist(), strict=True):
        key = _key(problem, space, each)
        weights[key] = weights.get(key, 0) + weight
    return Fit(list(weights), np.r_[rules.fit.intercepts, list(weights.values())])


def _key(problem: Problem, space: Space, chosen: Chosen) -> Key:
    cuts = [(space.table.ladders[ladder], level) for ladder, level in chosen.rule.cuts]
    ids = problem.vocabulary.ids(conjunction_of(cuts, problem.vocabulary.atoms))
    return ids, space.class_numbers.index(chosen.rule.class_number)
