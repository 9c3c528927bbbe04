"""Finds a log's prelude: old records, such as each part's last repair, from before anything else was recorded."""

from functools import partial

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.spacing import ticks_of_rows
from pulse._execution.workers import Workers
from pulse._shards.event_encoding import Untied

MAX_PRELUDE_DENSITY = 0.1  # its rows per step, as a share of those after it
MIN_EVENTS_MISSED = 20  # that it would have had at the later rate. Chance does not give so long a lull


def end_of_prelude(log: Untied, event_steps: np.ndarray, workers: Workers) -> int | None:
    """The step of the target's first event, if the steps before it are a prelude. All count from 1970."""
    step = log.source.schema.step
    if not isinstance(step, pd.Timedelta) or not len(event_steps):
        return None
    first_event = int(event_steps.min())
    n_rows, n_steps = np.sum(list(workers.map_chunks(partial(_before, step, first_event), log, [])), axis=0)
    source = log.source
    n_later_steps = source.n_steps - n_steps
    is_sparse = n_rows * n_later_steps < MAX_PRELUDE_DENSITY * (source.n_events - n_rows) * n_steps
    return first_event if is_sparse and len(event_steps) * n_steps > MIN_EVENTS_MISSED * n_later_steps else None


def _before(step: pd.Timedelta, first_event: int, chunk: Chunk) -> tuple[float, float]:
    """The chunk's own rows and steps."""
    timeline = chunk.timeline
    ticks = ticks_of_rows(chunk, step)
    n_steps = np.clip(first_event - ticks[timeline.episode_first_rows], 0, timeline.episode_lengths).sum()
    is_early = ticks < first_event
    of_context = is_early[: chunk.n_context].sum()
    return float(is_early.sum() - of_context), float(n_steps - of_context)
