"""A history that stays on disk, and is read a chunk at a time."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pulse._data import workers as sharding
from pulse._data.columns import Column
from pulse._data.history import History, Spelling
from pulse._data.scratch import ScratchWorkers
from pulse._data.survey import Survey, tally_chunk
from pulse._data.timeline import N_FOLDS, Timeline, as_times, require_values
from pulse._data.workers import Workers
from swar._io.names import match_column
from swar._io.parquet import GIVEN_ROW, ParquetFiles, joined


@dataclass(frozen=True)
class Source:
    """All that a worker needs to read a chunk."""

    files: ParquetFiles
    episode: str | None
    time: str | None
    text: Sequence[str]
    kinds: Mapping[Hashable, str]
    spelling: Spelling

    def load(self, names: Sequence[Hashable], rows: range, context: int, first_episode: int | None) -> History:
        """Folds are of whole episodes, counted from `first_episode`, or without that, spans of time."""
        n_context, chunk = min(context, rows.start), History.__new__(History)
        steps = range(rows.start - n_context, rows.stop)
        pieces = list(self.files.pieces(steps))

        def read(name: Any) -> pd.Series:  # one by one, since text takes far more memory than its codes
            return joined([table.read([name], self.text, within) for table, within in pieces])[name]

        chunk._columns = {name: Column(name, read(name), self.kinds.get(name)).compact() for name in names}
        index = {
            name: require_values(read(name), steps.start) for name in (self.episode, self.time) if name is not None
        }
        if self.time is not None:
            index[self.time] = as_times(index[self.time], self.spelling.time_format)
        runs = np.zeros(len(steps), np.int64)
        if self.episode is not None:
            np.cumsum(np.diff(pd.factorize(index[self.episode])[0]) != 0, out=runs[1:])
        if first_episode is None:
            first, second = np.divmod(np.arange(steps.start, steps.stop) * N_FOLDS**2 // self.files.n_rows, N_FOLDS)
            folds = first + N_FOLDS * second
        else:
            folds = (runs - runs[n_context] + first_episode) % N_FOLDS**2
        frame = pd.DataFrame(index, pd.RangeIndex(len(steps)))
        chunk._timeline = Timeline(None, np.bincount(runs), None, frame, steps.start, n_context, folds.astype(np.int8))
        chunk.episode, chunk.time, chunk.step, chunk._n_events = self.episode, self.time, None, len(rows)
        chunk._spelling, chunk._weights = self.spelling, None
        return chunk


class StoredHistory(History):
    """What `History.read` returns for Parquet files that are too large for memory. Its first use reads them once."""

    _in_memory = False

    def __init__(self, source: Source, channels: Sequence[str]) -> None:
        self._names = [
            name for name in source.files.names if name in channels and name not in (source.episode, source.time)
        ]
        if not self._names:
            raise ValueError("The log has no column beside its episode and time.")
        kinds = {match_column(name, self._names): kind for name, kind in source.kinds.items()}
        self._source = self._as_given = replace(source, kinds=kinds)
        self.episode, self.time, self.step, self._n_events = source.episode, source.time, None, source.files.n_rows
        self._spelling, self._weights = source.spelling, None
        self._surveyed: Survey | None = None

    def __len__(self) -> int:
        return self._n_events

    @property
    def n_episodes(self) -> int:
        return self._survey().n_episodes

    @property
    def index(self) -> pd.DataFrame:
        return pd.concat(self._indexes(), ignore_index=True)

    @property
    def _is_sorted_copy(self) -> bool:
        return self._source is not self._as_given

    @property
    def _chunk_rows(self) -> list[range]:
        size = sharding.FAN_IN * sharding.SHARD_STEPS
        return [range(first, min(first + size, len(self))) for first in range(0, len(self), size)]

    @property
    def _columns(self) -> dict[Hashable, Column]:  # type: ignore[override]
        return dict(self._survey().columns)

    @property
    def _timeline(self) -> Timeline:  # type: ignore[override]
        raise ValueError("This needs the history in memory. Read it with in_memory=True.")

    @property
    def _longest_episode(self) -> int:
        return self._survey().longest_episode

    def _given_order(self) -> np.ndarray | slice:
        self._survey()
        return np.argsort(self._given_rows()) if self._is_sorted_copy else slice(None)

    def _given_rows(self, rows: range | None = None) -> np.ndarray:
        """Where these rows of the sorted copy came from."""
        return self._source.files.read([GIVEN_ROW], rows=rows)[GIVEN_ROW].to_numpy() - 1

    def _indexes(self) -> Iterator[pd.DataFrame]:
        return (self._as_given.load([], rows, 0, None).index for rows in self._chunk_rows)

    def _per_row(self, compute: Callable[[History], pd.DataFrame], context: int) -> Iterator[pd.DataFrame]:
        self._survey()
        results: Iterator[pd.DataFrame] = (compute(load()) for load in self._chunks(self._names, context))
        for pair in zip(self._indexes(), self._unsorted(results) if self._is_sorted_copy else results, strict=True):
            yield pd.concat(pair, axis=1)

    def _unsorted(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """From the chunks of the sorted copy to those of the given rows: a merge sort through a scratch file."""
        pairs = zip(results, self._chunk_rows, strict=True)
        runs = ScratchWorkers(1).hold(frame.set_axis(self._given_rows(rows)).sort_index() for frame, rows in pairs)
        for rows in self._chunk_rows:
            pieces = [run.iloc[slice(*run.index.searchsorted([rows.start, rows.stop]))] for run in runs]
            yield pd.concat(pieces).sort_index(ignore_index=True)

    def _chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], History]]:
        rows, survey = self._chunk_rows, self._surveyed
        source, first_episodes = self._source, list[int | None]([None] * len(rows))
        if survey:
            names = [self._channel(name) for name in names]
            source = replace(
                source, kinds={name: "numeric" if self.kinds[name] == "numeric" else "symbol" for name in names}
            )
            first_episodes = (
                [*survey.first_episodes] if survey.longest_episode * N_FOLDS <= len(self) else first_episodes
            )
        return [
            partial(source.load, names, each, context, first) for each, first in zip(rows, first_episodes, strict=True)
        ]

    def _workers(self, n_threads: int | None, client: Any = None, say: Callable[[str], None] | None = None) -> Workers:
        workers = ScratchWorkers(n_threads, say) if client is None else super()._workers(n_threads, client, say)
        self._survey(workers, say)
        return workers

    def _survey(self, workers: Workers | None = None, say: Callable[[str], None] | None = None) -> Survey:
        while self._surveyed is None:
            tallies = (workers or Workers(None)).survey(partial(tally_chunk, len(self)), self, self._names, 1)
            survey = Survey(tallies, self._source.kinds)
            if survey.in_order:
                self._surveyed = survey
            else:
                self._sort(say)
        return self._surveyed

    def _sort(self, say: Callable[[str], None] | None) -> None:
        source = self._source
        if self._is_sorted_copy:
            raise ValueError(
                f"The times in {source.time!r} are text, and a log beyond memory cannot be sorted by those. "
                "Save them as timestamps, or sort the log by episode and time."
            )
        if say:
            say("sorting the rows into a scratch file")
        folder = tempfile.mkdtemp(prefix="pulse-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)  # also at exit
        files = source.files.sorted_copy(source.episode, source.time, Path(folder))
        self._source = replace(source, files=files)
