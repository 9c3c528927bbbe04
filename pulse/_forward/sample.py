"""The steps that a forecast's search learns from, and which of them depend on each other."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._search.problem import Problem
from pulse._shards.outcomes import ShardLabels
from pulse._shards.places import Place
from pulse._targets.spans import SpanTarget

MAX_ROWS = 2**17
MIN_CLASS_ROWS = 8_192  # of a class that has more
MAX_CLASS_RATIO = 3  # beyond so many times the others' rows, more of the commonest class tell little
SPANS_PER_BLOCK = 2
MIN_EPISODES = 16  # with fewer, stretches of the log stand in for them
N_STRETCHES = 32


class _Drawn(NamedTuple):
    """From one shard."""

    steps: np.ndarray  # counted from its own first one
    classes: np.ndarray
    values: np.ndarray
    episodes: np.ndarray
    numbers: np.ndarray  # of the steps, in the whole log
    times: np.ndarray  # or else the same


@dataclass(frozen=True)
class Sample:
    """In the log's order."""

    steps: list[np.ndarray]  # per shard
    classes: np.ndarray
    values: np.ndarray  # of a numeric target
    weights: np.ndarray  # the number of steps that each stands for
    blocks: np.ndarray  # numbered. Within one, spans overlap
    clusters: np.ndarray  # numbered: episodes, or long stretches
    folds: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> Self:
        labels = problem.labels
        log = labels.encoded
        strides = _strides(labels.counts)
        shards = log.workers.map(partial(_drawn, strides), labels.shards, log.places.shards)
        rows = _Drawn(*map(np.concatenate, zip(*shards, strict=True)))
        weights = strides[rows.classes]
        episodes = _numbered(rows.episodes)
        has_many_episodes = episodes[-1] + 1 >= MIN_EPISODES
        clusters = episodes if has_many_episodes else _numbered(episodes, _quantiles(rows.numbers, weights, N_STRETCHES))
        folds = rows.episodes % N_FOLDS if labels.holds_out_episodes else _quantiles(rows.numbers, weights, N_FOLDS)
        steps = [each.steps for each in shards]
        return cls(steps, rows.classes, rows.values, weights, _blocks(problem, rows), clusters, folds)


def _blocks(problem: Problem, rows: _Drawn) -> np.ndarray:
    outcome = problem.labels.outcome
    within = outcome.outlook.within if isinstance(outcome, SpanTarget) else None
    if within is None:
        return _numbered(rows.episodes)
    n_spans = rows.numbers / within if isinstance(within, int) else rows.times / within.total_seconds()
    return _numbered(rows.episodes, n_spans // SPANS_PER_BLOCK)


def _strides(counts: np.ndarray) -> np.ndarray:
    """Per class, one step in so many is drawn. The rare classes keep theirs."""
    wanted = np.minimum(counts, np.maximum(MAX_CLASS_RATIO * (counts.sum() - counts), MIN_CLASS_ROWS))
    if len(counts) == 1:
        wanted = counts
    limit = MAX_ROWS
    while np.minimum(wanted, limit).sum() > MAX_ROWS:
        limit = limit * 7 // 8
    return np.maximum(counts / np.maximum(np.minimum(wanted, limit), 1), 1)


def _drawn(strides: np.ndarray, labels: ShardLabels, place: Place) -> _Drawn:
    """One step at random from each stride, so that no period of the log can skew the sample."""
    assert labels.bounds is not None
    rng = np.random.default_rng(place.steps.start)
    of_classes = [np.empty(0, np.int64)]
    for label in np.unique(labels.classes[labels.classes >= 0]):
        runs = np.flatnonzero(labels.classes == label)
        n_up_to = np.cumsum(np.diff(labels.bounds)[runs])
        n_strides = int(np.ceil(n_up_to[-1] / strides[label]))
        ranks = ((np.arange(n_strides) + rng.random(n_strides)) * strides[label]).astype(np.int64)
        ranks = ranks[ranks < n_up_to[-1]]
        nth_run = np.searchsorted(n_up_to, ranks, side="right")
        of_classes.append(labels.bounds[runs[nth_run] + 1] - (n_up_to[nth_run] - ranks))
    steps = np.sort(np.concatenate(of_classes))
    runs = np.searchsorted(labels.bounds, steps, side="right") - 1
    values = np.zeros(len(steps)) if labels.values is None else labels.values[runs]
    numbers = place.numbers(steps)
    times = numbers if place.times is None else place.times_of(steps)
    return _Drawn(steps, labels.classes[runs], values, place.episodes(steps), numbers, times)


def _numbered(*keys: np.ndarray) -> np.ndarray:
    """From 0, with a new number wherever any key changes."""
    return np.r_[0, np.cumsum(np.any([np.diff(key) != 0 for key in keys], axis=0))]


def _quantiles(positions: np.ndarray, weights: np.ndarray, n_parts: int) -> np.ndarray:
    """In which of so many parts of equal weight each position lies."""
    shares = np.arange(1, n_parts) / n_parts
    return np.searchsorted(np.quantile(positions, shares, method="inverted_cdf", weights=weights), positions)
