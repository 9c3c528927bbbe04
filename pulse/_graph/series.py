"""Which lagged channels predict each numeric target, linearly, given all the others."""

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from pulse._data.alphabet import Alphabet
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._graph.edge import Edge
from pulse._graph.scrutiny import trusted_features
from pulse._graph.series_checks import checked_evidence
from pulse._graph.series_factors import select_given_factors
from pulse._graph.series_selection import MAX_WEIGHTS, Moments, select
from pulse._graph.series_shards import CompactLog, Layout, Number, centred, gram_of_shard, shard_jobs
from pulse._graph.series_stability import evidence_alone
from pulse._graph.series_timing import evidence_of_timing
from pulse._graph.series_trial import SeriesTrial
from pulse._search.costs import FALSE_ALARM_RATE
from pulse._shards.bit_parts import step_ranges
from pulse._shards.places import Places

MAX_LAGGED_COLUMNS = 4_096  # their Gram matrix takes 134 MB, and each row costs the square of their number


def count_lagged_columns(
    source: Source, targets: Sequence[Hashable], alphabets: Mapping[Hashable, Alphabet], horizon: int
) -> int:
    """`series_edges` is for at most MAX_LAGGED_COLUMNS."""
    return _layout(source, targets, alphabets, horizon).n_columns


def series_edges(
    source: Source, targets: Sequence[Hashable], alphabets: Mapping[Hashable, Alphabet], horizon: int, workers: Workers
) -> list[Edge]:
    """An edge for each series of `alphabets` that predicts a target, at its strongest lag. The strongest come first.

    One pass over the log's shards gives the sums that the search needs, and a few more check its result.
    """
    layout = _layout(source, targets, alphabets, horizon)
    is_source = np.ones(layout.n_series, bool)
    is_source[: layout.n_targets] = [name in alphabets for name in targets]
    offered = layout.n_series + np.flatnonzero(np.tile(is_source, layout.horizon))
    if not len(targets) or not len(offered):
        return []

    log = CompactLog(source, layout.horizon)
    shards = workers.hold_shards(partial(shard_jobs, layout), log, layout.channels, layout.horizon)
    places = Places(log, step_ranges, layout.horizon, workers)
    gram = workers.total(partial(gram_of_shard, layout.n_columns), shards)
    moments = Moments(centred(gram), max(int(gram[0, 0]), 1), layout.n_targets)
    cost = _cost(len(offered), layout.n_targets)

    lagged_numbers = offered[offered % layout.n_series < len(layout.numbers)].reshape(layout.horizon, -1)
    fits = select_given_factors(moments, lagged_numbers, partial(select, offered=offered, cost=cost))
    selection, factors = fits[0]
    if np.count_nonzero(selection.weights) >= MAX_WEIGHTS:
        warnings.warn(f"The search stopped at {MAX_WEIGHTS:,} lagged effects, so edges may be missing.", stacklevel=2)
    alone = evidence_alone(moments, selection.weights, layout.n_series, fits)
    evidence = checked_evidence(selection, factors, cost, shards, workers) * (alone > cost)
    by_lag = evidence.reshape(layout.horizon + 1, layout.n_series, layout.n_targets)
    timing = evidence_of_timing(selection, factors, layout.n_series, places.shards, shards, workers)

    means = gram[0, 1:] / moments.n_rows
    trials = []
    for target, weights in enumerate(selection.weights.T):
        sources = np.flatnonzero(by_lag[..., target].any(axis=0))
        trials.append(SeriesTrial(layout.n_series, moments, means, target, weights, sources, timing[sources, target]))
    trusted = trusted_features(trials, cost, source, places, [shards], workers)
    for trial, is_trusted in zip(trials, trusted, strict=True):
        by_lag[:, trial.sources[~is_trusted], trial.target] = 0
    return _edges(layout, by_lag)


def _layout(
    source: Source, targets: Sequence[Hashable], alphabets: Mapping[Hashable, Alphabet], horizon: int
) -> Layout:
    others = [name for name in alphabets if name not in targets and name not in source.schema.attributes]
    numbers = [Number.learn(source, name) for name in [*targets, *(name for name in others if alphabets[name].numeric)]]
    symbols = {name: alphabets[name] for name in others if not alphabets[name].numeric}
    # No lag reaches past the longest episode, so further ones would only cost time and significance.
    return Layout(numbers, symbols, len(targets), min(horizon, source.longest_episode - 1))


def _cost(n_offered: int, n_targets: int) -> float:
    """What `Costs` asks of one condition, with the targets as outcomes."""
    return math.log(2 * n_targets / FALSE_ALARM_RATE) + math.log(2 * n_offered)


def _edges(layout: Layout, by_lag: np.ndarray) -> list[Edge]:
    """From the evidence, as lags x series x targets."""
    lags = by_lag.argmax(axis=0)
    strengths = by_lag.max(axis=0)
    names = layout.names
    edges = [
        Edge(names[series], names[target], int(lags[series, target]), float(strengths[series, target]))
        for series, target in np.argwhere(strengths > 0)
    ]
    return sorted(edges, key=lambda edge: -edge.strength)
