"""The rows of a log up to some moment, and the episodes that had begun by then."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.moments import Moment
from pulse._data.spacing import ticks_of_rows
from pulse._data.timeline import ticks_of
from pulse._execution.workers import Workers
from pulse._forecasts.clock import last_step_seen
from pulse._shards.event_axis import EventAxis
from pulse._shards.event_encoding import Untied


class SeenRows(NamedTuple):
    """Of one chunk."""

    rows: np.ndarray  # in the chunk
    ticks: np.ndarray  # of each, in what a lag counts
    times: np.ndarray | None

    @classmethod
    def of(cls, chunk: Chunk, tick: pd.Timedelta | None, at: Moment | None) -> "SeenRows":
        rows = np.arange(chunk.n_context, chunk.timeline.n_rows)
        if chunk.schema.time is None:
            return cls(rows, chunk.first_row + rows, None)
        times = ticks_of_rows(chunk, None)
        if at is not None:
            rows = rows[(pd.Series(times[rows]) <= at).to_numpy()]
        length = tick if chunk.schema.step is None else chunk.schema.step
        ticks = chunk.first_row + rows if length is None else ticks_of(pd.Series(times), length)[rows].astype(np.int64)
        return cls(rows, ticks, times[rows])


@dataclass(frozen=True)
class BegunEpisodes:
    """In the log's order."""

    names: pd.Index
    first_rows: np.ndarray  # in the whole log
    last_times: np.ndarray | None
    now: np.ndarray  # the tick that each looks back from
    moment: Moment | None  # that of all their forecasts, if they share one

    @classmethod
    def of(cls, log: Untied, at: Moment | None, workers: Workers) -> "BegunEpisodes":
        schema = log.source.schema
        pieces = pd.concat(workers.map_chunks(partial(_episode_pieces, log.tick, at), log, []), ignore_index=True)
        if pieces.empty:
            raise ValueError(f"The log has no row up to {at}.")
        firsts = pieces[pieces["begins_episode"]]
        lasts = pieces[pieces["begins_episode"].shift(-1, fill_value=True)]
        now = lasts["last_tick"].to_numpy()
        last_times = None if schema.time is None else lasts["last_time"].to_numpy()
        # Numbers and durations may count from each episode's own start.
        moment = lasts["last_time"].max() if at is None and lasts["last_time"].dtype.kind == "M" else at
        if schema.step is not None and moment is not None:
            now = np.maximum(now, last_step_seen(moment, schema.step, bool(pieces["is_within_step"].any())))
        names = pd.Index(firsts["name"].tolist(), name=schema.episode)
        return cls(names, firsts["row"].to_numpy(), last_times, now, moment)


def _episode_pieces(tick: pd.Timedelta | None, at: Moment | None, chunk: Chunk) -> pd.DataFrame:
    """A row for each episode of which the chunk has seen rows."""
    schema = chunk.schema
    seen = SeenRows.of(chunk, tick, at)
    axis = EventAxis(chunk, None, hides_ties=False)
    episodes = axis.episodes[seen.rows]
    firsts = np.flatnonzero(np.diff(episodes, prepend=-1))
    lasts = np.flatnonzero(np.diff(episodes, append=-1))
    is_within_step = False
    if isinstance(schema.step, pd.Timedelta):
        times: Any = seen.times
        is_within_step = bool(((times - np.zeros(1, times.dtype)) % schema.step.to_timedelta64()).any())
    return pd.DataFrame(
        {
            "name": chunk.episode_names()[episodes[firsts]],
            "begins_episode": axis.begins_episode[seen.rows[firsts]],
            "row": chunk.first_row + seen.rows[firsts],
            "last_tick": seen.ticks[lasts],
            "last_time": None if seen.times is None else seen.times[lasts],
            "is_within_step": is_within_step,
        }
    )
