"""The steps that a forecast's search learns from, and which of them depend on each other."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._search.problem import Problem
from pulse._shards.outcomes import ShardLabels, runs_at
from pulse._shards.places import Place
from pulse._shards.vectors import RowVectors, ShardVectors
from pulse._targets.spans import SpanTarget

EVEN_SHARE = 0.2  # of the draws, which go to all steps alike, so that no step stands for too many
SPANS_PER_BLOCK = 2  # blocks of this length are taken to be independent
MIN_EPISODES = 16  # with fewer, stretches of the log stand in for them
N_STRETCHES = 32


class _Drawn(NamedTuple):
    """The steps that were drawn from one shard."""

    steps: np.ndarray  # counted from its own first one
    weights: np.ndarray
    classes: np.ndarray
    values: np.ndarray
    episodes: np.ndarray
    numbers: np.ndarray  # of the steps, in the whole log
    times: np.ndarray  # or the same numbers, in a log without times


@dataclass(frozen=True)
class Sample:
    """Some of the steps that count, in the log's order."""

    steps: list[np.ndarray]  # per shard
    classes: np.ndarray
    values: np.ndarray  # of a numeric target
    weights: np.ndarray  # the number of steps that each stands for
    blocks: np.ndarray  # numbered. Within one, spans overlap
    clusters: np.ndarray  # numbered: episodes, or long stretches
    folds: np.ndarray

    @classmethod
    def of(cls, problem: Problem, errors: RowVectors, n_rows: int) -> Self:
        """A step is drawn in proportion to its error, which gives the errors' sums their least variance."""
        labels = problem.labels
        log = labels.encoded
        mean_error = log.workers.total(_total_error, errors.shards).item() / problem.n_rows
        share = np.inf if n_rows == problem.n_rows else n_rows / problem.n_rows
        draw = partial(_drawn, share, mean_error)
        shards = log.workers.map(draw, labels.shards, errors.shards, log.places.shards)
        rows = _Drawn(*map(np.concatenate, zip(*shards, strict=True)))
        clusters = _numbered(rows.episodes)
        if clusters[-1] + 1 < MIN_EPISODES:
            clusters = _numbered(rows.episodes, _stretches(rows.weights, N_STRETCHES))
        folds = rows.episodes % N_FOLDS if labels.holds_out_episodes else _stretches(rows.weights, N_FOLDS)
        steps = [each.steps for each in shards]
        return cls(steps, rows.classes, rows.values, rows.weights, _blocks(problem, rows), clusters, folds)


def _sizes(errors: ShardVectors) -> np.ndarray:
    """The size of the error in each run of steps; 0 if the run does not count."""
    gradients, _ = np.hsplit(errors.of_cells(), 2)
    return np.append(np.linalg.norm(gradients, axis=1), 0)[errors.cell_of_row]


def _total_error(errors: ShardVectors) -> np.ndarray:
    assert errors.bounds is not None
    return np.array([_sizes(errors) @ np.diff(errors.bounds)])


def _drawn(share: float, mean_error: float, labels: ShardLabels, errors: ShardVectors, place: Place) -> _Drawn:
    """Each run gets its due of the draws, give or take one, and those are spread over it at random."""
    assert labels.bounds is not None
    assert errors.bounds is not None
    rng = np.random.default_rng(place.steps.start)
    counted = np.flatnonzero(errors.cell_of_row >= 0)
    starts = errors.bounds[counted]
    lengths = errors.bounds[counted + 1] - starts
    by_error = (1 - EVEN_SHARE) * _sizes(errors)[counted] / max(mean_error, 1e-300)
    chances = np.minimum(share * (EVEN_SHARE + by_error), 1)
    n_draws = (chances * lengths + rng.random(len(lengths))).astype(np.int64)
    runs = np.repeat(np.arange(len(lengths)), n_draws)
    nth = np.arange(len(runs)) - np.repeat(np.cumsum(n_draws) - n_draws, n_draws)
    steps = starts[runs] + ((nth + rng.random(len(runs))) * (lengths[runs] / n_draws[runs])).astype(np.int64)

    labelled = runs_at(labels.bounds, steps)
    values = np.zeros(len(steps)) if labels.values is None else labels.values[labelled]
    numbers = place.numbers(steps)
    times = numbers if place.times is None else place.times_of(steps)
    return _Drawn(steps, 1 / chances[runs], labels.classes[labelled], values, place.episodes(steps), numbers, times)


def _blocks(problem: Problem, rows: _Drawn) -> np.ndarray:
    outcome = problem.labels.outcome
    within = outcome.outlook.within if isinstance(outcome, SpanTarget) else None
    if within is None:
        return _numbered(rows.episodes)
    n_spans = rows.numbers / within if isinstance(within, int) else rows.times / within.total_seconds()
    return _numbered(rows.episodes, n_spans // SPANS_PER_BLOCK)


def _numbered(*keys: np.ndarray) -> np.ndarray:
    """From 0, with a new number wherever any key changes."""
    return np.r_[0, np.cumsum(np.any([np.diff(key) != 0 for key in keys], axis=0))]


def _stretches(weights: np.ndarray, n_parts: int) -> np.ndarray:
    """In which of so many stretches of equal weight each row lies."""
    return ((np.cumsum(weights) - weights) * n_parts / weights.sum()).astype(int)
