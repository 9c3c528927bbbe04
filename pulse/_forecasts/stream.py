"""Forecasts that follow a live log, an event at a time."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from pulse._data.alphabet import MISSING, STARTS
from pulse._data.moments import Moment, kind_of, read_moment
from pulse._data.source import Source
from pulse._data.spacing import ticks_of_rows
from pulse._data.times import date_with_time
from pulse._forecasts.checks import Checks
from pulse._forecasts.clock import begins_a_step, last_step_seen, tick_of
from pulse._forecasts.event_values import Positions, has_value, number_in
from pulse._forecasts.memory import Memory, Recall
from pulse._rules.rule_set import RuleSet
from pulse._rules.storage import Functions, from_archive, to_archive
from pulse._targets.classes import ClassTarget
from pulse._targets.number import NumericTarget
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import has_form, optional, require, require_fields
from swar._io.labels import label_from_json, label_to_json

KIND = "pulse.Stream"
_CLOCK_CHANGE = pd.Timedelta(1, "h")


class Stream:
    """A fitted model that follows a live log, one event at a time.

    Make one with a model's `stream` method. Its forecasts equal those of `model.forecast` on the same events. It keeps
    only the events that its rules can still depend on, so its memory and its cost do not grow with an episode.
    `len(stream)` is the number of open episodes.

    Parameters
    ----------
    rule_set
        The fitted rules, which `model.stream()` supplies.

    Notes
    -----
    Episodes and symbols go by their text, so 7, 7.0 and "7" are the same. One stream is for one thread.

    Examples
    --------
    A failure follows a jam two steps later:

    >>> import numpy as np
    >>> import pulse
    >>> rng = np.random.default_rng(0)
    >>> event = rng.choice(["jam", "restart", "idle"], 2_000)
    >>> failure = rng.random(2_000) < np.where(np.roll(event == "jam", 2), 0.9, 0.05)
    >>> stream = pulse.CRF("failure", horizon=3).fit({"event": event, "failure": failure}).stream()
    >>> for name in ["jam", "idle", "idle"]:
    ...     stream.update({"event": name})
    ...     print(name, stream.forecast()[True] > 0.5)
    jam False
    idle True
    idle False
    """

    def __init__(self, rule_set: RuleSet[Any]) -> None:
        checks = Checks(rule_set)
        self._rule_set = rule_set
        self._schema = rule_set.schema
        self._tick = rule_set.timescale.tick if self._schema.step is None else self._schema.step
        self._recall = Recall(checks, rule_set.alphabets, self._schema.attributes)
        alphabets = {clause.channel: rule_set.alphabets[clause.channel] for clause in checks.clauses}
        missing = self._schema.missing
        self._positions = {name: Positions(name, each, missing) for name, each in alphabets.items() if each != STARTS}
        self._number_channels = list(enumerate(checks.number_channels))
        self._intercepts = rule_set.intercepts.tolist()
        by_rule = rule_set.weights.tolil()
        # For each rule, pairs of a class and a weight. On one event, plain lists are faster than arrays.
        self._weights = [list(zip(*row, strict=True)) for row in zip(by_rule.rows, by_rule.data, strict=True)]
        self._memories: dict[str, Memory] = {}
        self._time: Moment | None = None  # the latest that any episode has reached
        self._just_updated: str | None = None  # the episode of the last event that came in
        self._has_times_within_steps = False

    def update(self, event: Mapping[Any, Any]) -> None:
        """Take in one event.

        Parameters
        ----------
        event
            A row of the log: its episode, its time and any values, by their columns' names as spelt at the fit.

            - A time as text must be in ISO 8601 or in the log's `time_format`. Events that share a time count in the
              order in which they come.
            - None, NaN and "" are no value. Columns that no rule uses are passed over.
            - A symbol that the fit never saw meets no condition, but is its channel's last value.
            - Attributes may come with any event, or beforehand with only the episode.

        Raises
        ------
        ValueError
            If the event is earlier than its episode's latest one, lacks its episode, or has an unreadable time or a
            word among numbers. The stream then stays as it was. Episodes need not be in order with each other. After
            a time that was far too late, `close` the episode and give its events again.
        """
        self._take_in(event, is_row=not self._is_only_attributes(event))

    def forecast(self, episode: Hashable = None, at: Any = None) -> Any:
        """Forecast one episode from its events so far.

        Parameters
        ----------
        episode
            Its name, if the model has episodes. One without events, closed or misspelt is forecast as about to begin.
        at
            The moment, no earlier than the episode's latest event. On a clock of dates, the default is the latest time
            that any episode has reached. But the episode of the last update is forecast as of that event, so that a
            log can be replayed one episode after another.

        Returns
        -------
        dict or float
            Each class's probability or, for a `Regressor`, the number.

        Notes
        -----
        The rest of an unfinished step is taken to be quiet, without a warning. Forecast as each step ends, or fit with
        a step as short as the wait between your forecasts.
        """
        key = self._key(episode)
        memory = self._memories.get(key) or self._recall.blank()
        scores = self._intercepts.copy()
        for rule, activation in self._recall.activations(memory, self._now(key, memory, at)):
            for column, weight in self._weights[rule]:
                scores[column] += weight * activation
        target = self._rule_set.target
        if isinstance(target, NumericTarget):
            return target.offset + scores[0]
        highest = max(scores)
        odds = [math.exp(score - highest) for score in scores]
        total = sum(odds)
        return {label: each / total for label, each in zip(target.labels, odds, strict=True)}

    def close(self, episode: Hashable = None) -> None:
        """Forget an episode that is over, and free its memory.

        Parameters
        ----------
        episode
            Its name, if the model has episodes. A later event with that name begins a new episode.
        """
        key = self._key(episode)
        closed = self._memories.pop(key, None)
        if closed and closed.time == self._time and key != self._just_updated:  # that time may have been mistyped
            self._time = max((each.time for each in self._memories.values() if each.time is not None), default=None)

    def save(self, path: PathLike) -> None:
        """Write the rules and all that the stream remembers to one file, for `pulse.load`.

        Parameters
        ----------
        path
            The file to write. One that exists is replaced.
        """
        state = {
            "is_numeric": isinstance(self._rule_set.target, NumericTarget),
            "time": label_to_json(self._time),
            "just_updated": self._just_updated,
            "has_times_within_steps": self._has_times_within_steps,
            "memories": {key: memory.to_json() for key, memory in self._memories.items()},
        }
        save_archive(path, to_archive(KIND, self._rule_set, state))

    def __len__(self) -> int:
        """The number of open episodes."""
        return len(self._memories)

    def __repr__(self) -> str:
        return f"Stream({len(self._rule_set.rules):,} rules, {len(self):,} episodes)"

    def _take_in(self, event: Mapping[Any, Any], is_row: bool) -> None:
        schema = self._schema
        key = self._key(None if schema.episode is None else event.get(schema.episode))
        memory = self._memories.get(key) or self._recall.blank()
        symbols = [(name, self._positions[name].of(value)) for name, value in event.items() if name in self._positions]
        numbers = [(nth, number_in(event.get(name), name, schema.missing)) for nth, name in self._number_channels]
        if is_row:
            self._advance(memory, event)
            self._just_updated = key
        for name, position in symbols:
            if position != MISSING:
                self._recall.note(memory, name, position)
        for channel, number in numbers:
            if not math.isnan(number):
                self._recall.note_number(memory, channel, number)
        self._memories[key] = memory

    def _key(self, episode: Hashable) -> str:
        if self._schema.episode is None:
            return ""
        if not has_value(episode):
            raise ValueError(f"Name the episode: the model's are in column {self._schema.episode!r}.")
        return str(int(episode) if isinstance(episode, float) and episode.is_integer() else episode)

    def _is_only_attributes(self, event: Mapping[Any, Any]) -> bool:
        schema = self._schema
        has_no_time = schema.time not in event and any(name in event for name in schema.attributes)
        return has_no_time and all(name == schema.episode or name in schema.attributes for name in event)

    def _advance(self, memory: Memory, event: Mapping[Any, Any]) -> None:
        """Nothing changes unless the event's time is sound."""
        schema = self._schema
        next_row = 0 if memory.tick is None else memory.tick + 1
        if schema.time is None:
            self._recall.advance(memory, next_row)
            return
        given = event.get(schema.time)
        if schema.time_of_day is not None and schema.time_of_day in event:
            given = date_with_time(given, event[schema.time_of_day])
        time: Any = read_moment(given, schema, f"An event's {schema.time!r}")
        if schema.zone and isinstance(memory.time, pd.Timestamp) and time < memory.time <= time + _CLOCK_CHANGE:
            time = memory.time  # local clocks go back once a year
        self._require_in_order(time, memory, "An event")
        self._recall.advance(memory, next_row if self._tick is None else tick_of(time, self._tick))
        memory.time = time
        if self._time is None or time > self._time:
            self._time = time
        if schema.step is not None and not self._has_times_within_steps:
            self._has_times_within_steps = not begins_a_step(time, schema.step)

    def _now(self, key: str, memory: Memory, at: Any) -> int:
        """The tick that a forecast looks back from."""
        moment = self._time if isinstance(self._time, pd.Timestamp) and key != self._just_updated else None
        if at is not None:
            moment = read_moment(at, self._schema, "at")
            self._require_in_order(moment, memory, "A forecast")
        own_tick = memory.tick or 0
        if self._schema.step is None or moment is None:
            return own_tick
        return max(own_tick, last_step_seen(moment, self._schema.step, self._has_times_within_steps))

    def _require_in_order(self, time: Any, memory: Memory, what: str) -> None:
        if self._time is not None and kind_of(time) is not kind_of(self._time):
            raise ValueError(f"{what} has the time {time}, but the stream's times are like {self._time}.")
        if memory.time is not None and time < memory.time:
            raise ValueError(f"{what} at {time} is late: its episode has reached {memory.time}.")

    def _replay(self, source: Source) -> None:
        """Take in a log's rows, episode by episode."""
        rule_set = self._rule_set
        schema = self._schema
        rule_set.require_readable(source)
        if schema.time is not None and source.schema.time is None:
            raise ValueError(f"The model was fitted with time={schema.time!r}. Give this history the same.")
        for load in rule_set.untied(source).chunks(rule_set.channels_used, 0):
            chunk = load()
            timeline = chunk.timeline
            columns = {name: chunk.column(name).values.tolist() for name in rule_set.channels_used}
            if schema.episode is not None:
                n_rows = timeline.rows_per_episode
                columns[schema.episode] = np.repeat(chunk.episode_names(), n_rows).tolist()
            if schema.time is not None:
                columns[schema.time] = pd.Series(ticks_of_rows(chunk, None)).tolist()
            for row in range(chunk.n_context, timeline.n_rows):
                self._take_in({name: values[row] for name, values in columns.items()}, is_row=True)
        self._just_updated = None

    def _restore(self, state: Mapping[str, Any]) -> None:
        require_fields(state, is_numeric=bool, just_updated=optional(str), has_times_within_steps=bool)
        self._time = cast(Any, label_from_json(state["time"]))
        self._just_updated = state["just_updated"]
        self._has_times_within_steps = state["has_times_within_steps"]
        self._memories = {key: Memory.from_json(stored) for key, stored in state["memories"].items()}
        if self._time is not None:
            self._check_time(self._time)
        for memory in self._memories.values():
            self._recall.check(memory)
            if memory.time is not None:
                self._check_time(memory.time)
                require(self._time is not None and memory.time <= self._time, "an episode is ahead of the stream")
            if self._schema.time is not None and self._tick is not None:
                tick = None if memory.time is None else tick_of(memory.time, self._tick)
                require(memory.tick == tick, "an episode's step is not that of its time")

    def _check_time(self, time: Any) -> None:
        """That a saved one is as `update` would have left it."""
        is_plain = isinstance(time, pd.Timedelta | int) or has_form(time, float)
        require(is_plain or (isinstance(time, pd.Timestamp) and time.tzinfo is None), f"{time!r} is no time")


# The library's ways to a stream. They are no methods, since those would be public.


def stream_after(rule_set: RuleSet[Any], source: Source) -> Stream:
    stream = Stream(rule_set)
    stream._replay(source)  # noqa: SLF001
    return stream


def restore_stream(archive: Archive, functions: Functions) -> Stream:
    state = archive.content["settings"]
    stream = Stream(from_archive(archive, NumericTarget if state["is_numeric"] else ClassTarget, functions))
    stream._restore(state)  # noqa: SLF001
    return stream
