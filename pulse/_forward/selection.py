"""Selects a forecast's rules: the strong ones, and weak ones too if together they predict held-out rows better."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._forward.catalogue import Catalogue
from pulse._forward.delays import significant_clauses
from pulse._forward.evidence import Residuals
from pulse._forward.ladders import conjunction_of
from pulse._forward.path import Path, Space
from pulse._forward.sample import Sample
from pulse._forward.table import LevelTable
from pulse._forward.weights import SampleFit
from pulse._limits import MAX_FEATURES
from pulse._search.problem import Fit, Key, Problem

MAX_RULES = 40  # more than a person reads
MIN_RULES_PER_CLASS = 10
MOST_RULES = 400  # whatever `max_features` allows
MAX_CLASSES = 32
MAX_ORDER = 4
TRIAL_STEPS = 10  # of weak rules, on each fold
# What held-out rows must show for weak rules, in standard errors.
MIN_GAIN = {"significant": 1, "cv": 0}
SURE_GAIN = 2.5  # further folds are spared


class Selection(NamedTuple):
    fit: Fit
    ridges: np.ndarray  # per feature, in the loss's units
    strong: list[Key]
    wants_weak_rules: bool
    blind: Fit | None  # what the same steps gave without the held-out fifth


def suits(problem: Problem) -> bool:
    """Whether each term is one of a few classes."""
    terms = problem.terms
    return 0 < len(terms) == terms.classes.nnz and terms.n_classes <= MAX_CLASSES


def select(problem: Problem, say: Callable[[str], None]) -> Selection:
    space = _space(problem)
    sample = space.sample
    say(f"searching {len(space.table.ladders):,} ladders of conditions on {len(sample.weights):,} of {problem.n_rows:,} rows")
    trials = _trials(space)
    gain = _standard_errors_gained(trials)
    wants_weak_rules = bool(gain > MIN_GAIN[str(problem.settings.l1)])
    say(f"weak rules gain {gain:.1f} standard errors on held-out rows, and are {'added' if wants_weak_rules else 'left out'}")

    has_blind_start = bool(trials) and trials[0].fold == N_FOLDS - 1
    path = trials[0].path if has_blind_start else Path(space, np.ones(len(sample.weights), bool))
    if not wants_weak_rules:
        path.drop_weak_rules()
    blind = _as_fit(problem, space, path)[0] if has_blind_start else None
    path.fit.train_on_all()
    path.revise_strong_rules()
    path.add_strong_rules()
    if wants_weak_rules:
        path.add_any_rules(STEPS)
    else:
        path.revise_strong_rules()
        path.drop_weak_rules()
    fit, numbers = _as_fit(problem, space, path)
    strong = [key for key, number in zip(fit.keys, numbers, strict=True) if path.chosen[number].is_strong]
    return Selection(fit, path.fit.rule_ridges[numbers], strong, wants_weak_rules, blind)

STEPS = 32

def _space(problem: Problem) -> Space:
    settings = problem.settings
    sample = Sample.of(problem)
    labels = problem.terms.classes.indices.tolist()
    n_classes = problem.terms.n_classes
    base_rate = SampleFit(sample, np.ones(len(sample.weights), bool), n_classes, 0)
    clauses = significant_clauses(problem, Residuals(sample, base_rate, labels[0]).rows_per_witness)
    table = LevelTable(Catalogue(problem).ladders(clauses), problem.labels.encoded, sample.steps)
    is_limited = settings.max_features < MAX_FEATURES
    max_rules = settings.max_features if is_limited else max(MAX_RULES, MIN_RULES_PER_CLASS * len(labels))
    return Space(table, sample, labels, n_classes, min(max_rules, MOST_RULES), settings.max_order or MAX_ORDER)


class _Trial(NamedTuple):
    fold: int
    path: Path
    gains: np.ndarray  # of the weak rules, on each held-out block


def _trials(space: Space) -> list[_Trial]:
    """On folds in turn, from the last one, until it is clear that weak rules help."""
    sample = space.sample
    trials: list[_Trial] = []
    for fold in reversed(range(N_FOLDS)):
        is_held_out = sample.folds == fold
        if not is_held_out.any() or len(np.unique(sample.classes[~is_held_out])) < min(space.n_classes, 2):
            continue
        path = Path(space, ~is_held_out)
        path.add_strong_rules()
        losses = path.fit.losses()
        path.add_any_rules(TRIAL_STEPS)
        gains = ((losses - path.fit.losses()) * sample.weights)[is_held_out]
        trials.append(_Trial(fold, path, np.bincount(np.unique(sample.blocks[is_held_out], return_inverse=True)[1], gains)))
        if abs(_standard_errors_gained(trials)) > SURE_GAIN:
            break
    return trials


def _standard_errors_gained(trials: list[_Trial]) -> float:
    gains = np.concatenate([np.empty(0), *(trial.gains for trial in trials)])
    return float(gains.sum() / np.linalg.norm(gains)) if gains.any() else 0


def _as_fit(problem: Problem, space: Space, path: Path) -> tuple[Fit, list[int]]:
    """With each feature's position on the path."""
    vocabulary = problem.vocabulary
    numbers: dict[Key, int] = {}
    for number, (rule, _, _) in enumerate(path.chosen):
        conditions = conjunction_of([(space.table.ladders[ladder], level) for ladder, level in rule.cuts], vocabulary.atoms)
        numbers[vocabulary.ids(conditions), space.labels.index(rule.label)] = number
    kept = list(numbers.values())
    return Fit(list(numbers), np.r_[path.fit.intercepts, path.fit.weights[kept]]), kept
