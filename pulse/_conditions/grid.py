"""The lags that a search scores all at once, and those that it moves a window's end to."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from pulse._data.timescale import ROUND_DURATIONS, Timescale

MAX_SINGLE_LAGS = 64  # a duration of more ticks is scored in bands
N_BANDS = 32
N_SPANS = 16  # the most windows that reach back from the latest step, for counts and absences
# The moves of a window's end, as shares of its width.
# A second move then ends within a hundredth of that width from the best place.
OUTWARD_MOVES = (1, 1 / 2, 1 / 4, 1 / 10, 1 / 25, 1 / 100)
INWARD_MOVES = (3 / 4, 1 / 2, 1 / 4, 1 / 10, 1 / 25, 1 / 100)
SHORT_MOVES = (1, 2, 4)  # in lags, where there are few. One at a time, an end would be patched with further rules
MOVE_SLACK = 0.35  # a move may be this much shorter or longer, to end on a round number


@dataclass(frozen=True)
class LagGrid:
    """Every lag, if there are few or they count steps. Otherwise bands that widen geometrically, with round ends.

    So the number of plain conditions does not grow with a finer clock.
    """

    horizon: int
    timescale: Timescale = field(default_factory=Timescale)

    @property
    def is_long(self) -> bool:
        """Whether there are so many lags that the data can seldom tell neighbours apart. Round ends then win."""
        return self.horizon > MAX_SINGLE_LAGS

    @property
    def has_bands(self) -> bool:
        return self.timescale.tick is not None and self.is_long

    @property
    def n_far_ends(self) -> int:
        """The number of far ends that a window chooses among, before it pays for their `precision`."""
        return N_BANDS if self.is_long and not self.has_bands else len(self.lags) - 1

    @cached_property
    def lags(self) -> list[range]:
        """The lags of each plain condition, from lag 0 up. Neighbouring bands share their end."""
        ends = self.geometric(1, self.horizon, N_BANDS) if self.has_bands else range(1, self.horizon + 1)
        bands = []
        for earlier, end in pairwise([-1, 0, *ends]):
            is_one_lag = end == earlier + 1
            bands.append(range(end if is_one_lag else earlier, end + 1))
        return bands

    @cached_property
    def spans(self) -> list[int]:
        """The furthest lags of the plain conditions that look at all of the recent past."""
        return self.geometric(1, self.horizon, N_SPANS, min_ratio=1.5) if self.horizon else []

    def position(self, lag: int) -> int:
        """The index in `lags` of the band that has this lag."""
        return min(bisect_left(self.lags, lag, key=lambda band: band[-1]), len(self.lags) - 1)

    def geometric(self, least: int, most: int, n_ends: int, min_ratio: float = 1) -> list[int]:
        """Up to `n_ends` lags from `least` to `most`, each about the same multiple of the one before."""
        ratio = max((most / least) ** (1 / n_ends), min_ratio)
        slack = ratio**0.35  # so that no two of them can meet
        between = most / ratio ** np.arange(1, n_ends)
        return sorted({least, most, *(self.roundest(lag / slack, lag * slack) for lag in between if lag > least)})

    def roundest(self, low: float, high: float) -> int:
        """The lag in this range that reads best, or the one nearest to it."""
        origin = self.timescale.origin
        middle = (low + high) / 2 - origin
        lags = (round(middle / unit) * unit + origin for unit in self._units)
        return next((lag for lag in lags if low <= lag <= high), round(middle) + origin)

    def moved(self, end: int, outward: int, width: int) -> Iterator[int]:
        """Other places for the end of a window. `outward` is 1 for the far end, and -1 for the near one."""
        if not self.is_long:
            steps = [step for step in SHORT_MOVES if step == 1 or 4 * step <= width]
            return (end + sign * step for step in steps for sign in (-1, 1))
        moves = [share * width for share in OUTWARD_MOVES] + [-share * width for share in INWARD_MOVES]
        ranges = (sorted(end + outward * move * (1 + slack) for slack in (-MOVE_SLACK, MOVE_SLACK)) for move in moves)
        lags = {end - 1, end + 1} if width * OUTWARD_MOVES[-1] < 1 or not self.has_bands else set()
        lags.update(min(max(self.roundest(*each), 1), self.horizon) for each in ranges)
        return iter(sorted(lags - {end}))

    def precision(self, lag: int) -> float:
        """In nats, what it takes to name a lag among those of its size. A round one takes least."""
        ticks = lag - self.timescale.origin
        if not self.is_long or ticks == 0 or lag == self.horizon:
            return 0
        return math.log(ticks // next(unit for unit in self._units if ticks % unit == 0))

    @cached_property
    def _units(self) -> list[int]:
        """The round units of a lag, in ticks, the longest first."""
        decimal = [digit * 10**power for power in range(16) for digit in (1, 2, 5)]
        tick = self.timescale.tick
        day = pd.Timedelta(days=1)
        if tick is None or day % tick:
            return decimal[::-1]
        up_to_a_day = [duration // tick for duration in ROUND_DURATIONS if not duration % tick]
        return sorted({1, *up_to_a_day, *(days * (day // tick) for days in decimal[:15])}, reverse=True)


def overlap(one: range, other: range) -> bool:
    """Whether they have a lag in common."""
    return one.start < other.stop and other.start < one.stop
