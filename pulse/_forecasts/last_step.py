"""Whether a forecast has seen too little of its last step. Rules were learned on whole ones."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.moments import Moment
from pulse._data.spacing import ticks_of_rows
from pulse._data.timescale import MICROSECOND
from pulse._execution.workers import Workers
from pulse._forecasts.seen import SeenRows
from pulse._shards.event_encoding import Untied

MIN_SHARE_TO_COME = 0.5  # of a usual step's rows
MIN_ROWS_TO_COME = 5  # in a sparser log, the rest of the step may well have been quiet


class _EarlierRows(NamedTuple):
    """Those of a chunk that lie before the last step."""

    n_rows: int
    n_later: int  # that lie further into their own step than the forecast's moment does
    steps: np.ndarray  # distinct


def start_of_unfinished_step(log: Untied, moment: Moment | None, workers: Workers) -> pd.Timestamp | None:
    """That of the moment's step, if most rows of a step usually come later in it than the moment does."""
    step = log.source.schema.step
    if not isinstance(step, pd.Timedelta) or not isinstance(moment, pd.Timestamp):
        return None
    start = moment.floor(step)
    if start == moment and not any(workers.map_chunks(partial(_has_row_at, moment), log, [])):
        return None
    chunks = list(workers.map_chunks(partial(_rows_before, start, moment - start, step), log, []))
    n_rows = sum(chunk.n_rows for chunk in chunks)
    n_later = sum(chunk.n_later for chunk in chunks)
    n_busy_steps = len(np.unique(np.concatenate([chunk.steps for chunk in chunks])))
    return start if n_later > max(MIN_SHARE_TO_COME * n_rows, MIN_ROWS_TO_COME * n_busy_steps) else None


def warn_if_unfinished(log: Untied, moment: Moment | None, workers: Workers) -> None:
    if start := start_of_unfinished_step(log, moment, workers):
        warnings.warn(
            f"The last step is seen only up to {moment}, before most of a step's events come. "
            f"The rules expect whole steps: for the last whole one, give --at (at=) '{start - MICROSECOND}'.",
            stacklevel=3,
        )


def _has_row_at(moment: pd.Timestamp, chunk: Chunk) -> bool:
    """With such a row at its very start, a step has begun."""
    return bool((ticks_of_rows(chunk, None) == moment.to_datetime64()).any())


def _rows_before(start: pd.Timestamp, elapsed: pd.Timedelta, step: pd.Timedelta, chunk: Chunk) -> _EarlierRows:
    seen = SeenRows.of(chunk, None, None)
    times = pd.Series(seen.times)
    is_before = (times < start).to_numpy()
    is_later = (times - times.dt.floor(step) > elapsed).to_numpy()
    return _EarlierRows(int(is_before.sum()), int(np.sum(is_before & is_later)), np.unique(seen.ticks[is_before]))
