"""A log that stays on disk, and is read a chunk at a time."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes, attribute_names, warn_of_lacking
from pulse._data.chunk import Chunk, steps_per_chunk
from pulse._data.chunk_reader import ChunkReader, Layout, read_keys
from pulse._data.columns import Column, ColumnSummary
from pulse._data.folds import N_FOLDS
from pulse._data.schema import Schema
from pulse._data.strays import Strays, find_strays
from pulse._data.survey import Survey, tally_chunk
from pulse._data.ties import untied_starts
from pulse._data.timeline import require_countable_steps
from pulse._execution.scratch import ScratchWorkers
from pulse._execution.workers import Workers
from swar._io.names import match_column, naming
from swar._io.parquet import GIVEN_ROW, ParquetFiles
from swar._io.parquet_union import sorted_union


class _Scan(NamedTuple):
    survey: Survey
    reader: ChunkReader  # of the rows in order
    is_sorted_copy: bool
    strays: Strays


class ParquetSource:
    """Its first use reads the files once. Several tables, or rows out of order, are sorted into a scratch file."""

    in_memory = False

    def __init__(
        self,
        tables: Sequence[tuple[str, ParquetFiles]],  # each after the label that errors know it by
        columns: Sequence[str],
        schema: Schema,
        text: Sequence[str],
        kinds: Mapping[Any, str],
        attributes: Sequence[Attributes] = (),
    ) -> None:
        if schema.step is not None and schema.time is None:
            raise ValueError("A step needs a time column. Name it with --time (time=).")
        self.schema = replace(schema, attributes=tuple(attribute_names(attributes, columns)))
        self._names = [*(name for name in columns if name not in schema.keys), *self.schema.attributes]
        if not self._names:
            raise ValueError("The log has no column beside its episode and time.")
        self._tables = tables
        self._file_columns = columns
        self._text = text
        self._kinds = {match_column(name, self._names): kind for name, kind in kinds.items()}
        self._attributes = attributes
        self._chunk_size = steps_per_chunk()
        self._scan: _Scan | None = None
        self._untied_starts: dict[tuple[pd.Timedelta | None, bool], list[int]] = {}
        self.n_events = sum(files.n_rows for _, files in tables)

    @property
    def n_steps(self) -> int:
        return self.n_events if self.schema.step is None else self._scanned().survey.n_steps

    @property
    def n_episodes(self) -> int:
        return self._scanned().survey.n_episodes

    @property
    def longest_episode(self) -> int:
        return self._scanned().survey.longest_episode

    @property
    def columns(self) -> Mapping[Hashable, ColumnSummary]:
        return self._scanned().survey.columns

    @property
    def strays(self) -> Strays:
        return self._scanned().strays

    def scan(self, workers: Workers) -> None:
        self._scanned(workers)

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        """On a clock, the context is at most one row."""
        reader = self._scanned().reader
        if self.schema.step is None:
            return reader.chunks(self._channels(names), context)
        return reader.chunks_from(self._starts(None), self._channels(names), min(context, 1))

    def untied_chunks(
        self, names: Sequence[Hashable], tick: pd.Timedelta | None = None, hides_ties: bool = False
    ) -> Sequence[Callable[[], Chunk]]:
        return self._scanned().reader.chunks_from(self._starts(tick, hides_ties), self._channels(names), 1)

    def on_clock(self, step: pd.Timedelta) -> "ParquetSource":
        schema = replace(self.schema, step=step)
        return ParquetSource(self._tables, self._file_columns, schema, self._text, self._kinds, self._attributes)

    def input_order(self) -> np.ndarray | slice:
        return np.argsort(self._input_rows()) if self._reorders_results() else slice(None)

    def in_input_order(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        results = _recut(results, self._chunk_size)
        if not self._reorders_results():
            yield from results
            return
        # A merge sort through a scratch file.
        spans = _spans(self.n_events, self._chunk_size)
        pairs = zip(results, spans, strict=True)
        runs = ScratchWorkers(1).hold(frame.set_axis(self._input_rows(rows)).sort_index() for frame, rows in pairs)
        for rows in spans:
            pieces = [run.iloc[slice(*run.index.searchsorted([rows.start, rows.stop]))] for run in runs]
            yield pd.concat(pieces).sort_index(ignore_index=True)

    def indexes(self) -> Iterator[pd.DataFrame]:
        if self.schema.step is None:
            return _recut(self._input_keys(), self._chunk_size)
        chunks = (load() for load in self.untied_chunks([]))
        return _recut((chunk.timeline.index.iloc[chunk.n_context :] for chunk in chunks), self._chunk_size)

    def _channels(self, names: Sequence[Hashable]) -> list[Hashable]:
        return [self.schema.find_channel(name, self._names) for name in names]

    def _starts(self, tick: pd.Timedelta | None, hides_ties: bool = False) -> list[int]:
        ties = tick, hides_ties or self.schema.several_tables
        if ties not in self._untied_starts:
            self._untied_starts[ties] = untied_starts(self._scanned().reader, *ties)
        return self._untied_starts[ties]

    def _reorders_results(self) -> bool:
        """On a clock, results are for the steps, whatever the order of the user's rows."""
        return self.schema.step is None and self._scanned().is_sorted_copy

    def _input_keys(self) -> Iterator[pd.DataFrame]:
        text = [str(name) for name in self.schema.keys if name in self._text]
        for label, files in self._tables:
            for rows in _spans(files.n_rows, self._chunk_size):
                with naming(label):
                    keys = read_keys(files, self.schema, text, rows)
                yield keys

    def _input_rows(self, rows: range | None = None) -> np.ndarray:
        """Where these rows of the sorted copy came from."""
        return self._scanned().reader.files.read([GIVEN_ROW], rows=rows)[GIVEN_ROW].to_numpy() - 1

    def _scanned(self, workers: Workers | None = None) -> _Scan:
        if self._scan is None:
            self._scan = self._first_pass(workers or Workers(None))
        return self._scan

    def _first_pass(self, workers: Workers) -> _Scan:
        (_, given), *others = self._tables
        files = self._sorted_union(workers) if others else given
        survey = self._survey(files, workers)
        # A clock's steps are numbered through the episodes, which must then come by name, as they do in memory.
        if not survey.in_order or (self.schema.step is not None and not survey.names_in_order):
            workers.say("sorting the rows into a scratch file")
            episode, time = self._key_names()
            files = files.sorted_copy(episode, None if survey.in_order else time, self._scratch_folder())
            survey = self._survey(files, workers)
        if not survey.in_order:
            raise ValueError(
                f"The times in {self.schema.time!r} are text, and a log beyond memory cannot be sorted by those. "
                "Save them as timestamps, or sort the log by episode and time."
            )
        require_countable_steps(survey.n_steps, f"in {survey.n_episodes:,} episodes")
        warn_of_lacking(survey.n_lacking, survey.first_lacking, survey.n_episodes)
        # One chunk alone could take a column for another kind than the whole log does.
        kinds = {name: "numeric" if column.kind == "numeric" else "symbol" for name, column in survey.columns.items()}
        layout, strays = self._laid_out(files, survey, workers)
        return _Scan(survey, replace(self._reader(files), kinds=kinds, layout=layout), files is not given, strays)

    def _laid_out(self, files: ParquetFiles, survey: Survey, workers: Workers) -> tuple[Layout, Strays]:
        layout = Layout(survey.n_steps, survey.n_episodes, survey.first_steps, None)
        reader = replace(self._reader(files), layout=layout)
        each_chunk = partial(workers.map_chunks, source=reader, names=[], context=1)
        strays = Strays()
        if self.schema.step is not None:
            strays = find_strays(survey.outermost_ticks, self.n_events, each_chunk)
        stretches = strays.stretches
        longest = survey.longest_episode
        if stretches:  # folds share out the steps that count
            bounds = np.concatenate([*each_chunk(_own_episode_starts), [survey.n_steps]])
            longest = np.diff(stretches.closed_up(bounds)).max()
        folds_by_episode = longest * N_FOLDS <= survey.n_steps - stretches.n_steps
        first_episodes = survey.first_episodes if folds_by_episode else None
        return layout._replace(first_episodes=first_episodes, stretches=stretches), strays

    def _reader(self, files: ParquetFiles) -> ChunkReader:
        return ChunkReader(files, self.schema, self._text, self._kinds, self._attributes, self._chunk_size)

    def _survey(self, files: ParquetFiles, workers: Workers) -> Survey:
        kinds = dict(self._kinds)
        for table in self._attributes:  # their kinds show in their own table, and not once they are repeated
            kinds |= {name: Column(name, values, kinds.get(name)).kind for name, values in table.values.items()}
        tally = partial(tally_chunk, self.n_events, [table.only(()) for table in self._attributes])
        return Survey(workers.map_chunks(tally, self._reader(files), self._names, context=1), kinds)

    def _sorted_union(self, workers: Workers) -> ParquetFiles:
        for _ in self._input_keys():  # once they are sorted, an error could not name the table and the row
            pass
        workers.say(f"sorting {len(self._tables)} tables into a scratch file")
        tables = [files for _, files in self._tables]
        episode, time = self._key_names()
        folder = self._scratch_folder()
        return sorted_union(tables, self._file_columns, self._text, episode, str(time), self.schema.time_unit, folder)

    def _key_names(self) -> list[str | None]:
        return [None if name is None else str(name) for name in (self.schema.episode, self.schema.time)]

    def _scratch_folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="pulse-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)  # also at exit
        return Path(folder)


def _own_episode_starts(chunk: Chunk) -> np.ndarray:
    """With one row of context, the first episode began in an earlier chunk."""
    return chunk.first_step + chunk.timeline.episode_starts[chunk.n_context :]


def _spans(n_rows: int, size: int) -> list[range]:
    return [range(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]


def _recut(frames: Iterable[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    """The same rows, in frames of that size but for the last."""
    pieces: list[pd.DataFrame] = []
    room = size
    for frame in frames:
        while len(frame):
            pieces.append(frame.iloc[:room])
            frame = frame.iloc[room:]
            room -= len(pieces[-1])
            if room == 0:
                yield pd.concat(pieces, ignore_index=True)
                pieces = []
                room = size
    if pieces:
        yield pd.concat(pieces, ignore_index=True)
