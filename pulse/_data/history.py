"""An event log, ready for discovery."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.columns import Kind
from pulse._data.frames import Frame, chunk_from_frame
from pulse._data.parquet_source import ParquetSource
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source, whole_log
from pulse._data.timeline import Step, StepLike, parse_step
from pulse._limits import MAX_CELLS_IN_MEMORY
from swar._io.atomic import PathLike
from swar._io.names import as_names
from swar._io.parquet import ParquetFiles, open_table


class History:
    """Channels of values over steps. Row *t* holds what happened at step *t*; lags never cross an episode.

    Args:
        columns: A DataFrame, or a mapping from names to 1-D arrays of one length. None and NaN mean no value.
        episode: The column that names each row's episode (case, session, machine). Episodes may be interleaved.
        time: The column that orders the rows. Ties keep the order given.
        step: Put the rows, as events, on a regular clock: "5min", or a number if the times are numbers.
            The history's rows are then the clock's steps, which `index` lists.
        kinds: "symbol" or "numeric" by channel, where the guess is wrong.
        time_format: The `strptime` spelling of times given as text, if it is ambiguous or unusual.
    """

    def __init__(
        self,
        columns: Frame,
        episode: Hashable | None = None,
        time: Hashable | None = None,
        *,
        step: StepLike | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_format: str | None = None,
    ) -> None:
        schema = Schema(episode, time, None if step is None else parse_step(step), time_format)
        self._source: Source = MemorySource(chunk_from_frame(columns, schema, kinds or {}))

    @classmethod
    def read(
        cls,
        path: PathLike,
        columns: Sequence[str] | None = None,
        episode: str | None = None,
        time: str | None = None,
        step: StepLike | None = None,
        *,
        kinds: Mapping[str, str] | None = None,
        time_format: str | None = None,
        text: Sequence[str] = (),
        encoding: str = "utf-8",
        decimal: str = ".",
        skip: int | None = None,
        missing: Sequence[str] = (),
        in_memory: bool | None = None,
    ) -> "History":
        """Read CSV, TSV, Parquet or JSON Lines, or a folder or a glob of Parquet files.

        Args:
            columns: The channels to read; by default, all.
            text: Columns to keep as text though they look like numbers.
            encoding: "utf-8", "utf-16" or "latin-1".
            decimal: The decimal mark.
            skip: The number of lines above the header.
            missing: Words that mean no value, such as "NA". They do not apply to the episode and `text` columns.
            in_memory: False leaves Parquet files on disk, to be read in chunks. By default, large ones are left there.
        """
        table = open_table(path, encoding=encoding, decimal=decimal, skip=skip, missing=missing)
        keys = [name for name in (episode, time) if name is not None]
        verbatim = [*as_names(text), *([] if episode is None else [episode])]
        if time is not None and time_format is not None and table.is_text:
            verbatim.append(time)
        names = table.names if columns is None else [*as_names(columns), *keys]
        if isinstance(table, ParquetFiles) and step is None:
            too_large = table.n_rows * len(names) > MAX_CELLS_IN_MEMORY
            if in_memory is False or (in_memory is None and too_large):
                episode, time = (None if name is None else table.match(name) for name in (episode, time))
                schema = Schema(episode, time, None, time_format, as_names(missing))
                return cls._over(ParquetSource(table, list(map(table.match, names)), schema, verbatim, kinds or {}))
        elif in_memory is False:
            raise ValueError("Only Parquet files without a clock (step=) can be left on disk.")
        frame = table.read(names, verbatim)
        filled = frame.notna().any(axis=1).to_numpy()
        if keys:
            frame = frame[filled]
        elif columns is None and table.is_text and not filled.all():
            frame = frame[np.logical_or.accumulate(filled) & np.logical_or.accumulate(filled[::-1])[::-1]]
            if n_empty := len(frame) - filled.sum():
                warnings.warn(f"{path} has {n_empty:,} rows of empty cells. Each counts as a step.", stacklevel=2)
        schema = Schema(episode, time, None if step is None else parse_step(step), time_format, as_names(missing))
        return cls._over(MemorySource(chunk_from_frame(frame, schema, kinds or {})))

    @classmethod
    def concat(cls, histories: Iterable["History"]) -> Self:
        """All their episodes in turn, numbered from 0. A channel that a history lacks has no values there."""
        chunks = [whole_log(source_of(history)) for history in histories]
        if not chunks or any(chunk.schema.step is not None for chunk in chunks):
            raise ValueError("Give one or more histories without a clock (step=).")
        frame = pd.concat(
            pd.DataFrame({name: column.values.array for name, column in chunk.columns.items()}) for chunk in chunks
        )
        episode = "episode" if chunks[0].schema.episode is None else chunks[0].schema.episode
        if episode in frame:
            raise ValueError(f"The channel {episode!r} is in the way of the episodes' numbers. Rename it.")
        lengths = np.concatenate([chunk.timeline.episode_lengths for chunk in chunks])
        frame[episode] = np.repeat(np.arange(len(lengths)), lengths)
        columns = [column for chunk in chunks for column in chunk.columns.values()]
        kinds = {column.name: "symbol" for column in columns if column.kind == "symbol"}
        kinds |= {column.name: "numeric" for column in columns if column.kind == "numeric"}
        return cls(frame, episode, kinds=kinds)

    @classmethod
    def _over(cls, source: Source) -> Self:
        history = cls.__new__(cls)
        history._source = source  # noqa: SLF001
        return history

    def __len__(self) -> int:
        return self._source.n_steps

    @property
    def episode(self) -> Hashable | None:
        """The column that names the episodes."""
        return self._source.schema.episode

    @property
    def time(self) -> Hashable | None:
        """The column that orders the rows."""
        return self._source.schema.time

    @property
    def step(self) -> Step | None:
        """The length of the clock's step."""
        return self._source.schema.step

    @property
    def n_episodes(self) -> int:
        return self._source.n_episodes

    @property
    def kinds(self) -> dict[Hashable, Kind]:
        """Each channel's kind. A fit leaves out an "identifier" (mostly unique values) and a "time"."""
        return {name: column.kind for name, column in self._source.columns.items()}

    @property
    def index(self) -> pd.DataFrame:
        """The episode and time of each row, in the order in which models return their results."""
        return pd.concat(self._source.indexes(), ignore_index=True)

    def __repr__(self) -> str:
        return f"History({len(self):,} steps, {self.n_episodes:,} episodes, channels {list(self._source.columns)})"


def source_of(history: History) -> Source:
    """The library's way into a history. It is no method, since a method would be public."""
    if not isinstance(history, History):
        raise TypeError(f"Expected a pulse.History, not a {type(history).__name__}. Wrap it: pulse.History(columns).")
    return history._source  # noqa: SLF001
