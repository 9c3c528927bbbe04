"""A log that stays on disk, and is read a chunk at a time."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk, steps_per_chunk
from pulse._data.columns import Column, ColumnSummary
from pulse._data.folds import N_FOLDS
from pulse._data.schema import Schema
from pulse._data.survey import Survey, tally_chunk
from pulse._data.timeline import Timeline, as_times, require_values
from pulse._execution.scratch import ScratchWorkers
from pulse._execution.workers import Workers
from swar._io.names import match_column
from swar._io.parquet import GIVEN_ROW, ParquetFiles, joined


@dataclass(frozen=True)
class ChunkReader:
    """Reads the files in the order in which their rows lie. It is all that a worker needs to load a chunk."""

    files: ParquetFiles
    schema: Schema
    text: Sequence[str]
    kinds: Mapping[Hashable, str]
    chunk_size: int
    first_episodes: Sequence[int] | None = None  # per chunk, if folds are of whole episodes and not spans of time
    in_memory = False

    @property
    def chunk_rows(self) -> list[range]:
        firsts = range(0, self.files.n_rows, self.chunk_size)
        return [range(first, min(first + self.chunk_size, self.files.n_rows)) for first in firsts]

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        return [partial(self._load, names, rows, context) for rows in self.chunk_rows]

    def _load(self, names: Sequence[Hashable], rows: range, context: int) -> Chunk:
        n_context = min(context, rows.start)
        steps = range(rows.start - n_context, rows.stop)
        pieces = list(self.files.pieces(steps))

        def read(name: Any) -> pd.Series:  # one by one, since text takes far more memory than its codes
            return joined([table.read([name], self.text, within) for table, within in pieces])[name]

        columns = {name: Column(name, read(name), self.kinds.get(name)).compact() for name in names}
        index = {name: require_values(read(name), steps.start) for name in self.schema.keys}
        if (time := self.schema.time) is not None:
            index[time] = as_times(index[time], self.schema.time_format)
        episodes = np.zeros(len(steps), np.int64)  # numbered from 0 in this chunk
        if self.schema.episode is not None:
            np.cumsum(np.diff(pd.factorize(index[self.schema.episode])[0]) != 0, out=episodes[1:])
        timeline = Timeline(None, np.bincount(episodes), None, pd.DataFrame(index, pd.RangeIndex(len(steps))))

        if self.first_episodes is None:
            spans = np.arange(steps.start, steps.stop) * N_FOLDS**2 // self.files.n_rows
            outer_fold, inner_fold = np.divmod(spans, N_FOLDS)
            folds = outer_fold + N_FOLDS * inner_fold
        else:
            first_episode = self.first_episodes[rows.start // self.chunk_size]
            folds = (episodes - episodes[n_context] + first_episode) % N_FOLDS**2
        return Chunk(self.schema, columns, timeline, steps.start, n_context, fold_digits=folds.astype(np.int8))


class _Scan(NamedTuple):
    survey: Survey
    reader: ChunkReader  # of the rows in order
    is_sorted_copy: bool


class ParquetSource:
    """Its first use reads the files once. If their rows are out of order, it sorts them into a scratch file."""

    in_memory = False

    def __init__(
        self,
        files: ParquetFiles,
        channels: Sequence[str],
        schema: Schema,
        text: Sequence[str],
        kinds: Mapping[str, str],
    ) -> None:
        self._names = [name for name in files.names if name in channels and name not in schema.keys]
        if not self._names:
            raise ValueError("The log has no column beside its episode and time.")
        chosen_kinds: dict[Hashable, str] = {match_column(name, self._names): kind for name, kind in kinds.items()}
        self._input = ChunkReader(files, schema, text, chosen_kinds, steps_per_chunk())
        self._scan: _Scan | None = None
        self.schema = schema
        self.n_events = self.n_steps = files.n_rows

    @property
    def n_episodes(self) -> int:
        return self._scanned().survey.n_episodes

    @property
    def longest_episode(self) -> int:
        return self._scanned().survey.longest_episode

    @property
    def columns(self) -> Mapping[Hashable, ColumnSummary]:
        return self._scanned().survey.columns

    def scan(self, workers: Workers) -> None:
        self._scanned(workers)

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        channels = [self.schema.find_channel(name, self._names) for name in names]
        return self._scanned().reader.chunks(channels, context)

    def input_order(self) -> np.ndarray | slice:
        return np.argsort(self._input_rows()) if self._scanned().is_sorted_copy else slice(None)

    def in_input_order(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        if not self._scanned().is_sorted_copy:
            yield from results
            return
        # A merge sort through a scratch file.
        pairs = zip(results, self._input.chunk_rows, strict=True)
        runs = ScratchWorkers(1).hold(frame.set_axis(self._input_rows(rows)).sort_index() for frame, rows in pairs)
        for rows in self._input.chunk_rows:
            pieces = [run.iloc[slice(*run.index.searchsorted([rows.start, rows.stop]))] for run in runs]
            yield pd.concat(pieces).sort_index(ignore_index=True)

    def indexes(self) -> Iterator[pd.DataFrame]:
        return (load().timeline.index for load in self._input.chunks([], 0))

    def _input_rows(self, rows: range | None = None) -> np.ndarray:
        """Where these rows of the sorted copy came from."""
        return self._scanned().reader.files.read([GIVEN_ROW], rows=rows)[GIVEN_ROW].to_numpy() - 1

    def _scanned(self, workers: Workers | None = None) -> _Scan:
        if self._scan is None:
            self._scan = self._first_pass(workers or Workers(None))
        return self._scan

    def _first_pass(self, workers: Workers) -> _Scan:
        reader = self._input
        survey = self._survey(reader, workers)
        needs_sorting = not survey.in_order
        if needs_sorting:
            workers.say("sorting the rows into a scratch file")
            reader = replace(reader, files=self._sorted_copy())
            survey = self._survey(reader, workers)
        if not survey.in_order:
            raise ValueError(
                f"The times in {self.schema.time!r} are text, and a log beyond memory cannot be sorted by those. "
                "Save them as timestamps, or sort the log by episode and time."
            )
        # One chunk alone could take a column for another kind than the whole log does.
        kinds = {name: "numeric" if column.kind == "numeric" else "symbol" for name, column in survey.columns.items()}
        folds_by_episode = survey.longest_episode * N_FOLDS <= self.n_steps
        reader = replace(reader, kinds=kinds, first_episodes=survey.first_episodes if folds_by_episode else None)
        return _Scan(survey, reader, needs_sorting)

    def _survey(self, reader: ChunkReader, workers: Workers) -> Survey:
        tallies = workers.map_chunks(partial(tally_chunk, self.n_steps), reader, self._names, context=1)
        return Survey(tallies, reader.kinds)

    def _sorted_copy(self) -> ParquetFiles:
        folder = tempfile.mkdtemp(prefix="pulse-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)  # also at exit
        episode, time = (None if name is None else str(name) for name in (self.schema.episode, self.schema.time))
        return self._input.files.sorted_copy(episode, time, Path(folder))
