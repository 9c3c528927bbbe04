"""A fitted model, as plain values that score any log by themselves."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Domain, Predicate, parse
from pulse._conditions.vocabulary import Packed, Vocabulary
from pulse._data.alphabet import Alphabet
from pulse._data.folds import Splits
from pulse._data.scalars import ScalarSource
from pulse._data.schema import Schema
from pulse._data.source import Source
from pulse._data.spacing import require_timestamps
from pulse._data.timescale import Timescale
from pulse._execution.workers import Workers
from pulse._features import Rule
from pulse._rules.scorer import Link, Scorer
from pulse._shards.encoded import (
    channels_read,
    encoding_of,
    prefers_intervals,
    require_a_row_for_each_step,
    require_bits,
    untied,
)
from pulse._shards.event_encoding import Untied
from pulse._shards.labels import known_outcomes
from pulse._targets.spans import SpanTarget
from pulse._targets.target import Target
from swar._kernels.intervals import FOREVER

AnyTarget = TypeVar("AnyTarget", bound=Target, covariant=True)
Result = TypeVar("Result")


class TotalLoss(NamedTuple):
    total: float  # in nats, or the sum of squared errors
    n_rows: int
    n_unseen: int  # further rows, whose class the fit never saw


class HeldOut(NamedTuple):
    """Mean nats or squared error on some rows, for a fit to the rest and for the rest's base rate or mean."""

    rows: int
    loss: float
    base_rate_loss: float


@dataclass(frozen=True, eq=False)
class RuleSet(Generic[AnyTarget]):
    rules: tuple[Rule, ...]  # strongest first
    intercepts: np.ndarray
    target: AnyTarget
    class_counts: np.ndarray  # in training
    alphabets: Mapping[Hashable, Alphabet]
    scalars: tuple[ScalarSource, ...]  # those that rules use
    schema: Schema
    timescale: Timescale = field(default_factory=Timescale)
    held_out: HeldOut | None = None  # of the significant rules that four fifths of the log gave

    def __post_init__(self) -> None:
        self.intercepts.setflags(write=False)
        self.class_counts.setflags(write=False)

    @property
    def channels_used(self) -> list[Hashable]:
        """Beside the episode and time, a log needs no others to be scored."""
        return channels_read(self._atoms(on_intervals=False))

    def base_rate(self) -> Self:
        """The model without rules."""
        return replace(self, rules=(), scalars=(), intercepts=self.target.base_rate(self.class_counts))

    def activations(self, source: Source, workers: Workers) -> sparse.csr_matrix:
        """A row per step, in input order, and a column per rule."""
        require_a_row_for_each_step(source)
        matrices = list(self._over_shards(source, workers, Scorer.activation_jobs))
        return sparse.csr_matrix(sparse.vstack(matrices))[source.input_order()]

    def scores(self, activations: np.ndarray) -> np.ndarray:
        return self.intercepts + activations @ self.weights

    def importances(self) -> pd.Series:
        """By channel: its share of the rules' strength. A rule's channels share that rule's equally."""
        channels = [name for name in self.alphabets if name not in self.outcome_attributes]
        strengths = dict.fromkeys(channels, 0.0)
        for rule in self.rules:
            own = dict.fromkeys(condition.channel for condition in rule.conditions)
            for name in own:
                strengths[name] = strengths.get(name, 0) + rule.strength / len(own)
        index = pd.Index(list(strengths), name="channel", tupleize_cols=False)
        shares = pd.Series(list(strengths.values()), index, float, "importance") / (sum(strengths.values()) or 1)
        return shares.sort_values(ascending=False, kind="stable")

    def predict(self, source: Source, workers: Workers, link: Link | None = None) -> np.ndarray:
        """For each step, in input order, the `link` of its scores: by default, the target's predictions."""
        return np.concatenate(list(self.predictions_by_shard(source, workers, link)))[source.input_order()]

    def predictions_by_shard(self, source: Source, workers: Workers, link: Link | None = None) -> Iterator[np.ndarray]:
        """Likewise, in order of episode and time."""
        require_a_row_for_each_step(source)
        return self._over_shards(source, workers, Scorer.prediction_jobs, link or self.target.predictions)

    def loss(self, source: Source, workers: Workers, splits: Splits = ()) -> TotalLoss:
        """Over the steps that have a target, and that the splits leave."""
        target = self.target_on(source, workers)
        losses = self._over_shards(source, workers, Scorer.loss_jobs, target, splits, reads=target.channels)
        total, n_rows, n_unseen = np.sum(list(losses), axis=0)
        return TotalLoss(float(total), int(n_rows), int(n_unseen))

    def known_outcomes(self, source: Source, workers: Workers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In input order: which steps have an outcome, and those steps' classes and values."""
        return known_outcomes(self.target_on(source, workers), self.untied(source), workers)

    def target_on(self, source: Source, workers: Workers) -> AnyTarget:
        """Ready to read that log's outcomes."""
        self.require_readable(source)
        if isinstance(self.target, SpanTarget):
            if self.target.outlook.is_in_time:
                require_timestamps(source, "within")
            return self.target.on(self.untied(source), workers)
        return self.target

    def untied(self, source: Source) -> Untied:
        """The log, in chunks that keep together the rows that these rules take to happen at once."""
        return untied(source, self.timescale, self.schema.has_unordered_ties)

    def require_readable(self, source: Source) -> None:
        self.schema.require_alike(source.schema, source.columns)
        if self.timescale.between_events:
            require_timestamps(source)

    def _over_shards(
        self,
        source: Source,
        workers: Workers,
        method: Callable[..., list[Callable[[], Result]]],
        *arguments: object,
        reads: Sequence[Hashable] = (),
    ) -> Iterator[Result]:
        """The results of a method of `Scorer`, which takes these arguments and then a chunk."""
        self.require_readable(source)
        atoms, packed = self._in_intervals if self._scores_intervals(source) else self._in_bits
        log, encoding = encoding_of(atoms, source, workers, self.schema.has_unordered_ties)
        scorer = Scorer(encoding, packed, self.weights, self.intercepts)
        names = list(dict.fromkeys([*channels_read(atoms), *reads]))
        return workers.map_shards(partial(method, scorer, *arguments), log, names, encoding.context)

    def _scores_intervals(self, source: Source) -> bool:
        """Whether the log is scored as shards of events, and not of bits."""
        if self.scalars:
            require_bits(source)
            return False
        return (
            self.timescale.sees_own_step
            or any(each.NEEDS_INTERVALS for each in self._predicates)
            or bool(self.timescale.tick)
            or self.schema.has_unordered_ties
            or prefers_intervals(source)
        )

    @property
    def outcome_attributes(self) -> list[Hashable]:
        """Attributes that are the target."""
        return [name for name in self.target.channels if name in self.schema.attributes]

    @cached_property
    def _predicates(self) -> list[Predicate]:
        return [parse(self.timescale.in_ticks(condition)) for rule in self.rules for condition in rule.conditions]

    @cached_property
    def weights(self) -> sparse.csr_array:
        """rules x classes."""
        terms = self.target.terms
        classes = terms.classes[[terms.numbers[rule.outcome] for rule in self.rules]]
        return sparse.csr_array(classes * np.array([rule.weight for rule in self.rules])[:, None])

    @cached_property
    def _in_bits(self) -> tuple[Atoms, Packed]:
        return self._packed(self._atoms(on_intervals=False))

    @cached_property
    def _in_intervals(self) -> tuple[Atoms, Packed]:
        return self._packed(self._atoms(on_intervals=True))

    def _atoms(self, on_intervals: bool) -> Atoms:
        tested = {predicate.channel for predicate in self._predicates if not predicate.IS_NUMBER}
        alphabets = {name: alphabet for name, alphabet in self.alphabets.items() if name in tested}
        horizon = max((each.lags[-1] for each in self._predicates if each.lags.stop != FOREVER), default=0)
        return Atoms(Domain(alphabets, horizon, (), self.timescale), self.scalars, self.schema.attributes, on_intervals)

    def _packed(self, atoms: Atoms) -> tuple[Atoms, Packed]:
        vocabulary = Vocabulary(atoms)
        return atoms, vocabulary.pack([vocabulary.ids(rule.conditions) for rule in self.rules])
