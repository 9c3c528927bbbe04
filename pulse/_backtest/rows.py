"""The rows that a backtest scores: what was forecast for each, and what came."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._backtest.split import Split
from pulse._data.source import Source, whole_log
from pulse._execution.workers import Workers
from pulse._rules.rule_set import RuleSet
from pulse._targets.number import NumericTarget
from pulse._targets.spans import SpanTarget


@dataclass(frozen=True)
class ScoredRows:
    """Those from the split on whose outcome is known. Each has seen its whole past, before the split too."""

    predictions: np.ndarray
    outcomes: np.ndarray  # numbers, or classes, which are negative if training never saw them
    episodes: np.ndarray  # numbered
    spans: np.ndarray | None  # rows x 2: the first of the log's target events in the span, and the one after its last
    n_unknown: int  # further rows from the split on

    @classmethod
    def of(cls, rule_set: RuleSet[Any], split: Split, workers: Workers) -> Self:
        source = split.whole
        is_known, outcomes = known_outcomes(rule_set, source, workers)
        is_scored = is_known & split.is_later
        target = rule_set.target_on(source, workers)
        if not is_scored.any():
            why = "every span runs past what was observed" if isinstance(target, SpanTarget) else "none has a target"
            raise ValueError(f"No row from --test-from on has a known outcome: {why}. Choose an earlier time.")
        chunk = whole_log(source)
        lengths = chunk.timeline.episode_lengths
        episodes = np.repeat(np.arange(len(lengths)), lengths)[source.input_order()]
        spans = None
        if isinstance(target, SpanTarget):
            first, past, _ = target.future.spans(chunk)
            spans = np.column_stack([first, past])[source.input_order()][is_scored]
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


def known_outcomes(rule_set: RuleSet[Any], source: Source, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """In input order: which steps have an outcome, and their classes, or their numbers in the log's own unit."""
    is_known, classes, values = rule_set.known_outcomes(source, workers)
    target = rule_set.target
    return is_known, target.offset + target.scale * values if isinstance(target, NumericTarget) else classes
