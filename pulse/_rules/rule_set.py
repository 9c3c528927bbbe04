"""A fitted model, as plain values that score any log by themselves."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import parse
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import Alphabet
from pulse._data.folds import Splits
from pulse._data.scalars import ScalarSource
from pulse._data.schema import Schema
from pulse._data.source import Source
from pulse._execution.workers import ShardJobs, Workers
from pulse._features import Rule, reach
from pulse._rules.scorer import Link, Scorer
from pulse._shards.parts import channels_read, context_read
from pulse._targets.target import Target

AnyTarget = TypeVar("AnyTarget", bound=Target, covariant=True)
Result = TypeVar("Result")


class TotalLoss(NamedTuple):
    total: float  # in nats, or the sum of squared errors
    n_rows: int
    n_unseen: int  # further rows, whose class the fit never saw


@dataclass(frozen=True, eq=False)
class RuleSet(Generic[AnyTarget]):
    rules: tuple[Rule, ...]  # strongest first
    intercepts: np.ndarray
    target: AnyTarget
    class_counts: np.ndarray  # in training
    alphabets: Mapping[Hashable, Alphabet]
    scalars: tuple[ScalarSource, ...]  # those that rules use
    schema: Schema

    def __post_init__(self) -> None:
        self.intercepts.setflags(write=False)
        self.class_counts.setflags(write=False)

    @property
    def channels_used(self) -> list[Hashable]:
        """Beside the episode and time, a log needs no others to be scored."""
        return channels_read(self._scorer.atoms)

    @property
    def context(self) -> int:
        """The steps before a chunk that its scores depend on."""
        return context_read(self._scorer.atoms)

    def base_rate(self) -> Self:
        """The model without rules."""
        return replace(self, rules=(), scalars=(), intercepts=self.target.base_rate(self.class_counts))

    def activations(self, source: Source, workers: Workers) -> sparse.csr_matrix:
        """A row per step, in input order, and a column per rule."""
        matrices = list(self._over_shards(self._scorer.activation_jobs, source, workers))
        return sparse.csr_matrix(sparse.vstack(matrices))[source.input_order()]

    def predict(self, source: Source, workers: Workers, link: Link | None = None) -> np.ndarray:
        """For each step, in input order, the `link` of its scores: by default, the target's predictions."""
        jobs = partial(self._scorer.prediction_jobs, link or self.target.predictions)
        return np.concatenate(list(self._over_shards(jobs, source, workers)))[source.input_order()]

    def loss(self, source: Source, workers: Workers, splits: Splits = ()) -> TotalLoss:
        """Over the steps that have a target, and that the splits leave."""
        jobs = partial(self._scorer.loss_jobs, self.target, splits)
        total, n_rows, n_unseen = np.sum(list(self._over_shards(jobs, source, workers, self.target.channels)), axis=0)
        return TotalLoss(float(total), int(n_rows), int(n_unseen))

    @cached_property
    def _scorer(self) -> Scorer:
        predicates = [parse(condition) for rule in self.rules for condition in rule.conditions]
        tested = {predicate.channel for predicate in predicates if not predicate.IS_NUMBER}
        alphabets = {name: alphabet for name, alphabet in self.alphabets.items() if name in tested}
        horizon = max((reach(rule.conditions) for rule in self.rules), default=0)
        vocabulary = Vocabulary(Atoms(alphabets, horizon, self.scalars))
        packed = vocabulary.pack([vocabulary.ids(rule.conditions) for rule in self.rules])
        terms = self.target.terms
        classes = terms.classes[[terms.numbers[rule.outcome] for rule in self.rules]]
        weights = classes * np.array([rule.weight for rule in self.rules])[:, None]
        return Scorer(vocabulary.atoms, packed, sparse.csr_array(weights), self.intercepts)

    def _over_shards(
        self, jobs: ShardJobs[Result], source: Source, workers: Workers, further_channels: Sequence[Hashable] = ()
    ) -> Iterator[Result]:
        self.schema.require_alike(source.schema, source.columns)
        names = list(dict.fromkeys([*self.channels_used, *further_channels]))
        return workers.map_shards(jobs, source, names, self.context)
