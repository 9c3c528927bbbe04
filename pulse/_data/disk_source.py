"""A log that stays on disk, and is read a chunk at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes, attribute_names, warn_of_lacking
from pulse._data.chunk import Chunk, steps_per_chunk
from pulse._data.chunk_reader import ChunkReader, Layout
from pulse._data.columns import Column, ColumnSummary
from pulse._data.folds import lengths_without_stretches, plan_folds
from pulse._data.lengths import Lengths
from pulse._data.log_table import LogTable, sorted_copy, spans
from pulse._data.schema import Schema
from pulse._data.strays import Strays, find_strays
from pulse._data.survey import Survey, is_in_order, survey_chunk
from pulse._data.ties import untied_starts
from pulse._data.timeline import require_countable_steps, require_time_for
from pulse._execution.scratch import ScratchWorkers
from pulse._execution.workers import Workers
from swar._io.names import match_column
from swar._io.sorting import GIVEN_ROW


class _Scan(NamedTuple):
    columns: Mapping[Hashable, ColumnSummary]
    lengths: Lengths
    reader: ChunkReader  # of the rows in order
    is_sorted_copy: bool
    strays: Strays


class DiskSource:
    """Its first use reads the files once. Several tables, or rows out of order, are sorted into a scratch file."""

    in_memory = False

    def __init__(
        self,
        logs: Sequence[LogTable],
        columns: Sequence[str],
        schema: Schema,
        kinds: Mapping[Any, str],
        attributes: Sequence[Attributes] = (),
    ) -> None:
        require_time_for(schema.step, has_time=schema.time is not None)
        self.schema = replace(schema, attributes=tuple(attribute_names(attributes, columns)))
        self._names = [*(name for name in columns if name not in schema.key_columns), *self.schema.attributes]
        if not self._names:
            raise ValueError("The log has no column beside its episode and time.")
        self._logs = logs
        self._file_columns = columns
        self._kinds = {match_column(name, self._names): kind for name, kind in kinds.items()}
        self._attributes = attributes
        self._chunk_size = steps_per_chunk()
        self._scan: _Scan | None = None
        self._untied_starts: dict[tuple[pd.Timedelta | None, bool], list[int]] = {}
        self.n_events = sum(log.table.n_rows for log in logs)

    @property
    def n_steps(self) -> int:
        return self.n_events if self.schema.step is None else self._scanned().lengths.total

    @property
    def n_episodes(self) -> int:
        return self._scanned().lengths.n_begun

    @property
    def longest_episode(self) -> int:
        return self._scanned().lengths.longest

    @property
    def columns(self) -> Mapping[Hashable, ColumnSummary]:
        return self._scanned().columns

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

    def on_clock(self, step: pd.Timedelta) -> "DiskSource":
        schema = replace(self.schema, step=step)
        return DiskSource(self._logs, self._file_columns, schema, self._kinds, self._attributes)

    def input_order(self) -> np.ndarray | slice:
        return np.argsort(self._input_rows()) if self._reorders_results() else slice(None)

    def in_input_order(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        results = _recut(results, self._chunk_size)
        if not self._reorders_results():
            yield from results
            return
        # A merge sort through a scratch file.
        chunks = spans(self.n_events, self._chunk_size)
        pairs = zip(results, chunks, strict=True)
        runs = ScratchWorkers(1).hold(frame.set_axis(self._input_rows(rows)).sort_index() for frame, rows in pairs)
        for rows in chunks:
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
        return (log.keys(self.schema, rows) for log in self._logs for rows in spans(log.table.n_rows, self._chunk_size))

    def _input_rows(self, rows: range | None = None) -> np.ndarray:
        """Where these rows of the sorted copy came from."""
        return self._scanned().reader.log.table.column(GIVEN_ROW, rows).to_numpy()

    def _scanned(self, workers: Workers | None = None) -> _Scan:
        if self._scan is None:
            self._scan = self._first_pass(workers or Workers(None))
        return self._scan

    def _first_pass(self, workers: Workers) -> _Scan:
        log = self._logs[0]
        # Most logs that are out of order show it at once, which spares a pass.
        may_be_in_order = len(self._logs) == 1 and is_in_order(self._reader(log).chunks([], 0)[0]())
        survey = self._survey(log, workers) if may_be_in_order else None
        if survey is None or not survey.in_order:
            what = "the rows" if len(self._logs) == 1 else f"{len(self._logs)} tables"
            workers.say(f"sorting {what} into a scratch file")
            log = sorted_copy(self._logs, self.schema)
            survey = self._survey(log, workers)
        lengths = survey.lengths
        require_countable_steps(lengths.total, f"in {lengths.n_begun:,} episodes")
        warn_of_lacking(survey.n_lacking, survey.first_lacking, lengths.n_begun)
        columns = survey.columns(self._known_kinds())
        # One chunk alone could take a column for another kind than the whole log does.
        kinds = {name: "numeric" if column.kind == "numeric" else "symbol" for name, column in columns.items()}
        layout, strays = self._laid_out(log, survey, workers)
        reader = replace(self._reader(log), kinds=kinds, layout=layout)
        return _Scan(columns, lengths, reader, log is not self._logs[0], strays)

    def _laid_out(self, log: LogTable, survey: Survey, workers: Workers) -> tuple[Layout, Strays]:
        layout = Layout(survey.lengths.n_begun, survey.first_steps, survey.first_episodes)
        reader = replace(self._reader(log), layout=layout)
        strays = Strays()
        if self.schema.step is not None:
            each_chunk = partial(workers.map_chunks, source=reader, names=[], context=1)
            strays = find_strays(survey.outermost_ticks, self.n_events, each_chunk)
        layout = layout._replace(fold_plan=plan_folds(survey.lengths, strays.stretches))
        if strays.stretches:  # folds share out the steps that count
            lengths = workers.total_of_chunks(lengths_without_stretches, replace(reader, layout=layout), [], context=1)
            layout = layout._replace(fold_plan=plan_folds(lengths, strays.stretches))
        return layout, strays

    def _reader(self, log: LogTable) -> ChunkReader:
        return ChunkReader(log, self.schema, self._kinds, self._attributes, self._chunk_size)

    def _survey(self, log: LogTable, workers: Workers) -> Survey:
        of_chunk = partial(survey_chunk, self.n_events, [table.only(()) for table in self._attributes])
        return workers.total_of_chunks(of_chunk, self._reader(log), self._names, context=1)

    def _known_kinds(self) -> dict[Hashable, str]:
        kinds = dict(self._kinds)
        for table in self._attributes:  # their kinds show in their own table, and not once they are repeated
            kinds |= {name: Column(name, values, kinds.get(name)).kind for name, values in table.values.items()}
        return kinds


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
