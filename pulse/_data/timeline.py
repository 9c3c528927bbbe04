"""Puts a log's rows in order: by episode, by time, and onto a regular clock if there is one."""

import datetime
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.stretches import Stretches
from pulse._limits import MAX_CLOCK_STEPS, MAX_QUIET_STEPS

Step: TypeAlias = pd.Timedelta | float
StepLike = str | float | datetime.timedelta


@dataclass(frozen=True)
class Timeline:
    order: np.ndarray | None  # the input's rows in sorted order; None if they came sorted
    episode_lengths: np.ndarray  # in steps
    event_steps: np.ndarray | None  # on a clock, the step of each sorted row; otherwise rows are steps
    keys: pd.DataFrame  # the episode and time of each row as given; on a clock, of each episode's first step
    step: Step | None = None
    stretches: Stretches = field(default_factory=Stretches)
    event_times: pd.Series | None = None  # on a clock, the time of each row as given

    @cached_property
    def n_steps(self) -> int:
        return int(self.episode_lengths.sum())

    @property
    def n_rows(self) -> int:
        return self.n_steps if self.event_steps is None else len(self.event_steps)

    @cached_property
    def index(self) -> pd.DataFrame:
        """The episode and time of each row of the history, as the user sees them."""
        if self.step is None:
            return self.keys
        self.require_few_steps()
        episodes = np.repeat(np.arange(len(self.episode_lengths)), self.episode_lengths)
        index = self.keys.take(episodes).reset_index(drop=True)
        time = index.columns[-1]
        elapsed = (np.arange(self.n_steps) - self.episode_starts[episodes]) * _size_of(self.step)
        index[time] = index[time].to_numpy() + elapsed
        return index

    def time_of(self, step: int) -> Any:
        """On a clock, when that step begins."""
        assert self.step is not None
        episode = np.searchsorted(self.episode_starts, step, side="right") - 1
        return self.keys.iloc[episode, -1] + (step - self.episode_starts[episode]) * _size_of(self.step)

    def require_few_steps(self) -> None:
        """Before anything is made for each step, quiet ones included."""
        if self.event_steps is not None:
            require_few_steps(self.n_steps)

    @property
    def episode_starts(self) -> np.ndarray:
        return np.cumsum(self.episode_lengths) - self.episode_lengths

    @property
    def episode_first_rows(self) -> np.ndarray:
        """Among the sorted rows."""
        starts = self.episode_starts
        return starts if self.event_steps is None else np.searchsorted(self.event_steps, starts)

    @property
    def rows_per_episode(self) -> np.ndarray:
        return np.diff(self.episode_first_rows, append=self.n_rows)

    def throughout_episodes(self, of_rows: np.ndarray) -> np.ndarray:
        """For each step, what its episode's first row has."""
        self.require_few_steps()
        return np.repeat(of_rows[self.episode_first_rows], self.episode_lengths)

    def depth(self, horizon: int) -> np.ndarray:
        """How far each step can look back."""
        self.require_few_steps()
        depth = np.full(self.n_steps, horizon, np.uint16)
        shallow = np.minimum(self.episode_lengths, horizon)  # per episode, the steps that see less than the horizon
        position = np.arange(shallow.sum()) - np.repeat(np.cumsum(shallow) - shallow, shallow)
        depth[np.repeat(self.episode_starts, shallow) + position] = position
        return depth

    def steps_of_rows(self) -> np.ndarray | None:
        """On a clock, the step of each of the user's rows, if each step has just one."""
        if self.order is None or self.event_steps is None:
            return None
        has_a_row_per_step = len(self.order) == self.n_steps and (np.diff(self.event_steps) == 1).all()
        return np.argsort(self.order) if has_a_row_per_step else None

    def input_order(self) -> np.ndarray | slice:
        """The index that puts per-step results into the order of the user's rows."""
        return slice(None) if self.order is None or self.event_steps is not None else np.argsort(self.order)


def arrange(n_rows: int, episode: pd.Series | None, times: pd.Series | None, step: Step | None) -> Timeline:
    order = None if times is None else np.argsort(times.to_numpy(), kind="stable")  # ties keep the input's order
    lengths = np.array([n_rows])
    if episode is not None:
        ranks = episode_ranks(episode)
        lengths = np.bincount(ranks)
        ranks = ranks.astype(np.min_scalar_type(len(lengths)))  # short integers get a radix sort
        order = np.argsort(ranks, kind="stable") if order is None else order[np.argsort(ranks[order], kind="stable")]
    require_time_for(step, has_time=times is not None)
    if step is not None and times is not None:
        return on_clock(order, lengths, episode, times, step)
    if order is not None and (order[1:] > order[:-1]).all():
        order = None
    index = {column.name: column for column in (episode, times) if column is not None}
    return Timeline(order, lengths, None, pd.DataFrame(index, index=pd.RangeIndex(n_rows)))


def require_time_for(step: Step | None, has_time: bool) -> None:
    if step is not None and not has_time:
        raise ValueError("A step needs a time column. Name it with --time (time=).")


def require_few_steps(n_steps: int) -> None:
    if n_steps > MAX_CLOCK_STEPS:
        raise ValueError(
            f"This needs a row for each of the clock's {n_steps:,} steps; the limit is {MAX_CLOCK_STEPS:,}. "
            "Choose a longer step, or use a part of the log."
        )


def require_values(column: pd.Series, rows_before: int = 0) -> pd.Series:
    if column.isna().any():
        row = rows_before + column.isna().to_numpy().argmax() + 1
        raise ValueError(f"Column {column.name!r} has no value in data row {row:,}. Fill it in, or remove the row.")
    return column


def parse_step(step: StepLike) -> Step:
    try:
        size: Step = float(step)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        try:
            size = pd.Timedelta(step).as_unit("us")
        except ValueError:
            size = math.nan
    amount = size if isinstance(size, float) else size / pd.Timedelta(microseconds=1)
    if not 0 < amount < math.inf:
        raise ValueError(
            f"The step must be a duration such as '30s', '5min', '2h' or '1D', or a number above 0, not {step!r}."
        )
    return size


def episode_ranks(episode: pd.Series) -> np.ndarray:
    """Episodes go by name, so that neither the order of rows nor a file's format changes folds or sums."""
    codes, distinct = pd.factorize(episode)
    names = pd.Series(distinct).astype(str)
    by_name = pd.DataFrame({"length": names.str.len(), "name": names}).sort_values(["length", "name"]).index
    return np.argsort(by_name.to_numpy())[codes]


def ticks_of(times: pd.Series, step: Step) -> np.ndarray:
    """The number of whole steps from 0, or from 1970, to each time."""
    moments = times.to_numpy()
    if (moments.dtype.kind in "mM") != isinstance(step, pd.Timedelta):
        wanted = "a number in the same unit, such as 300. For a duration, name their unit with --time-unit (time_unit=)"
        if moments.dtype.kind in "mM":
            wanted = "a duration, such as '5min'"
        raise ValueError(f"For the times in column {times.name!r}, the step must be {wanted}.")
    size = _size_of(step)
    if moments.dtype.kind == "f" or isinstance(size, float):
        return whole_steps(moments, size)
    return (moments - _origin_of(times) if moments.dtype.kind in "mM" else moments.astype(np.int64)) // size


def whole_steps(numbers: Any, size: Any) -> np.ndarray:
    """0.3 / 0.1 falls just short of 3, so times get the benefit of their own rounding, and of the division's."""
    wide = np.asarray(numbers, float)
    return np.floor((wide + np.spacing(np.abs(numbers)) / 2 + 2 * np.spacing(np.abs(wide))) / size)


def on_clock(
    order: np.ndarray | None, lengths: np.ndarray, episode: pd.Series | None, times: pd.Series, step: Step
) -> Timeline:
    """Steps begin at multiples of `step`. Each episode runs from its first event's step to its last one's.

    `lengths` counts the rows of each episode.
    """
    ticks = ticks_of(times if order is None else times.take(order), step)
    last_rows = np.cumsum(lengths) - 1
    first_rows = last_rows - lengths + 1
    spans = ticks[last_rows] - ticks[first_rows] + 1
    require_countable_steps(spans.sum(dtype=float), f"from {times.min()} to {times.max()}")
    spans = spans.astype(np.int64)
    shift = ticks[first_rows] - (np.cumsum(spans) - spans)
    given_rows = first_rows if order is None else order[first_rows]
    keys = {} if episode is None else {episode.name: episode.array.take(given_rows)}
    keys[times.name] = _origin_of(times) + ticks[first_rows] * _size_of(step)
    event_steps = (ticks - np.repeat(shift, lengths)).astype(np.int64)
    return Timeline(order, spans, event_steps, pd.DataFrame(keys), step, event_times=times)


def require_countable_steps(n_steps: float, where: str) -> None:
    if n_steps > MAX_QUIET_STEPS:
        raise ValueError(
            f"That step makes {n_steps:,.0f} steps {where}; the limit is {MAX_QUIET_STEPS:,}. Choose a longer step."
        )


def _origin_of(times: pd.Series) -> np.ndarray:
    return np.zeros(1, float if times.dtype.kind == "f" else times.iloc[:1].to_numpy().dtype)


def _size_of(step: Step) -> np.timedelta64 | float:
    if isinstance(step, pd.Timedelta):
        return step.to_timedelta64()
    return int(step) if step.is_integer() else step
