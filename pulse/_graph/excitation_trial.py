"""What scrutiny needs of one kind of event. Its rate is constant over runs of steps, so quiet steps cost nothing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from pulse._dependence import cycles
from pulse._dependence.axes import Axis
from pulse._dependence.neighbourhoods import Neighbourhoods, neighbourhood_length, neighbourhood_starts
from pulse._dependence.sums import Column, column_sums
from pulse._graph.excitation import TargetFit
from pulse._graph.excitation_shards import Cause, Occurrences, Rates, Trigger
from pulse._graph.scrutiny import Outline
from pulse._shards.event_parts import EventPart
from pulse._shards.outcomes import merged, runs_at
from pulse._shards.places import Place


class _Request(NamedTuple):
    """What the shards are told of a trial."""

    target: int
    is_censored: bool
    neighbourhood_length: int
    model: Rates  # of the trusted causes
    suspects: Sequence[Cause]
    units: np.ndarray  # of their counts


class _Runs(NamedTuple):
    """Of one shard's steps. Each lies in one episode, and has one rate and one error."""

    bounds: np.ndarray
    neighbourhoods: Neighbourhoods
    moments: np.ndarray


@dataclass(frozen=True)
class ExcitationTrial:
    """A `Trial` whose features are the target's causes."""

    triggers: Sequence[Trigger]
    number: int
    node: str
    target: TargetFit
    is_censored: bool
    horizon: int

    @property
    def is_exempt(self) -> np.ndarray:
        return np.array([self.triggers[cause.trigger].node in (None, self.node) for cause in self.target.causes], bool)

    def count_sources(self, is_trusted: np.ndarray) -> int:
        """The other nodes that have a trusted cause."""
        causes = compress(self.target.causes, is_trusted & ~self.is_exempt)
        return len({self.triggers[cause.trigger].node for cause in causes})

    def outline(self) -> Callable[..., Outline]:
        return partial(_outline, self.number)

    def sums(self, is_trusted: np.ndarray, axes: Sequence[Axis]) -> Callable[..., np.ndarray]:
        fit = self.target.fit
        mixture = self.target.mixture
        causes = self.target.causes
        assert fit is not None
        assert mixture is not None
        is_free = np.r_[True, is_trusted]
        offspring = mixture.solve(fit.offspring, is_free).offspring
        exposures = self.target.exposures_of(causes)
        model = Rates(list(compress(causes, is_trusted)), (offspring / exposures)[is_free])
        suspects = list(compress(causes, ~is_trusted))
        # The bound for rare events takes each to add about 1 to a score.
        units = (mixture.typical_pulls(offspring) * exposures)[~is_free]
        request = _Request(self.number, self.is_censored, neighbourhood_length(self.horizon), model, suspects, units)
        return partial(_sums, self.triggers, request, axes)

    def gains(self, features: np.ndarray, of_scores: np.ndarray) -> np.ndarray:
        """A cause can only raise the rate."""
        return of_scores.clip(0)


def _outline(target: int, place: Place, part: EventPart, occurrences: Occurrences) -> Outline:
    """A bin is one step in a dense log, and else as short as fits the shard into one spectrum."""
    n_steps = len(place.steps)
    width = min(math.ceil(n_steps / cycles.MAX_STEPS), n_steps // part.n_busy_steps)
    return Outline(occurrences.of_targets[target], None, width)


def _sums(
    triggers: Sequence[Trigger],
    request: _Request,
    axes: Sequence[Axis],
    place: Place,
    part: EventPart,
    occurrences: Occurrences,
) -> np.ndarray:
    runs = _runs(triggers, request, place, part, occurrences)
    cells = np.arange(len(runs.moments), dtype=np.int32)
    of_all_steps = Column(cells[runs.neighbourhoods.lengths > 0], None, runs.moments)
    table = [column_sums([of_all_steps], runs.bounds, cells, place, axes)]
    for cause, unit in zip(request.suspects, request.units, strict=True):
        bounds, cells = _finer(runs, _changes(triggers, [cause], place, part))
        own = np.flatnonzero(cells >= 0).astype(np.int32)
        counts = Rates([cause], np.array([0, 1 / unit])).at(triggers, part, bounds[own])
        values = runs.neighbourhoods.of_pieces(cells[own], np.diff(bounds)[own]).centred(counts)
        table.append(column_sums([Column(own, values, runs.moments)], bounds, cells, place, axes))
    return np.vstack(table)


def _runs(
    triggers: Sequence[Trigger], request: _Request, place: Place, part: EventPart, occurrences: Occurrences
) -> _Runs:
    events = occurrences.of_targets[request.target]
    skipped = occurrences.skipped(request.is_censored)
    # Only a neighbourhood with an event can say when events come, so no other counts or needs bounds of its own.
    busy_starts = neighbourhood_starts(place, events, request.neighbourhood_length)
    busy_ends = busy_starts + request.neighbourhood_length
    changes = _changes(triggers, request.model.causes, place, part)
    cuts = [place.starts, busy_starts, busy_ends, events, events + 1, skipped, skipped + 1, changes]
    n_steps = len(place.steps)
    bounds = merged([np.array([n_steps]), *(each.clip(0, n_steps) for each in cuts)])

    starts = neighbourhood_starts(place, bounds[:-1], request.neighbourhood_length)
    lengths = np.diff(bounds) * np.isin(starts, busy_starts)
    lengths[np.searchsorted(bounds, skipped)] = 0
    rates = request.model.at(triggers, part, bounds[:-1])
    errors = -rates
    errors[np.searchsorted(bounds, events)] += 1
    # A cause adds to the rate, so the likelihood's slope counts each error in units of the rate.
    neighbourhoods = Neighbourhoods.of(starts, lengths, 1 / rates)
    return _Runs(bounds, neighbourhoods, neighbourhoods.moments(errors / rates))


def _finer(runs: _Runs, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of pieces over which a suspect is constant too, and the run that each piece lies in.

    That is -1 where nothing counts, or where the suspect is constant over the whole neighbourhood.
    """
    of_runs = runs.neighbourhoods.of_runs
    has_change = np.zeros(of_runs[-1] + 1, bool)
    has_change[of_runs[runs_at(runs.bounds, changes)]] = True
    is_wanted = has_change[of_runs] & (runs.neighbourhoods.lengths > 0)
    firsts = np.flatnonzero(is_wanted | np.r_[True, is_wanted[:-1]])
    bounds = merged([runs.bounds[firsts], runs.bounds[-1:], changes])
    n_pieces = np.diff(np.searchsorted(bounds, runs.bounds[firsts]), append=len(bounds) - 1)
    return bounds, np.repeat(np.where(is_wanted[firsts], firsts, -1).astype(np.int32), n_pieces)


def _changes(triggers: Sequence[Trigger], causes: Sequence[Cause], place: Place, part: EventPart) -> np.ndarray:
    """The steps at which an event enters or leaves one of these windows. Without a clock, any step may be one."""
    if place.step is None:
        return np.arange(len(place.steps))
    windows = [cause.window(triggers) for cause in causes]
    lists = [window.steps_after(part, lag) for window in windows for lag in window.edges.tolist()]
    return np.concatenate([np.empty(0, np.int64), *lists])
