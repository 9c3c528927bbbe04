"""From a log and settings to a problem's basis, from the problem to its search, and from that to a rule set."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from pulse._basis import given_channels
from pulse._conditions.predicate import Alphabets
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import learn_alphabets
from pulse._data.constants import constant_channels
from pulse._data.folds import Splits
from pulse._data.source import Source, find_channel
from pulse._data.spacing import learn_timescale
from pulse._data.timescale import EPISODE
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion
from pulse._features import Feature, Rule
from pulse._model.layout import atoms_for
from pulse._rules.rule_set import RuleSet
from pulse._search.branch_and_bound import CertifiedSearch
from pulse._search.lasso import Lasso
from pulse._search.penalties import by_cost, equal_penalties
from pulse._search.problem import Problem
from pulse._search.scrutiny import ModelLoss
from pulse._search.search import Search
from pulse._search.settings import Names, Settings
from pulse._search.significance import Significance
from pulse._shards.encoded import EncodedLog
from pulse._targets.classes import target_channels
from pulse._targets.outlook import Outlook
from pulse._targets.spans import SpanTarget
from pulse._targets.target import Target
from swar._io.names import as_names, match_column, with_parts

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
    from_y: Sequence[Hashable] = ()  # targets that were given beside the frame, whose past no rule may use
    alphabets: Alphabets | None = None  # by default, they are learned

    def problem(self) -> Problem:
        return self.prepare(self)

    def encode(self, targets: Sequence[Hashable]) -> tuple[EncodedLog, np.ndarray]:
        """The log, and the ids of its basis."""
        source = self.source
        settings = self.settings
        given = given_channels(source, settings.given)
        if given_targets := [name for name in given if name in targets]:
            raise ValueError(f"{given_targets[0]!r} is the target, so it cannot also be given.")
        excluded = [*self._excluded(targets), *self._outcome_attributes(targets)]
        timescale = learn_timescale(settings.horizon, source, self.workers)
        alphabets = self._alphabets_of([name for name in source.columns if name in targets or name not in excluded])
        atoms = atoms_for(source, alphabets, settings, timescale, self.workers)
        read_by_scalars = [name for scalar in atoms.scalars for name in scalar.channels]
        for name in [*given, *read_by_scalars]:
            if name in excluded and name not in self.from_y:
                raise ValueError(f"{name!r} is excluded, so it cannot also be given or be read by a scalar.")
        log = EncodedLog(source, Vocabulary(atoms), self.workers)
        others = [name for name in source.columns if name in alphabets and name not in targets]
        constant = constant_channels(source, others, self.workers)
        known_now = [] if settings.is_forecast else [source.schema.episode, *given]
        return log, atoms.basis(known_now, [*excluded, *constant])

    def outlook(self, is_numeric: bool) -> Outlook | None:
        """None for a target in the row's own step, and for an attribute."""
        settings = self.settings
        if settings.within is None or names_an_attribute(self.target, self.source):
            return None
        return Outlook.learn(self.target, settings.within, settings.lead, self.source, is_numeric)

    def _alphabets_of(self, names: Sequence[Hashable]) -> Alphabets:
        if self.alphabets is not None:
            return self.alphabets
        settings = self.settings
        bins = max(settings.bins, MIN_THRESHOLD_BINS) if settings.with_thresholds else settings.bins
        return learn_alphabets(self.source, bins, settings.with_thresholds, names)

    def _outcome_attributes(self, targets: Sequence[Hashable]) -> list[Hashable]:
        """The targets that are attributes. No rule may use one, since it holds the answer in every row."""
        outcomes = [name for name in targets if name in self.source.schema.attributes]
        if outcomes and (len(outcomes) < len(targets) or self.settings.within != EPISODE or self.settings.lead):
            raise ValueError(
                f"{outcomes[0]!r} is an attribute, which holds throughout an episode. "
                "As a target, it takes no events beside it, no lead, and no within but 'episode'."
            )
        return outcomes

    def _excluded(self, targets: Sequence[Hashable]) -> list[Hashable]:
        """The target may be named as it was given, such as "event=failure". The episode stands for its start."""
        episode = [] if self.source.schema.episode is None else [self.source.schema.episode]
        excluded = list(self.from_y)
        for name in as_names(self.settings.exclude):
            excluded += targets if name == self.target else [match_column(name, [*self.source.columns, *episode])]
        return excluded


def spelt_out(target: Names, settings: Settings, source: Source) -> tuple[Names, Settings]:
    """With a vector's channels in place of its name."""
    given = with_parts(settings.given, source.columns)
    exclude = with_parts(settings.exclude, source.columns)
    return with_parts(target, source.columns), replace(settings, given=given, exclude=exclude)


def names_an_attribute(target: Names, source: Source) -> bool:
    if not source.schema.attributes:
        return False
    channels = (target_channels([name], partial(find_channel, source))[0][0] for name in as_names(target))
    return any(name in source.schema.attributes for name in channels)


def search_for(problem: Problem) -> Search:
    settings = problem.settings
    if settings.l1 == "cv":
        raise ValueError("l1='cv' runs many discoveries: use pulse.CRF for it.")
    if settings.l1 == "significant":
        return Search(Significance(problem))
    factors = by_cost(problem) if settings.is_rich else equal_penalties
    lasso = Lasso(problem, float(settings.l1) * problem.n_rows / problem.unit, factors=factors)
    return Search(lasso) if settings.certify is None else CertifiedSearch(lasso, settings.certify)


def rule_set_from(search: Search) -> RuleSet[Any]:
    problem = search.problem
    atoms = problem.vocabulary.atoms
    loss = search.loss()
    evidence = np.column_stack([*cast(ModelLoss, loss).rates(), loss.strengths(search.fit.x)]).tolist()
    rules = [
        Rule(feature.conditions, feature.outcome, weight * search.unit(feature), int(support), *others)
        for (feature, weight), (support, *others) in zip(search.weights().items(), evidence, strict=True)
    ]
    target = cast(Target, problem.labels.outcome)
    used = {(channel, value) for rule in rules for channel, _, value in rule.conditions}
    return RuleSet(
        rules=tuple(sorted(rules, key=lambda rule: -rule.strength)),
        intercepts=problem.unit * search.fit.intercepts,
        target=target.without_log() if isinstance(target, SpanTarget) else target,
        class_counts=problem.labels.counts.astype(np.int64),
        alphabets=dict(atoms.alphabets),
        scalars=tuple(replace(scalar, scale=1) for scalar in atoms.scalars if scalar.atom in used),
        schema=problem.labels.encoded.source.schema,
        timescale=atoms.domain.timescale,
    )


def weights_from(rule_set: RuleSet[Any], search: Search) -> dict[Feature, float]:
    """The rules, in the units of a search."""
    weights = {Feature(rule.conditions, rule.outcome): rule.weight for rule in rule_set.rules}
    return {feature: weight / search.unit(feature) for feature, weight in weights.items()}
