"""The ways of ordering a log's steps along which neighbours may be alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from pulse._data.source import Source, n_counted_steps
from pulse._shards.places import Place, Places

MAX_BLOCKS = 1_024  # along one axis
MIN_BLOCK_STEPS = 8  # along the log's own order
MAX_PHASES = 256  # of a cycle
MIN_TURNS = 2  # of a calendar's cycle. With fewer, it is no different from a drift
HOUR = 3_600
DAY = 24 * HOUR

Kind = Literal["log", "episodes", "time", "age", "cycle"]


class Axis(NamedTuple):
    """Puts each step at a position. Block b has those from b up to b + 1, and past the last they begin again."""

    kind: Kind
    n_blocks: int
    positions: Callable[[Place, np.ndarray], np.ndarray]  # of some of a shard's steps
    width: float  # of a block, in what its ruler measures
    pace: float  # the blocks that one step of a clock takes. Without a clock it is 0, and each step is a point

    @property
    def repeats(self) -> bool:
        """Whether the log passes each block again and again, as it does an hour of the day."""
        return self.kind in ("age", "cycle")

    @property
    def spans_episodes(self) -> bool:
        """Whether a block gathers steps from far apart in the log, by their time or their age."""
        return self.kind not in ("log", "episodes")


class Ruler(NamedTuple):
    """Measures where steps lie: by their numbers, their ages or their times."""

    measure: Callable[[Place, np.ndarray], np.ndarray]
    step: float  # what one step of a clock measures; 0 without a clock
    origin: float
    length: float

    def axis(self, kind: Kind, n_blocks: int, width: float) -> Axis:
        return Axis(kind, n_blocks, partial(_positions, self, width), width, self.step / width)

    def cycle(self, period: float, n_phases: int) -> Axis:
        return self.axis("cycle", n_phases, period / n_phases)

    def found_cycle(self, n_bins: float, bin_width: float) -> Axis:
        """The axis of a cycle that was found in a series of bins, and whose period is `n_bins` of them."""
        return self.cycle(n_bins * bin_width, min(math.ceil(n_bins), MAX_PHASES))


def along_log(source: Source, places: Places) -> Ruler:
    return Ruler(Place.numbers, 0 if places.step is None else 1, 0, n_counted_steps(source))


def along_age(places: Places) -> Ruler:
    return Ruler(Place.ages, 0 if places.step is None else 1, 0, places.longest_episode)


def along_time(places: Places) -> Ruler | None:
    if places.time_range is None:
        return None
    first, last = places.time_range
    step = places.step or 0
    return Ruler(Place.times_of, step, first, last - first + step) if last > first else None


def axes_of(source: Source, places: Places, periods: Sequence[float] = ()) -> list[Axis]:
    """The axes that a log has, with its own order first. `periods` are those of further cycles, in steps."""
    log = along_log(source, places)
    time = along_time(places)
    axes = [log.axis("log", *_blocks(log.length, MIN_BLOCK_STEPS))]
    if source.n_episodes > 1:
        axes.append(Ruler(Place.episodes, 0, 0, source.n_episodes).axis("episodes", *_blocks(source.n_episodes)))
        axes.append(along_age(places).axis("age", *_blocks(places.longest_episode)))
    if source.n_episodes > 1 and time:
        axes.append(time.axis("time", MAX_BLOCKS, time.length / (MAX_BLOCKS - 1)))
    if places.has_timestamps and time:
        axes += _calendar(time)
    return axes + [log.found_cycle(period, 1) for period in periods]


def _calendar(time: Ruler) -> Iterator[Axis]:
    from_1970 = time._replace(origin=0)
    # What is logged on the hour keeps to one step of a finer clock, so the phases of a day must be as fine.
    n_phases = int(np.clip(DAY / (time.step or HOUR), 24, 24 * 60))
    cycles = {
        DAY: from_1970.cycle(DAY, n_phases),
        7 * DAY: from_1970.cycle(7 * DAY, 7 * 24),
        31 * DAY: from_1970._replace(measure=_time_of_month).cycle(31 * DAY, 31),
        365 * DAY: from_1970.cycle(365.25 * DAY, 365),
    }
    return (axis for period, axis in cycles.items() if time.step < period <= time.length / MIN_TURNS)


def _blocks(length: float, min_width: int = 1) -> tuple[int, int]:
    """The number and the width of the blocks that cover this length."""
    width = max(math.ceil(length / MAX_BLOCKS), min_width)
    return math.ceil(length / width), width


def _positions(ruler: Ruler, width: float, place: Place, steps: np.ndarray) -> np.ndarray:
    measures = ruler.measure(place, steps)
    return (measures - ruler.origin if ruler.origin else measures) / width


def _time_of_month(place: Place, steps: np.ndarray) -> np.ndarray:
    seconds = place.times_of(steps)
    months = np.floor(seconds).astype("datetime64[s]").astype("datetime64[M]")
    return seconds - months.astype("datetime64[s]").astype(float)
