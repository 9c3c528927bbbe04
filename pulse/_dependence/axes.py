"""The ways of ordering a log's steps along which neighbours may be alike."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._data.source import Source, n_counted_steps
from pulse._shards.places import Place, Places

MAX_BLOCKS = 1_024
MIN_BLOCK_STEPS = 8
MAX_PHASES = 256  # of a cycle
HOUR = 3_600


class Axis(NamedTuple):
    """Puts each step at a position. Block b has those from b up to b + 1, and past the last they begin again."""

    n_blocks: int
    positions: Callable[[Place, np.ndarray], np.ndarray]  # of some of a shard's steps
    pace: float = 0  # the blocks that one step of a clock takes
    follows_log: bool = False  # whether a block is one stretch of the log's steps
    repeats: bool = False  # whether the log passes each block again and again, as it does an hour of the day
    is_age: bool = False


def axes_of(source: Source, places: Places, periods: Sequence[float] = ()) -> list[Axis]:
    """The log's own order comes first. `periods` are those of further cycles, in steps."""
    step = places.step
    axes = [_along_log(n_counted_steps(source), step is not None)]
    if source.n_episodes > 1:
        n_blocks, width = _blocks(source.n_episodes)
        axes.append(Axis(n_blocks, partial(_by_episode, width), follows_log=True))
        n_blocks, width = _blocks(places.longest_episode)
        axes.append(Axis(n_blocks, partial(_by_age, width), (step is not None) / width, repeats=True, is_age=True))
    if source.n_episodes > 1 and places.time_range and (span := np.ptp(places.time_range) + (step or 0)) > 0:
        length = span / (MAX_BLOCKS - 1)
        axes.append(Axis(MAX_BLOCKS, partial(_by_time, places.time_range[0], length), (step or 0) / length))
    if places.has_timestamps and places.time_range:
        midnight = places.time_range[0] // (24 * HOUR) * 24 * HOUR
        for n_hours in (24, 7 * 24):
            if (step or 0) < n_hours * HOUR < np.ptp(places.time_range):
                axes.append(Axis(n_hours, partial(_by_time, midnight, HOUR), (step or 0) / HOUR, repeats=True))
    for period in periods:
        n_phases = min(math.ceil(period), MAX_PHASES)
        width_of_phase = period / n_phases
        pace = (step is not None) / width_of_phase
        axes.append(Axis(n_phases, partial(_by_step, width_of_phase), pace, repeats=True))
    return axes


def _along_log(n_steps: int, has_clock: bool) -> Axis:
    n_blocks, width = _blocks(n_steps, MIN_BLOCK_STEPS)
    return Axis(n_blocks, partial(_by_step, width), has_clock / width, follows_log=True)


def _blocks(length: int, min_width: int = 1) -> tuple[int, int]:
    """Their number and their width."""
    width = max(math.ceil(length / MAX_BLOCKS), min_width)
    return math.ceil(length / width), width


def _by_step(width: float, place: Place, steps: np.ndarray) -> np.ndarray:
    return place.numbers(steps) / width


def _by_episode(width: int, place: Place, steps: np.ndarray) -> np.ndarray:
    return place.episodes(steps) / width


def _by_age(width: int, place: Place, steps: np.ndarray) -> np.ndarray:
    return place.ages(steps) / width


def _by_time(origin: float, length: float, place: Place, steps: np.ndarray) -> np.ndarray:
    return np.maximum(place.times_of(steps) - origin, 0) / length
