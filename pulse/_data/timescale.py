"""What a lag counts: steps, or time."""

import datetime
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._features import Condition, Window
from pulse._limits import MAX_DURATION

Horizon: TypeAlias = int | str | datetime.timedelta | np.timedelta64

MICROSECOND = pd.Timedelta(1, "us")
# The lengths that people count time in, up to a day. Each decade has about three.
ROUND_DURATIONS = [
    *(digit * 10**power * MICROSECOND for power in range(6) for digit in (1, 2, 5)),
    *(pd.Timedelta(count, unit) for unit in ("s", "min") for count in (1, 2, 5, 10, 30)),
    *(pd.Timedelta(count, "h") for count in (1, 2, 6, 12, 24)),
]
HORIZON_DIGITS = 9  # times are read to this many digits of the horizon, so that a shard's times fit in 64 bits


@dataclass(frozen=True)
class Timescale:
    """A search counts lags in whole ticks, from 1 up. Without a `tick`, they are steps and users see them as such.

    On a clock, a tick is a step. Between events, lag 1 is the time of the latest earlier event.
    """

    tick: pd.Timedelta | None = None
    between_events: bool = False

    @classmethod
    def learn(cls, horizon: Horizon, source: Source, workers: Workers) -> Self:
        if (duration := as_duration(horizon)) is None:
            return cls()
        require_timestamps(source)
        if (step := source.schema.step) is None:
            return cls(resolution(source, workers, duration), between_events=True)
        if duration < step:
            raise ValueError(f"The horizon {horizon!r} is below the step. Lengthen it, or choose a shorter step.")
        return cls(step)

    @property
    def origin(self) -> int:
        """The lag that stands for no time at all."""
        return int(self.between_events)

    def furthest_lag(self, horizon: Horizon) -> int:
        duration = as_duration(horizon)
        return int(horizon) if duration is None else self._in_ticks(duration)  # type: ignore[arg-type]

    def in_time(self, condition: Condition) -> Condition:
        """As users see it. Lag 0, the step itself, stays a number."""
        return condition._replace(lag=_each_end(self._in_time, condition.lag)) if self.tick else condition

    def in_ticks(self, condition: Condition) -> Condition:
        return condition._replace(lag=_each_end(self._in_ticks, condition.lag)) if self.tick else condition

    def _in_time(self, lag: int | None) -> Any:
        return (lag - self.origin) * self.tick if lag and self.tick else lag

    def _in_ticks(self, lag: Any) -> Any:
        return lag // self.tick + self.origin if self.tick and isinstance(lag, datetime.timedelta) else lag


def _each_end(convert: Any, lag: Any) -> Any:
    return Window(*map(convert, lag)) if isinstance(lag, tuple) else convert(lag)


def as_duration(horizon: object) -> pd.Timedelta | None:
    """None for anything that is not meant as one."""
    if not isinstance(horizon, str | datetime.timedelta | np.timedelta64):
        return None
    has_unit = not isinstance(horizon, str) or ":" in horizon or any(map(str.isalpha, horizon))
    try:
        duration = pd.Timedelta(horizon) if has_unit else pd.NaT
    except ValueError:
        duration = pd.NaT
    if not MICROSECOND <= duration <= MAX_DURATION:
        raise ValueError(
            "horizon must be a whole number of steps, or a duration of up to 100 years "
            f"such as '90s', '10min', '12h' or '60D', not {horizon!r}."
        )
    return duration.as_unit("us")


def require_timestamps(source: Source) -> None:
    if (time := source.schema.time) is None:
        raise ValueError("A duration as the horizon needs a time column. Name it with --time (time=).")
    if source.untied_chunks([])[0]().timeline.keys[time].dtype.kind not in "mM":
        raise ValueError(
            f"A duration as the horizon needs times, but column {time!r} holds numbers. "
            "Give their unit with --time-unit (time_unit=)."
        )


def resolution(source: Source, workers: Workers, horizon: pd.Timedelta) -> pd.Timedelta:
    """The longest round duration of which all times are multiples, in a log without a clock."""
    finest = MICROSECOND * 10 ** max(int(math.log10(horizon / MICROSECOND)) - HORIZON_DIGITS, 0)
    common = finest * math.gcd(*workers.map_chunks(partial(_common_divisor, finest), source, []))
    return max(each for each in ROUND_DURATIONS if not common % each)


def longest_span(source: Source, workers: Workers, timescale: Timescale) -> int:
    """The greatest age of an episode in a log without a clock, as a lag."""
    longest = 0
    start = 0
    for starts, ends, continues in workers.map_chunks(partial(_episode_spans, timescale.tick), source, [], context=1):
        if continues:
            starts[0] = start
        start = starts[-1]
        longest = max(longest, int((ends - starts).max()))
    return longest + timescale.origin


def _episode_spans(tick: pd.Timedelta, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, bool]:
    ticks = ticks_of_rows(chunk, tick)
    timeline = chunk.timeline
    return ticks[timeline.episode_starts], ticks[timeline.episode_lengths.cumsum() - 1], chunk.n_context > 0


def _common_divisor(tick: pd.Timedelta, chunk: Chunk) -> int:
    return int(np.gcd.reduce(ticks_of_rows(chunk, tick)))


def ticks_of_rows(chunk: Chunk, tick: pd.Timedelta | None) -> np.ndarray:
    """The times of a chunk without a clock, in the timeline's order: in whole ticks since 1970, or as they are."""
    timeline = chunk.timeline
    times = timeline.keys[chunk.schema.time].to_numpy()
    if timeline.order is not None:
        times = times[timeline.order]
    return times if tick is None else (times - np.zeros(1, times.dtype)) // tick.to_timedelta64()
