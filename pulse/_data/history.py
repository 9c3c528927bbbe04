"""An event log, ready for discovery."""

import copy
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pulse._data.cluster import ClusterWorkers
from pulse._data.columns import Column, Kind
from pulse._data.timeline import StepLike, Timeline, arrange, parse_step
from pulse._data.workers import Workers
from pulse._limits import MAX_CELLS_IN_MEMORY
from swar._io.atomic import PathLike
from swar._io.names import as_names, match_column
from swar._io.parquet import ParquetFiles, open_table


class Spelling(NamedTuple):
    """How a log writes its values. A model keeps it, to read later logs of the same source alike."""

    time_format: str | None = None
    missing: tuple[str, ...] = ()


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

    _in_memory = True

    def __init__(
        self,
        columns: pd.DataFrame | Mapping[Any, Any],
        episode: Hashable | None = None,
        time: Hashable | None = None,
        *,
        step: StepLike | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_format: str | None = None,
    ) -> None:
        series = _as_series(columns)
        n_rows = len(next(iter(series.values()), ()))
        if n_rows == 0:
            raise ValueError("The log is empty: it has no rows.")
        self.episode = None if episode is None else match_column(episode, series)
        self.time = None if time is None else match_column(time, series)
        self.step = None if step is None else parse_step(step)
        self._n_events, self._spelling = n_rows, Spelling(time_format)
        self._weights: np.ndarray | None = None  # the number of steps that each row stands for, if not one
        episodes, times = (None if name is None else series[name] for name in (self.episode, self.time))
        self._timeline = arrange(n_rows, episodes, times, self.step, time_format)
        channels = {name: values for name, values in series.items() if name not in (self.episode, self.time)}
        if not channels:
            raise ValueError("The log has no column beside its episode and time.")
        chosen_kinds = {match_column(name, channels): kind for name, kind in (kinds or {}).items()}
        order = self._timeline.order
        self._columns = {
            name: Column(name, values if order is None else values.take(order), chosen_kinds.get(name))
            for name, values in channels.items()
        }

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
        spelling = Spelling(time_format, as_names(missing))
        if isinstance(table, ParquetFiles) and step is None:
            if in_memory is False or (in_memory is None and table.n_rows * len(names) > MAX_CELLS_IN_MEMORY):
                from pulse._data.stored import Source, StoredHistory  # which builds on this class

                episode, time = (None if name is None else table.match(name) for name in (episode, time))
                source = Source(table, episode, time, verbatim, dict(kinds or {}), spelling)  # type: ignore[arg-type]
                return StoredHistory(source, [table.match(name) for name in names])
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
        history = cls(frame, episode, time, step=step, kinds=kinds, time_format=time_format)
        history._spelling = spelling
        return history

    @classmethod
    def concat(cls, histories: Iterable["History"]) -> Self:
        """All their episodes in turn, numbered from 0. A channel that a history lacks has no values there."""
        parts = [require_history(history) for history in histories]
        if not parts or any(part.step is not None for part in parts):
            raise ValueError("Give one or more histories without a clock (step=).")
        lengths = np.concatenate([part._timeline.episode_lengths for part in parts])
        frame = pd.concat([pd.DataFrame({n: c._values.array for n, c in part._columns.items()}) for part in parts])
        episode = "episode" if parts[0].episode is None else parts[0].episode
        if episode in frame:
            raise ValueError(f"The channel {episode!r} is in the way of the episodes' numbers. Rename it.")
        frame[episode] = np.repeat(np.arange(len(lengths)), lengths)
        kinds = {n: k for kind in ("symbol", "numeric") for p in parts for n, k in p.kinds.items() if k == kind}
        return cls(frame, episode, kinds=kinds)

    def _excerpt(
        self, steps: np.ndarray, episode_lengths: np.ndarray, weights: np.ndarray, folds: np.ndarray | None = None
    ) -> Self:
        part = copy.copy(self)
        part._columns = {name: column.take(steps) for name, column in self._columns.items()}
        part._timeline = Timeline(
            None, episode_lengths, None, pd.DataFrame(index=pd.RangeIndex(len(steps))), fold_digits=folds
        )
        part._weights, part._n_events = weights, len(steps)
        return part

    def __len__(self) -> int:
        return self._timeline.n_steps

    @property
    def n_episodes(self) -> int:
        return len(self._timeline.episode_lengths)

    @property
    def kinds(self) -> dict[Hashable, Kind]:
        """Each channel's kind. A fit leaves out an "identifier" (mostly unique values) and a "time"."""
        return {name: column.kind for name, column in self._columns.items()}

    @property
    def index(self) -> pd.DataFrame:
        """The episode and time of each row, in the order in which models return their results."""
        return self._timeline.index.copy()

    @property
    def _longest_episode(self) -> int:
        return int(self._timeline.episode_lengths.max())

    def _given_order(self) -> np.ndarray | slice:
        return self._timeline.given_order()

    def _chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], "History"]]:
        return [lambda: self]

    def _per_row(self, compute: Callable[["History"], pd.DataFrame], context: int) -> Iterator[pd.DataFrame]:
        """The index beside results that look `context` rows back, a chunk at a time and in the order given."""
        yield pd.concat([self.index, compute(self)], axis=1)

    def _workers(self, n_threads: int | None, client: Any = None, say: Callable[[str], None] | None = None) -> Workers:
        return Workers(n_threads, say) if client is None else ClusterWorkers(client, n_threads, say)

    def _step_numbers(self, name: Hashable) -> np.ndarray:
        """A channel's number at each step, or NaN. On a clock, the mean of the step's events."""
        numbers, steps = self._columns[self._channel(name)].numbers(), self._timeline.event_steps
        if steps is None:
            return numbers
        present = ~np.isnan(numbers)
        counts = np.bincount(steps[present], minlength=len(self))
        return np.bincount(steps[present], numbers[present], len(self)) / np.where(counts, counts, np.nan)

    def _channel(self, name: Hashable) -> Hashable:
        if name is not None and name in (self.episode, self.time):
            raise ValueError(f"Column {name!r} is this history's episode or time, so it is no channel.")
        return match_column(name, self._columns)

    def __repr__(self) -> str:
        return f"History({len(self):,} steps, {self.n_episodes:,} episodes, channels {list(self._columns)})"


def require_history(history: object) -> History:
    if not isinstance(history, History):
        raise TypeError(f"Expected a pulse.History, not a {type(history).__name__}. Wrap it: pulse.History(columns).")
    return history


def _as_series(columns: pd.DataFrame | Mapping[Any, Any]) -> dict[Hashable, pd.Series]:
    if not isinstance(columns, pd.DataFrame | Mapping):
        raise TypeError(f"Expected a DataFrame or a mapping of columns, not a {type(columns).__name__}.")
    series: dict[Hashable, pd.Series] = {}
    for name, values in columns.items():
        if name in series:
            raise ValueError(f"Two columns are called {name!r}. Rename one.")
        if getattr(values, "ndim", 1) != 1 or isinstance(values, str) or not hasattr(values, "__len__"):
            raise ValueError(f"Column {name!r} must be a 1-D array.")
        if isinstance(values, np.ndarray) and (values.dtype == np.float16 or not values.dtype.isnative):
            values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="))
        series[name] = pd.Series(values.array if isinstance(values, pd.Series) else values, name=name, copy=False)
    lengths = {name: len(values) for name, values in series.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}.")
    return series
