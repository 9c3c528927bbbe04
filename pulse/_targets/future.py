"""What follows each step of a log. One pass lists the target's events, so that a chunk can look past its own end."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.spacing import ticks_of_rows
from pulse._data.timescale import MICROSECOND
from pulse._execution.workers import Workers
from pulse._shards.event_axis import EventAxis
from pulse._shards.event_encoding import Untied
from pulse._targets.endings import ends_of_finished_episodes, gather_at_ends
from pulse._targets.outlook import Length, Outlook
from pulse._targets.prelude import end_of_prelude


class _Listed(NamedTuple):
    """Steps are numbered through the whole log. A time is in steps on a clock, and else in microseconds."""

    event_steps: np.ndarray
    event_times: np.ndarray
    amounts: np.ndarray
    episode_ends: np.ndarray  # their last steps
    end_times: np.ndarray


class Future:
    """An episode is observed up to its last row. One that is over is observed for as long as the log is."""

    def __init__(self, outlook: Outlook, log: Untied, workers: Workers) -> None:
        self.outlook = outlook
        self._tick = log.tick
        self._hides_ties = log.hides_ties
        self._within = np.inf if outlook.within is None else _as_number(outlook.within)
        self._lead = _as_number(outlook.lead)
        chunks = workers.map_chunks(partial(_listed, outlook), log, outlook.channels)
        listed = _Listed(*map(np.concatenate, zip(*chunks, strict=True)))
        self.event_steps = listed.event_steps
        self.event_positions = listed.event_times if outlook.is_in_time else listed.event_steps
        self._totals_before = np.r_[0, np.cumsum(listed.amounts)]
        self._episode_ends = listed.episode_ends
        # NumPy orders complex numbers by their real parts first, so one search finds a time in its episode.
        self._event_keys = self._episodes_of(listed.event_steps) + 1j * listed.event_times
        self._observed_until = self._ends_of_observation(listed, log, workers)
        self._observed_from = np.zeros(len(listed.episode_ends), np.int64)
        self.end_of_prelude: pd.Timestamp | None = None
        if (first_event := end_of_prelude(log, listed.event_times, workers)) is not None:
            self._observed_from = listed.episode_ends - (listed.end_times - first_event) - 1
            self.end_of_prelude = pd.Timestamp(0) + first_event * pd.Timedelta(log.source.schema.step)

    def totals(self, chunk: Chunk) -> np.ndarray:
        """Of the amounts in each step's span; NaN where the span was not observed to its end."""
        first, past, is_observed = self.spans(chunk)
        return np.where(is_observed, self._totals_before[past] - self._totals_before[first], np.nan)

    def spans(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per step: its span's first event and the one after its last, in `event_steps`; and whether it was observed.

        A span that was cut short does not count even if the event came in time, or events would seem too likely.
        """
        seen = self._last_steps_seen(chunk)
        episodes = self._episodes_of(seen)
        if self.outlook.is_in_time:
            start = ticks_of_rows(chunk, MICROSECOND) + self._lead
            stop = start + self._within
            first = self._n_events_up_to_step(seen)
            if self._lead:
                first = np.maximum(first, self._n_events_up_to_time(episodes, start))
            past = self._n_events_up_to_time(episodes, stop)
        else:
            stop = seen + self._lead + self._within
            first = self._n_events_up_to_step(seen + self._lead)
            past = self._n_events_up_to_step(np.minimum(stop, self._episode_ends[episodes]))
        is_observed = (stop <= self._observed_until[episodes]) & (seen >= self._observed_from[episodes])
        is_observed &= ~chunk.timeline.stretches.mask(len(chunk))
        return np.minimum(first, past), past, is_observed

    def positions(self, chunk: Chunk) -> np.ndarray:
        """Of each step, in what the span is measured in: steps, or microseconds."""
        return ticks_of_rows(chunk, MICROSECOND) if self.outlook.is_in_time else self._last_steps_seen(chunk)

    def changes(self, chunk: Chunk) -> np.ndarray:
        """The steps of a chunk on a clock at which an event enters or leaves the span, or that is first cut short."""
        reach = self._lead + self._within
        steps = np.r_[self.event_steps - reach, self.event_steps - self._lead, self._observed_from]
        if self.outlook.within is not None:
            steps = np.r_[steps, self._observed_until - reach + 1]
        steps = steps - chunk.first_step
        return np.unique(steps[(steps > 0) & (steps < len(chunk))]).astype(np.int64)

    def _ends_of_observation(self, listed: _Listed, log: Untied, workers: Workers) -> np.ndarray:
        """Per episode, in what the span is measured in."""
        if self.outlook.within is None:
            return np.full(len(listed.episode_ends), np.inf)
        own_ends = listed.end_times if self.outlook.is_in_time else listed.episode_ends
        shares_a_calendar = self.outlook.is_in_time or isinstance(log.source.schema.step, pd.Timedelta)
        left_of_log = listed.end_times.max() - listed.end_times if shares_a_calendar else np.inf
        are_over = np.isin(listed.episode_ends, ends_of_finished_episodes(log, workers))
        are_over[self._ended_by_the_target(own_ends, log, workers)] = True
        return own_ends + np.where(are_over, left_of_log, 0)

    def _ended_by_the_target(self, ends: np.ndarray, log: Untied, workers: Workers) -> np.ndarray:
        """The episodes that stop soon after an event, if many do. The rows that foretell it would else not count."""
        last_whole_spans = ends - self._lead - self._within
        episodes = self._episodes_of(self.event_steps)
        is_near_end = self.event_positions > last_whole_spans[episodes]
        n_rows_near_ends = sum(workers.map_chunks(partial(self._n_rows_after, last_whole_spans), log, []))
        chance = n_rows_near_ends / log.source.n_events
        does_end = is_near_end.any() and gather_at_ends(is_near_end.sum(), len(episodes), chance)
        return episodes[is_near_end & does_end]

    def _n_rows_after(self, limits: np.ndarray, chunk: Chunk) -> int:
        steps = EventAxis(chunk, None, hides_ties=False).steps
        positions = ticks_of_rows(chunk, MICROSECOND) if self.outlook.is_in_time else steps
        return int(np.sum((positions > limits[self._episodes_of(steps)])[chunk.n_context :]))

    def _last_steps_seen(self, chunk: Chunk) -> np.ndarray:
        if chunk.schema.step is None:
            return chunk.first_step + EventAxis(chunk, self._tick, self._hides_ties).tie_ends
        if chunk.run_starts is not None:
            return chunk.first_step + chunk.run_starts
        chunk.timeline.require_few_steps()
        return chunk.first_step + np.arange(len(chunk))

    def _episodes_of(self, steps: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._episode_ends, steps)

    def _n_events_up_to_step(self, steps: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.event_steps, steps, side="right")

    def _n_events_up_to_time(self, episodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        keys = episodes.astype(complex)
        keys.imag = times  # 1j times infinity would have no real part
        return np.searchsorted(self._event_keys, keys, side="right")


def _as_number(length: Length) -> int:
    return length // MICROSECOND if isinstance(length, pd.Timedelta) else length


def _listed(outlook: Outlook, chunk: Chunk) -> _Listed:
    axis = EventAxis(chunk, None, hides_ties=False)
    step = chunk.schema.step
    tick = MICROSECOND if outlook.is_in_time else step
    times = ticks_of_rows(chunk, tick) if isinstance(tick, pd.Timedelta) else axis.steps
    is_own = np.arange(len(times)) >= chunk.n_context
    amounts = outlook.amounts(chunk)
    is_event = is_own & (amounts != 0)
    is_last = is_own & axis.ends_episode
    return _Listed(axis.steps[is_event], times[is_event], amounts[is_event], axis.steps[is_last], times[is_last])
