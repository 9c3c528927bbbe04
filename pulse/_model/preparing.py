"""From a log and settings to a problem's basis, from the problem to its search, and from that to a rule set."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

import numpy as np

from pulse._basis import given_channels
from pulse._conditions.predicate import Alphabets
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import learn_alphabets
from pulse._data.folds import Splits
from pulse._data.scalars import ScalarSource
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion
from pulse._features import Feature, Rule
from pulse._rules.rule_set import RuleSet
from pulse._search.branch_and_bound import CertifiedSearch
from pulse._search.lasso import Lasso
from pulse._search.penalties import by_cost, equal_penalties
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.settings import Names, Settings
from pulse._search.significance import Significance
from pulse._shards.encoded import EncodedLog, atoms_of
from pulse._targets.target import Target
from swar._io.names import as_names

MIN_THRESHOLD_BINS = 32  # the cuts that rules use are then refined


@dataclass(frozen=True)
class Task:
    """What to predict, from which rows, and on which workers."""

    source: Source
    target: Names
    settings: Settings
    workers: Workers
    prepare: Callable[["Task"], Problem]  # chooses the loss
    expansion: Expansion = field(default_factory=AllLags)
    splits: Splits = ()
    excluded: Sequence[Hashable] = ()  # channels that no rule may use
    alphabets: Alphabets | None = None  # by default, they are learned

    def problem(self) -> Problem:
        return self.prepare(self)

    def encode(self, targets: Sequence[Hashable]) -> tuple[EncodedLog, np.ndarray]:
        """The log, and the ids of its basis."""
        source = self.source
        settings = self.settings
        given = given_channels(source, settings.given)
        for name in set(given).intersection(targets):
            raise ValueError(f"{name!r} is the target, so it cannot also be given.")
        alphabets = self.alphabets
        if alphabets is None:
            bins = max(settings.bins, MIN_THRESHOLD_BINS) if settings.with_thresholds else settings.bins
            alphabets = learn_alphabets(source, bins, tails=settings.with_thresholds)
        scalars = [ScalarSource.learn(wanted, source, settings.horizon) for wanted in as_names(settings.scalars)]
        if len({scalar.name for scalar in scalars}) < len(scalars):
            raise ValueError(f"Two scalars have one name: {[scalar.name for scalar in scalars]}.")
        atoms = atoms_of(source, alphabets, settings.horizon, scalars)
        log = EncodedLog(source, Vocabulary(atoms, settings.kinds), self.workers)
        return log, atoms.basis([source.schema.episode, *given], self.excluded)


def search_for(problem: Problem) -> Search:
    settings = problem.settings
    if settings.l1 == "cv":
        raise ValueError("l1='cv' runs many discoveries: use pulse.CRF for it.")
    if settings.l1 == "significant":
        return Search(Significance(problem))
    factors = by_cost(problem) if settings.conditions == "rich" else equal_penalties
    lasso = Lasso(problem, float(settings.l1) * problem.n_rows / problem.unit, factors=factors)
    return Search(lasso) if settings.certify is None else CertifiedSearch(lasso, settings.certify)


class _WithRates(Protocol):
    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per feature: its support, and the outcome's rate or mean with and without it."""
        ...


def rule_set_from(search: Search) -> RuleSet[Any]:
    problem = search.problem
    atoms = problem.vocabulary.atoms
    loss = search.loss()
    evidence = np.column_stack([*cast(_WithRates, loss).rates(), loss.strengths(search.fit.x)]).tolist()
    rules = [
        Rule(feature.conditions, feature.outcome, weight * search.unit(feature), int(support), *others)
        for (feature, weight), (support, *others) in zip(search.weights().items(), evidence, strict=True)
    ]
    used = {(channel, value) for rule in rules for channel, _, value in rule.conditions}
    return RuleSet(
        rules=tuple(sorted(rules, key=lambda rule: -rule.strength)),
        intercepts=problem.unit * search.fit.intercepts,
        target=cast(Target, problem.labels.outcome),
        class_counts=problem.labels.counts.astype(np.int64),
        alphabets=dict(atoms.alphabets),
        scalars=tuple(replace(scalar, scale=1) for scalar in atoms.scalars if scalar.atom in used),
        schema=problem.labels.encoded.source.schema,
    )


def weights_from(rule_set: RuleSet[Any], search: Search) -> dict[Feature, float]:
    """The rules, in the units of a search."""
    weights = {Feature(rule.conditions, rule.outcome): rule.weight for rule in rule_set.rules}
    return {feature: weight / search.unit(feature) for feature, weight in weights.items()}
