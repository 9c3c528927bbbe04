"""Finds the channels that say nothing, since they have one value in every row."""

from collections.abc import Hashable, Iterable
from functools import partial

from pulse._data.chunk import Chunk
from pulse._data.source import Source
from pulse._execution.workers import Workers


def constant_channels(source: Source, names: Iterable[Hashable], workers: Workers) -> list[Hashable]:
    """In a rule, one of them would only stand in for the episode's age, or for any event at all."""
    return [name for name in names if _is_constant(source, name, workers)]


def _is_constant(source: Source, name: Hashable, workers: Workers) -> bool:
    column = source.columns[name]
    if column.kind != "numeric":
        return list(column.symbol_counts().values()) == [source.n_events]
    sample = column.sample()
    if not len(sample) or (sample != sample[0]).any():
        return False
    # The sample may have missed a rare value.
    return all(workers.map_chunks(partial(_always_has, name, sample[0]), source, [name]))


def _always_has(name: Hashable, number: float, chunk: Chunk) -> bool:
    return bool((chunk.column(name).numbers() == number).all())
