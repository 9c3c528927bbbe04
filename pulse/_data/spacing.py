"""What a log's times say about the lags that it can have."""

import math
from functools import partial

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.lengths import Lengths
from pulse._data.source import Source
from pulse._data.timescale import MICROSECOND, ROUND_DURATIONS, Horizon, Timescale, as_duration
from pulse._execution.workers import Workers

HORIZON_DIGITS = 9  # times are read to this many digits of the horizon, so that a shard's times fit in 64 bits


def learn_timescale(horizon: Horizon, source: Source, workers: Workers) -> Timescale:
    if (duration := as_duration(horizon)) is None:
        return Timescale()
    require_timestamps(source)
    if (step := source.schema.step) is None:
        spacing = common_spacing(source, workers, duration)
        return Timescale(max(each for each in ROUND_DURATIONS if not spacing % each), between_events=True)
    if duration < step:
        raise ValueError(f"The horizon {horizon!r} is below the step. Lengthen it, or choose a shorter step.")
    return Timescale(step)


def require_timestamps(source: Source, role: str = "the horizon") -> None:
    if (time := source.schema.time) is None:
        raise ValueError(f"A duration as {role} needs a time column. Name it with --time (time=).")
    if source.untied_chunks([])[0]().timeline.keys[time].dtype.kind not in "mM":
        raise ValueError(
            f"A duration as {role} needs times, but column {time!r} holds numbers. "
            "Give their unit with --time-unit (time_unit=)."
        )


def common_spacing(source: Source, workers: Workers, horizon: pd.Timedelta) -> pd.Timedelta:
    """The longest duration that divides every gap within an episode, in a log without a clock."""
    finest = MICROSECOND * 10 ** max(int(math.log10(horizon / MICROSECOND)) - HORIZON_DIGITS, 0)
    divisors = workers.map_chunks(partial(_common_divisor, finest), source, [], context=1)
    return finest * max(math.gcd(*divisors), 1)


def longest_span(source: Source, workers: Workers, timescale: Timescale) -> int:
    """The greatest age of an episode in a log without a clock, as a lag."""
    spans = workers.total_of_chunks(partial(_episode_spans, timescale.tick), source, [], context=1)
    return spans.longest + timescale.origin


def _episode_spans(tick: pd.Timedelta, chunk: Chunk) -> Lengths:
    ticks = ticks_of_rows(chunk, tick)
    timeline = chunk.timeline
    spans = ticks[timeline.episode_lengths.cumsum() - 1] - ticks[timeline.episode_starts]
    return Lengths.of(spans, continues=chunk.n_context > 0)


def _common_divisor(tick: pd.Timedelta, chunk: Chunk) -> int:
    gaps = np.diff(ticks_of_rows(chunk, tick))
    gaps[chunk.timeline.episode_starts[1:] - 1] = 0
    return int(np.gcd.reduce(gaps))


def ticks_of_rows(chunk: Chunk, tick: pd.Timedelta | None) -> np.ndarray:
    """The times of a chunk's rows, in the timeline's order: in whole ticks since 1970, or as they are."""
    timeline = chunk.timeline
    times = (timeline.keys[chunk.schema.time] if timeline.event_times is None else timeline.event_times).to_numpy()
    if timeline.order is not None:
        times = times[timeline.order]
    return times if tick is None else (times - np.zeros(1, times.dtype)) // tick.to_timedelta64()
