"""An event log, ready for discovery."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.alphabet import Alphabet
from pulse._data.attributes import Attributes
from pulse._data.columns import Kind, detach
from pulse._data.files import LogFiles, Request
from pulse._data.frames import Frame, as_series, chunk_from_frame
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source, whole_log
from pulse._data.stacking import stacked
from pulse._data.timeline import Step, StepLike
from swar._io.atomic import PathLike
from swar._io.names import has_column, match_column
from swar._io.tables import Options


class History:
    """Channels of values over steps. Row *t* holds what happened at step *t*; lags never cross an episode.

    Args:
        columns: A pandas, Polars or Arrow frame, or a mapping from names to 1-D arrays of one length. It is copied.
            None and NaN mean no value. A list of such tables is one log, whose columns of one name are one channel.
        episode: The column that names each row's episode (case, session, machine). Episodes may be interleaved.
        time: The column that orders the rows, or a pair of columns with the date and the time of day.
            Ties keep the order given. Like `episode`, it may name the frame's index.
        step: Put the rows, as events, on a regular clock: "5min", or a number if the times are numbers.
            The history's rows are then the clock's steps, which `index` lists.
        attributes: A table with a row per episode. Its other columns hold throughout that episode.
        kinds: "symbol" or "numeric" by channel, where the guess is wrong.
        time_format: The `strptime` spelling of times given as text, if it is ambiguous or unusual.
        time_unit: Read times that are numbers as so many "D", "h", "min", "s", "ms", "us" or "ns" since 1970.
    """

    _origin: tuple[LogFiles, Request] | None = None  # if it was read from files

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
        labels = [f"Table {n} of {len(tables)}" for n in range(1, len(tables) + 1)] if len(tables) > 1 else [""]
        series, schema = stacked(list(zip(labels, tables, strict=True)), schema)
        series |= {name: series[name].copy() for name in schema.keys}
        beside = []
        if attributes is not None:
            beside = [Attributes.checked("The attributes", as_series(attributes, schema.keys), episode)]
        chunk = chunk_from_frame(series, schema, kinds or {}, beside)
        detach(chunk.columns.values())
        self._source: Source = MemorySource(chunk)

    @classmethod
    def read(
        cls,
        path: PathLike | Sequence[PathLike],
        columns: Sequence[str] | None = None,
        episode: str | None = None,
        time: str | tuple[str, str] | None = None,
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
        sheet: str | None = None,
        in_memory: bool | None = None,
    ) -> "History":
        """Read CSV, TSV, Parquet, JSON Lines, Excel or XES, or a folder or a glob of Parquet files; or a list.

        Args:
            columns: The channels to read; by default, all. If it names no column of `attributes`, all those are read.
            episode, time: For XES, by default, "case:concept:name" and "time:timestamp".
            text: Columns to keep as text though they look like numbers.
            encoding: Any name that Python knows, such as "cp1252" or "utf-16".
            decimal: "," for decimal commas that the file does not prove, such as 1,234.
            skip: The number of lines above the header, if another line is taken for it.
            missing: Further words that mean no value, such as "-999". They spare the episode and `text` columns.
            sheet: Of a workbook; by default, the first with 20 rows, or else the longest.
            in_memory: False reads the log a chunk at a time. By default, large logs are read so.
        """
        files = LogFiles(path, episode, time, attributes, Options(encoding, decimal, skip, sheet), missing)
        schema = Schema.from_arguments(episode, time, step, time_format, time_unit)
        return history_from(files, Request(schema, columns, kinds or {}, text, in_memory))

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
        frames = [pd.DataFrame({name: each.values.array for name, each in chunk.columns.items()}) for chunk in chunks]
        if len({frozenset(frame) for frame in frames}) > 1:  # the gaps would make floats of whole numbers
            frames = [
                frame.apply(lambda each: each.convert_dtypes() if each.dtype.kind in "iu" else each) for frame in frames
            ]
        frame = pd.concat(frames)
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
        """The column that orders the rows, or the pair of them."""
        return self._source.schema.time_as_given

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


def history_from(files: LogFiles, request: Request) -> History:
    """`History.read`, for files that are open already."""
    history = history_of(files.source(request))
    history._origin = files, request  # noqa: SLF001
    return history


def history_of(source: Source) -> History:
    history = History.__new__(History)
    history._source = source  # noqa: SLF001
    return history


def source_of(history: History) -> Source:
    """The library's way into a history. It is no method, since a method would be public."""
    if not isinstance(history, History):
        raise TypeError(f"Expected a pulse.History, not a {type(history).__name__}. Wrap it: pulse.History(columns).")
    return history._source  # noqa: SLF001


def source_as_learned(history: History, alphabets: Mapping[Hashable, Alphabet]) -> Source:
    """A file's words take the types that a model has learned for them, which may not be those that they suggest."""
    source = source_of(history)
    if (origin := history._origin) is None:  # noqa: SLF001
        return source
    files, request = origin
    labels = {}
    for name, alphabet in alphabets.items():
        if not alphabet.numeric and has_column(name, source.columns):
            column = source.columns[match_column(name, source.columns)]
            if column.kind != "time" and alphabet.spells_otherwise(column):
                labels[str(column.name)] = alphabet.labels
    return files.source_again(replace(request, labels=labels)) if labels else source
