"""An event log, ready for discovery."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes
from pulse._data.columns import Kind
from pulse._data.files import LogFiles
from pulse._data.frames import Frame, as_series, chunk_from_frame
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source, whole_log
from pulse._data.stacking import stacked
from pulse._data.timeline import Step, StepLike
from pulse._limits import MAX_CELLS_IN_MEMORY
from swar._io.atomic import PathLike


class History:
    """Channels of values over steps. Row *t* holds what happened at step *t*; lags never cross an episode.

    Args:
        columns: A DataFrame, or a mapping from names to 1-D arrays of one length. None and NaN mean no value.
            A list of such tables is one log, in which columns of the same name are one channel.
        episode: The column that names each row's episode (case, session, machine). Episodes may be interleaved.
        time: The column that orders the rows. Ties keep the order given.
        step: Put the rows, as events, on a regular clock: "5min", or a number if the times are numbers.
            The history's rows are then the clock's steps, which `index` lists.
        attributes: A table with a row per episode. Its other columns hold throughout that episode.
        kinds: "symbol" or "numeric" by channel, where the guess is wrong.
        time_format: The `strptime` spelling of times given as text, if it is ambiguous or unusual.
        time_unit: Read times that are numbers as so many "D", "h", "min", "s", "ms", "us" or "ns" since 1970.
    """

    def __init__(
        self,
        columns: Frame | Sequence[Frame],
        episode: Hashable | None = None,
        time: Hashable | None = None,
        *,
        step: StepLike | None = None,
        attributes: Frame | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_format: str | None = None,
        time_unit: str | None = None,
    ) -> None:
        tables: list[Any] = list(columns) if isinstance(columns, list | tuple) else [columns]
        schema = Schema.from_arguments(episode, time, step, time_format, time_unit).of_tables(len(tables))
        frame = stacked([(f"Table {n} of {len(tables)}", table) for n, table in enumerate(tables, start=1)], schema)
        beside = [] if attributes is None else [Attributes.checked("The attributes", as_series(attributes), episode)]
        self._source: Source = MemorySource(chunk_from_frame(frame, schema, kinds or {}, beside))

    @classmethod
    def read(
        cls,
        path: PathLike | Sequence[PathLike],
        columns: Sequence[str] | None = None,
        episode: str | None = None,
        time: str | None = None,
        step: StepLike | None = None,
        *,
        attributes: PathLike | Frame | None = None,
        kinds: Mapping[str, str] | None = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        text: Sequence[str] = (),
        encoding: str = "utf-8",
        decimal: str = ".",
        skip: int | None = None,
        missing: Sequence[str] = (),
        in_memory: bool | None = None,
    ) -> "History":
        """Read CSV, TSV, Parquet, JSON Lines or XES, or a folder or a glob of Parquet files; or a list of those.

        Args:
            columns: The channels to read; by default, all. If it names no column of `attributes`, all those are read.
            episode, time: For XES, by default, "case:concept:name" and "time:timestamp".
            text: Columns to keep as text though they look like numbers.
            encoding: "utf-8", "utf-16" or "latin-1".
            decimal: The decimal mark.
            skip: The number of lines above the header.
            missing: Words that mean no value, such as "NA". They do not apply to the episode and `text` columns.
            in_memory: False leaves Parquet files on disk, to be read in chunks. By default, large ones are left there.
        """
        files = LogFiles(
            path, episode, time, attributes, encoding=encoding, decimal=decimal, skip=skip, missing=missing
        )
        schema = Schema.from_arguments(episode, time, step, time_format, time_unit)
        return history_from(files, schema, columns, kinds or {}, text, in_memory)

    @classmethod
    def concat(cls, histories: Iterable["History"]) -> Self:
        """All their episodes in turn, numbered from 0. A channel that a history lacks has no values there."""
        chunks = [whole_log(source_of(history)) for history in histories]
        if not chunks or any(chunk.schema.step is not None for chunk in chunks):
            raise ValueError("Give one or more histories without a clock (step=).")
        if any(chunk.schema.attributes or chunk.schema.several_tables for chunk in chunks):
            raise ValueError(
                "Histories with attributes or of several tables cannot be joined. Give all their tables to one History."
            )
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


def history_from(
    files: LogFiles,
    schema: Schema,
    columns: Sequence[str] | None,
    kinds: Mapping[str, str],
    text: Sequence[str],
    in_memory: bool | None = None,
) -> History:
    """`History.read`, for files that are open already."""
    if in_memory is None:
        in_memory = not files.suits_disk(schema.step is not None) or files.count_cells(columns) <= MAX_CELLS_IN_MEMORY
    return history_of(files.source(schema, columns, kinds, text, in_memory))


def history_of(source: Source) -> History:
    history = History.__new__(History)
    history._source = source  # noqa: SLF001
    return history


def source_of(history: History) -> Source:
    """The library's way into a history. It is no method, since a method would be public."""
    if not isinstance(history, History):
        raise TypeError(f"Expected a pulse.History, not a {type(history).__name__}. Wrap it: pulse.History(columns).")
    return history._source  # noqa: SLF001
