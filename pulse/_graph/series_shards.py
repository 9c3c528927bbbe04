"""Regular series as shards, which give their lagged columns a block of rows at a time."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pulse._data.alphabet import Alphabet
from pulse._data.chunk import Chunk
from pulse._data.runs import with_short_pauses
from pulse._data.scalars import require_moderate
from pulse._data.source import Source
from pulse._graph.nodes import node_name

BLOCK_ROWS = 2_048  # enough for fast products, and at most 64 MB of lagged columns


class Number(NamedTuple):
    """A numeric channel, read as (value - offset) / scale so that sums of products keep their digits."""

    name: Hashable
    offset: float
    scale: float

    @classmethod
    def learn(cls, source: Source, name: Hashable) -> Self:
        sample = source.columns[name].sample()
        sample = sample[np.isfinite(sample)]
        if not len(sample) or sample.min() == sample.max():
            return cls(name, float(sample[0]) if len(sample) else 0, 1)
        with np.errstate(over="ignore", invalid="ignore"):  # such numbers are refused when they are read
            return cls(name, float(sample.mean()), float(sample.std()) or 1)

    def read(self, chunk: Chunk) -> np.ndarray:
        values = chunk.step_numbers(self.name)
        require_moderate(values, f"Column {self.name!r}", chunk)
        return (values - self.offset) / self.scale


@dataclass(frozen=True)
class Layout:
    """The series are the numbers, targets first, and then an indicator for each symbol.

    Column `lag * n_series + series` is that series, `lag` steps ago. So a target's number is also its column.
    """

    numbers: Sequence[Number]
    symbols: Mapping[Hashable, Alphabet]
    n_targets: int
    horizon: int

    @property
    def channels(self) -> list[Hashable]:
        return [*(number.name for number in self.numbers), *self.symbols]

    @property
    def names(self) -> list[str]:
        """Of the series, as nodes."""
        indicators = [node_name(name, label) for name, alphabet in self.symbols.items() for label in alphabet.labels]
        return [*(str(number.name) for number in self.numbers), *indicators]

    @property
    def n_series(self) -> int:
        return len(self.numbers) + sum(len(alphabet.labels) for alphabet in self.symbols.values())

    @property
    def n_columns(self) -> int:
        return self.n_series * (self.horizon + 1)


class Block(NamedTuple):
    columns: np.ndarray  # rows x columns, with 0 where unknown: for a number, its mean
    known: np.ndarray  # False where a number is missing, or the lag reaches before the episode


@dataclass(frozen=True)
class SeriesShard:
    numbers: np.ndarray  # steps x numbers, with NaN for no value. Its own steps come after those that it looks back on
    indicators: sparse.csr_array  # steps x symbols
    rows: np.ndarray  # its own steps at which some target has a value
    depths: np.ndarray  # how far each of those can look back
    horizon: int
    n_context: int  # the steps before its own

    def column(self, number: int) -> np.ndarray:
        """At its rows, with NaN where unknown."""
        n_numbers = self.numbers.shape[1]
        lag, series = divmod(number, n_numbers + self.indicators.shape[1])
        values = self.numbers[:, series] if series < n_numbers else self.indicators[:, [series - n_numbers]].toarray()
        return np.where(lag > self.depths, np.nan, values.ravel()[np.maximum(self.rows - lag, 0)])

    def blocks(self) -> Iterator[Block]:
        lags = np.arange(self.horizon + 1)
        for first in range(0, len(self.rows), BLOCK_ROWS):
            rows = self.rows[first : first + BLOCK_ROWS]
            steps = np.maximum(rows[:, None] - lags, 0).ravel()
            columns = np.hstack([self.numbers[steps], self.indicators[steps].toarray()])
            columns[(lags > self.depths[first : first + BLOCK_ROWS, None]).ravel()] = np.nan
            columns = columns.reshape(len(rows), -1)
            unknown = np.isnan(columns)
            columns[unknown] = 0
            yield Block(columns, ~unknown)


class CompactLog(NamedTuple):
    """A log without the steps that stray times add, which could fill the memory."""

    source: Source
    horizon: int

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        return [partial(_compact, self.horizon, load) for load in self.source.chunks(names, context)]


def _compact(horizon: int, load: Callable[[], Chunk]) -> Chunk:
    chunk = load()
    return with_short_pauses(chunk, horizon) if chunk.timeline.stretches else chunk


def shard_jobs(layout: Layout, chunk: Chunk) -> list[Callable[[], SeriesShard]]:
    numbers = np.column_stack([number.read(chunk) for number in layout.numbers])
    parts = [_indicators(chunk, name, alphabet) for name, alphabet in layout.symbols.items()]
    indicators = sparse.hstack([sparse.csr_array((len(chunk), 0), dtype=bool), *parts], format="csr")
    depths = chunk.timeline.depth(layout.horizon)

    def shard(span: slice) -> SeriesShard:
        steps = slice(max(span.start - layout.horizon, 0), span.stop)
        rows = span.start + np.flatnonzero(~np.isnan(numbers[span, : layout.n_targets]).all(axis=1))
        n_context = span.start - steps.start
        return SeriesShard(
            numbers[steps], indicators[steps], rows - steps.start, depths[rows], layout.horizon, n_context
        )

    return [partial(shard, span) for span in chunk.shard_spans]


def with_constant(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def centred(gram: np.ndarray) -> np.ndarray:
    """From the Gram matrix of `with_constant(columns)`, that of the columns less their means."""
    return gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / max(gram[0, 0], 1)


def gram_of_shard(n_columns: int, shard: SeriesShard) -> np.ndarray:
    """Of a constant and all the lagged columns."""
    gram = np.zeros((n_columns + 1, n_columns + 1))
    for block in shard.blocks():
        columns = with_constant(block.columns)
        gram += columns.T @ columns
    return gram


def _indicators(chunk: Chunk, name: Hashable, alphabet: Alphabet) -> sparse.csr_array:
    """On a clock, a step has every symbol that one of its events has."""
    positions = alphabet.positions(chunk.column(name))
    rows = np.flatnonzero(positions >= 0)
    steps = rows if chunk.timeline.event_steps is None else chunk.timeline.event_steps[rows]
    return sparse.csr_array((np.ones(len(rows), bool), (steps, positions[rows])), (len(chunk), len(alphabet.labels)))
