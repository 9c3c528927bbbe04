"""Which rules hold for each episode of a log at one moment."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._conditions.predicate import Alphabets, Clause
from pulse._data.alphabet import MISSING, STARTS
from pulse._data.chunk import Chunk
from pulse._data.moments import Moment, moment_in
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._forecasts.checks import Checks
from pulse._forecasts.seen import BegunEpisodes, SeenRows
from pulse._rules.rule_set import RuleSet
from swar._kernels.intervals import ALL, FIRST


class Snapshot(NamedTuple):
    episodes: BegunEpisodes
    activations: np.ndarray  # episodes x rules: where a rule holds, the product of its scalars, or 1
    predictions: np.ndarray  # per episode, its classes' probabilities or its number


def snapshot(rule_set: RuleSet[Any], source: Source, workers: Workers, at: Any = None) -> Snapshot:
    rule_set.require_readable(source)
    checks = Checks(rule_set)
    moment = None if at is None else moment_in(source, at, "--at (at=)")
    if moment is None and source.strays.stretches:
        advice = "Unless --at (at=) says otherwise, a forecast is as of the log's last time."
        warnings.warn(f"The time {source.strays.example} lies far from all others. {advice}", stacklevel=3)
    log = rule_set.untied(source)
    episodes = BegunEpisodes.of(log, moment, workers)
    look_back = _LookBack(
        checks, rule_set.alphabets, rule_set.schema.attributes, log.tick, moment, episodes.first_rows, episodes.now
    )
    tally = _Tally(checks, len(episodes.names))
    for of_chunk in workers.map_chunks(look_back, log, rule_set.channels_used):
        tally.add(of_chunk)
    activations = tally.activations()
    return Snapshot(episodes, activations, rule_set.target.predictions(rule_set.scores(activations)))


class _Events(NamedTuple):
    """One channel's, among the seen rows of a chunk."""

    episodes: np.ndarray  # their positions among those that have begun
    lags: np.ndarray
    values: np.ndarray  # positions in the channel's alphabet; for a scalar's channel, numbers


class _Found(NamedTuple):
    """In one chunk."""

    by_clause: list[tuple[np.ndarray, np.ndarray]]  # some episodes, and how many events of each meet the clause
    recent_numbers: list[_Events]


@dataclass(frozen=True)
class _LookBack:
    """Checks the clauses on one chunk. `first_rows` and `now` are those of `BegunEpisodes`."""

    checks: Checks
    alphabets: Alphabets
    attributes: tuple[Hashable, ...]
    tick: pd.Timedelta | None
    at: Moment | None
    first_rows: np.ndarray
    now: np.ndarray

    def __call__(self, chunk: Chunk) -> _Found:
        seen = SeenRows.of(chunk, self.tick, self.at)
        episodes = np.searchsorted(self.first_rows, chunk.first_row + seen.rows, side="right") - 1
        lags = self.now[episodes] - seen.ticks + 1
        is_first_row = chunk.first_row + seen.rows == self.first_rows[episodes]

        def symbols(name: Hashable) -> _Events:
            alphabet = self.alphabets[name]
            if alphabet == STARTS:
                positions = np.zeros_like(seen.rows)
            else:
                positions = alphabet.positions(chunk.column(name))[seen.rows]
            is_event = positions != MISSING
            if alphabet == STARTS or name in self.attributes:
                is_event &= is_first_row
            return _Events(episodes[is_event], lags[is_event], positions[is_event])

        def recent_numbers(name: Hashable) -> _Events:
            numbers = chunk.column(name).numbers()[seen.rows]
            is_recent = ~np.isnan(numbers) & (lags <= self.checks.number_reach)
            return _Events(episodes[is_recent], lags[is_recent], numbers[is_recent])

        events = {name: symbols(name) for name in {clause.channel for clause in self.checks.clauses}}
        by_clause = [_matches(clause, events[clause.channel]) for clause in self.checks.clauses]
        return _Found(by_clause, list(map(recent_numbers, self.checks.number_channels)))


def _matches(clause: Clause, events: _Events) -> tuple[np.ndarray, np.ndarray]:
    if clause.among == ALL:
        in_window = np.flatnonzero((events.lags >= clause.lags.start) & (events.lags < clause.lags.stop))
        episodes = events.episodes[in_window]
        return np.unique(episodes[np.isin(events.values[in_window], clause.positions)], return_counts=True)
    changes = np.diff(events.episodes, prepend=-1) if clause.among == FIRST else np.diff(events.episodes, append=-1)
    outermost = np.flatnonzero(changes)
    return events.episodes[outermost], np.isin(events.values[outermost], clause.positions)


class _Tally:
    """Puts the chunks' findings together, in their order."""

    def __init__(self, checks: Checks, n_episodes: int) -> None:
        self._checks = checks
        self._counts = np.zeros((len(checks.clauses), n_episodes), np.int64)
        self._has_value = np.zeros(self._counts.shape, bool)
        self._number_sums = np.zeros((n_episodes, checks.number_reach, len(checks.number_channels)))
        self._n_numbers = np.zeros(self._number_sums.shape)

    def add(self, found: _Found) -> None:
        for number, (clause, (episodes, counts)) in enumerate(zip(self._checks.clauses, found.by_clause, strict=True)):
            if clause.among == ALL:
                self._counts[number, episodes] += counts
            else:
                is_settled = self._has_value[number, episodes] & (clause.among == FIRST)
                self._counts[number, episodes[~is_settled]] = counts[~is_settled]
                self._has_value[number, episodes] = True
        for channel, (episodes, lags, numbers) in enumerate(found.recent_numbers):
            np.add.at(self._number_sums[..., channel], (episodes, -lags), numbers)
            np.add.at(self._n_numbers[..., channel], (episodes, -lags), 1)

    def activations(self) -> np.ndarray:
        checks = self._checks
        holds = self._counts >= np.array([clause.at_least for clause in checks.clauses])[:, None]
        holds ^= np.array([clause.negated for clause in checks.clauses], bool)[:, None]
        activations = np.empty((holds.shape[1], len(checks.of_rules)))
        for rule, clauses in enumerate(checks.of_rules):
            activations[:, rule] = holds[clauses].all(axis=0)
        if checks.factors:
            means = self._number_sums / np.where(self._n_numbers, self._n_numbers, np.nan)
            activations *= [checks.products(recent) for recent in means]
        return activations
