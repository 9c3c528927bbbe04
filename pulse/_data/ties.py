"""Finds where chunks on disk may begin, so that rows which happen at once stay together."""

import numpy as np
import pandas as pd

from pulse._data import chunk
from pulse._data.chunk_reader import ChunkReader
from pulse._data.timeline import Step, ticks_of


def untied_starts(reader: ChunkReader, tick: pd.Timedelta | None, hides_ties: bool) -> list[int]:
    """Each chunk's first row, moved back to the first row of its tie."""
    schema = reader.schema
    tie_length = tick if schema.step is None else schema.step
    if schema.time is None or (tie_length is None and not hides_ties):
        return list(reader.chunk_starts)
    return [0, *(_first_row_of_tie(reader, row, tie_length) for row in reader.chunk_starts[1:])]


def _first_row_of_tie(reader: ChunkReader, row: int, tie_length: Step | None) -> int:
    schema = reader.schema
    rows = range(row - chunk.SHARD_STEPS, row + 1)
    keys = reader.keys(rows)
    times = keys[schema.time]
    moments = times.to_numpy() if tie_length is None else ticks_of(times, tie_length)
    is_tied = moments == moments[-1]
    if schema.episode is not None:
        is_tied &= (keys[schema.episode] == keys[schema.episode].iloc[-1]).to_numpy(bool)
    if is_tied[0]:
        raise ValueError(
            f"Over {chunk.SHARD_STEPS:,} rows of one episode happen at once, at {times.iloc[-1]}, which is too many "
            "for a log on disk. Choose a shorter step, or read the log with in_memory=True."
        )
    return rows[int(np.argmax(is_tied))]
