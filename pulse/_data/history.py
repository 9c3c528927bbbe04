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
    """An event log, in the form that models and `graph` read.

    Every column is a *channel* that rules may use, except those that name the episode and the time. A row is one
    step, or with `step`, an event on a regular clock. A lag counts steps back, and never crosses an episode.
    `len(history)` is the number of steps.

    Parameters
    ----------
    columns
        A pandas, Polars or Arrow frame, or a mapping from names to 1-D arrays of one length. It is copied. None and NaN
        mean no value: they meet no condition, and cost no row.

        A list of such tables is one log. Each needs the `time` column, and the `episode` column if there is one.
        Columns of one name, in any letter case, are one channel and need one type.
    episode
        The column or index level that names each row's episode, such as a case, a session or a machine. Episodes may
        be interleaved. By default, the log is one episode.
    time
        The column or index level that orders the rows ("index" if it has no name), or a pair of columns with the date
        and the time of day. It may hold timestamps, numbers, durations, or dates as text. Times with a zone are
        compared in UTC. Rows that share a time, or have none, keep the order given.
    step
        The length of a clock's step: a duration such as "5min", or a number if the times are numbers. The history's
        rows are then the steps from each episode's first event to its last, quiet ones included, and lags read as time.
        Events can share a step, and a condition holds if any of them meets it. Steps begin at multiples of `step`;
        whole days are local days.
    attributes
        A table with a row per episode: the `episode` column, and channels that hold throughout that episode. Episodes
        that it lacks get no values, with a warning.
    kinds
        "symbol" or "numeric" by channel, in place of the guess that the property `kinds` describes. Amounts that are
        integers usually need it.
    time_format
        The `strptime` format of times given as text. It is needed only if they are unusual, or fit both orders of day
        and month, as 01/02/2024 does.
    time_unit
        Read times that are numbers as so many "D", "h", "min", "s", "ms", "us" or "ns" since 1970. Steps and horizons
        can then be durations.

    Examples
    --------
    >>> import pulse
    >>> events = {
    ...     "pump": ["A", "B", "A"],
    ...     "time": ["2026-01-05 08:00", "2026-01-05 08:02", "2026-01-05 08:17"],
    ...     "event": ["leak", "restart", "failure"],
    ... }
    >>> pulse.History(events, episode="pump", time="time")
    History(3 steps, 2 episodes, channels ['event'])

    On a clock, pump A has four steps, two of them quiet:

    >>> pulse.History(events, episode="pump", time="time", step="5min").index
      pump                time
    0    A 2026-01-05 08:00:00
    1    A 2026-01-05 08:05:00
    2    A 2026-01-05 08:10:00
    3    A 2026-01-05 08:15:00
    4    B 2026-01-05 08:00:00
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
        """Read a log from files, which may be larger than memory.

        A file's name tells its format: Parquet (`.parquet`, `.parq`, `.pq`), JSON objects (`.jsonl`, `.ndjson`,
        `.json`), a workbook (`.xlsx`, `.xlsm`, `.xlsb`, `.xls`, `.ods`; with the `excel` extra), or XES (`.xes`,
        `.xes.gz`; with the `xes` extra). Anything else is text with a header, and commas, semicolons, tabs or bars
        between its cells. Text and JSON may end in `.gz`, `.bz2` or `.zst`.

        Each option applies to all the files. Where reading would take a guess, the error names the option to give.

        Parameters
        ----------
        path
            A file; or a folder or a glob of Parquet files, which is one table. A list of those is several tables.
        columns
            The channels to read; by default, all. If it names no column of `attributes`, all those are read too.
            Names match in any letter case.
        episode
            The column that names the episodes, which is read as text. For XES, the default is "case:concept:name".
        time
            The column that orders the rows, or a pair with the date and the time of day. For XES, the default is
            "time:timestamp".
        step
            The length of a clock's step, as for `History`.
        attributes
            A file or a frame with a row per episode, as for `History`. An XES trace's keys are attributes already.
        kinds, time_format, time_unit
            As for `History`.
        text
            Columns to keep as text: codes that look like numbers, numbers mixed with words, or lists.
        encoding
            Any name that Python knows, such as "cp1252" or "utf-16".
        decimal
            "," for decimal commas where the file could be read both ways, as with 1,234.
        skip
            The number of lines above the header, if another line is taken for it.
        missing
            Further words that mean no value, such as "-999". They do not apply to the episode or to `text` columns.
            Among numbers, the usual ones such as "NA" and "null" need no mention.
        sheet
            The name of a workbook's sheet. By default, the first with 20 rows, or else the longest.
        in_memory
            False leaves the log on disk, to be read a chunk at a time, with scratch files in `TMPDIR`. By default, a
            log stays on disk above 50 million cells, or about 200 MB of text.

        Returns
        -------
        History
            The log.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import pulse
        >>> events = {"pump": ["A", "A"], "time": ["2026-01-05", "2026-01-07"], "event": ["leak", "failure"]}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = f"{folder}/events.csv"
        ...     pd.DataFrame(events).to_csv(path, index=False)
        ...     history = pulse.History.read(path, episode="pump", time="time", step="1D")
        >>> len(history), history.kinds
        (3, {'event': 'symbol'})
        """
        files = LogFiles(path, episode, time, attributes, Options(encoding, decimal, skip, sheet), missing)
        schema = Schema.from_arguments(episode, time, step, time_format, time_unit)
        return history_from(files, Request(schema, columns, kinds or {}, text, in_memory))

    @classmethod
    def concat(cls, histories: Iterable["History"]) -> Self:
        """Join logs, episode after episode.

        Parameters
        ----------
        histories
            One or more, none of which has a clock, attributes or several tables.

        Returns
        -------
        History
            All their episodes in turn, numbered from 0, without their times. A channel that one history lacks has no
            values in its episodes.
        """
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
        """The name of the column that holds the episodes, or None."""
        return self._source.schema.episode

    @property
    def time(self) -> Hashable | None:
        """The name of the column that orders the rows, the pair of a date's and a time of day's, or None."""
        return self._source.schema.time_as_given

    @property
    def step(self) -> Step | None:
        """The length of the clock's step, as a `pandas.Timedelta` or a number, or None without a clock."""
        return self._source.schema.step

    @property
    def n_episodes(self) -> int:
        """The number of episodes."""
        return self._source.n_episodes

    @property
    def kinds(self) -> dict[Hashable, Kind]:
        """Each channel's kind, by its name.

        - "symbol": text, categoricals, booleans, integers, and floats with up to 32 distinct values. A condition names
          one of its values.
        - "numeric": other floats, and durations, in seconds. A condition names a range.
        - "identifier": symbols where over half the rows, and over 20, hold a value that occurs once. A fit leaves it
          out, with a warning.
        - "time": dates and timestamps, also as text. A fit leaves it out too.
        """
        return {name: column.kind for name, column in self._source.columns.items()}

    @property
    def index(self) -> pd.DataFrame:
        """A DataFrame with each row's episode and time, in the order in which models return their results.

        That is the order given or, on a clock, that of each episode's steps.
        """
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
