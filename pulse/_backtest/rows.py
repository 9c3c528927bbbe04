"""The rows that a backtest scores: what was forecast for each, and what came."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._backtest.split import Split
from pulse._data.source import Source, whole_log
from pulse._execution.workers import Workers
from pulse._rules.rule_set import RuleSet
from pulse._shards.event_encoding import Untied
from pulse._shards.labels import known_outcomes
from pulse._targets.future import Future
from pulse._targets.number import NumericTarget
from pulse._targets.spans import SpanTarget
from pulse._targets.target import Target


@dataclass(frozen=True)
class Spans:
    """Of the scored rows. The target's events are numbered through the whole log."""

    firsts: np.ndarray  # each span's first event
    pasts: np.ndarray  # and the one after its last
    positions: np.ndarray  # of the rows, in steps or in microseconds
    event_positions: np.ndarray
    is_tested: np.ndarray  # per event: whether it lies in a scored span, and in no later one that is not scored
    is_in_time: bool

    @classmethod
    def of(cls, future: Future, source: Source, is_later: np.ndarray, is_scored: np.ndarray) -> Self:
        chunk = whole_log(source)
        firsts, pasts, _ = future.spans(chunk)
        firsts, pasts, positions = (each[source.input_order()] for each in (firsts, pasts, future.positions(chunk)))

        def lies_in(rows: np.ndarray) -> np.ndarray:
            size = len(future.event_positions) + 1
            opened = np.bincount(firsts[rows], minlength=size) - np.bincount(pasts[rows], minlength=size)
            return np.cumsum(opened)[:-1] > 0

        is_tested = lies_in(is_scored) & ~lies_in(is_later & ~is_scored)
        scored = firsts[is_scored], pasts[is_scored], positions[is_scored]
        return cls(*scored, future.event_positions, is_tested, future.outlook.is_in_time)

    def notices(self, is_raised: np.ndarray) -> np.ndarray:
        """For each tested event that lies in the span of an alarm, how long before it the first of those came."""
        alarms = np.flatnonzero(is_raised)
        alarms = alarms[np.lexsort((self.positions[alarms], self.pasts[alarms]))]
        events = np.flatnonzero(self.is_tested)
        nth = np.searchsorted(self.pasts[alarms], events, side="right")
        events = events[nth < len(alarms)]
        earliest = alarms[nth[nth < len(alarms)]]
        return (self.event_positions[events] - self.positions[earliest])[self.firsts[earliest] <= events]


@dataclass(frozen=True)
class ScoredRows:
    """Those from the split on whose outcome is known. Each has seen its whole past, before the split too."""

    predictions: np.ndarray
    outcomes: np.ndarray  # numbers, or classes, which are negative if training never saw them
    episodes: np.ndarray  # numbered
    spans: Spans | None
    n_unknown: int  # further rows from the split on

    @classmethod
    def of(cls, rule_set: RuleSet[Any], split: Split, workers: Workers) -> Self:
        source = split.whole
        target = rule_set.target_on(source, workers)
        is_known, outcomes = outcomes_of(target, rule_set.untied(source), workers)
        is_scored = is_known & split.is_later
        if not is_scored.any():
            why = "every span runs past what was observed" if isinstance(target, SpanTarget) else "none has a target"
            raise ValueError(f"No row from --test-from on has a known outcome: {why}. Choose an earlier time.")
        chunk = whole_log(source)
        lengths = chunk.timeline.episode_lengths
        episodes = np.repeat(np.arange(len(lengths)), lengths)[source.input_order()]
        spans = Spans.of(target.future, source, split.is_later, is_scored) if isinstance(target, SpanTarget) else None
        return cls(
            predictions=rule_set.predict(source, workers)[is_scored],
            outcomes=outcomes[split.is_later[is_known]],
            episodes=episodes[is_scored],
            spans=spans,
            n_unknown=int(np.sum(split.is_later & ~is_known)),
        )

    @property
    def n_episodes(self) -> int:
        return len(pd.unique(self.episodes))


def outcomes_of(target: Target, log: Untied, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """In input order: which steps have an outcome, and their classes, or their numbers in the log's own unit."""
    is_known, classes, values = known_outcomes(target, log, workers)
    return is_known, target.offset + target.scale * values if isinstance(target, NumericTarget) else classes
