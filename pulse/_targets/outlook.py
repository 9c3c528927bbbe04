"""The question that a forecast answers: which events, and in which span after a row."""

import datetime
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from pulse._conditions.words import lag_in_words, printable
from pulse._data.alphabet import Alphabet
from pulse._data.chunk import Chunk
from pulse._data.scalars import require_moderate
from pulse._data.source import Source, find_channel
from pulse._data.spacing import require_timestamps
from pulse._data.timeline import Step
from pulse._data.timescale import EPISODE, Horizon, as_duration
from pulse._limits import MAX_DURATION
from pulse._targets.classes import find_event, target_channels
from swar._io.damage import has_form, require, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._io.names import as_names, listed

Length: TypeAlias = int | pd.Timedelta  # on a clock, always a number of steps
_MAX_STEPS = MAX_DURATION // datetime.timedelta(microseconds=1)  # on the finest clock


class Event(NamedTuple):
    channel: Hashable
    value: Any  # None for any

    def occurs(self, chunk: Chunk) -> np.ndarray:
        """In each row."""
        column = chunk.column(self.channel)
        if self.value is None:
            return column.values.notna().to_numpy()
        return Alphabet((self.value,)).positions(column) == 0

    def in_words(self) -> str:
        return printable(self.channel) + ("" if self.value is None else f" = {printable(self.value)}")


@dataclass(frozen=True)
class Outlook:
    """The span begins after the `lead`, and is `within` long, or lasts to the episode's end if that is None."""

    events: tuple[Event, ...]
    within: Length | None
    lead: Length
    adds_numbers: bool = False  # those of its one channel. Otherwise events are counted

    @classmethod
    def learn(cls, named: Any, within: Horizon, lead: Horizon | None, source: Source, is_numeric: bool) -> Self:
        if not (names := as_names(named)):
            raise ValueError("Name at least one target.")
        events = tuple(dict.fromkeys(_event(name, source) for name in names))
        span = None if within == EPISODE else _length("within", within, source)
        skipped = _length("lead", lead, source) if lead else 0
        if span and skipped and isinstance(span, int) != isinstance(skipped, int):
            raise ValueError("Without a step, within and lead must both be durations, or both be numbers of rows.")
        amounts = [event.channel for event in events if is_numeric and _names_numbers(event, source)]
        if amounts and len(events) > 1:
            raise ValueError(f"A Regressor adds up the numbers of one channel, not of {listed(names)}.")
        return cls(events, span, skipped, adds_numbers=bool(amounts))

    @property
    def channels(self) -> list[Hashable]:
        return list(dict.fromkeys(event.channel for event in self.events))

    @property
    def is_in_time(self) -> bool:
        return isinstance(self.within, pd.Timedelta) or isinstance(self.lead, pd.Timedelta)

    def is_own_past(self, channel: Hashable, positions: tuple[int, ...], alphabet: Alphabet) -> bool:
        """Whether a condition on these values is about the very events that are forecast."""
        values = [event.value for event in self.events if event.channel == channel]
        if None in values or (values and len(alphabet.labels) <= 2):
            return True
        return bool(values and positions) and set(positions) <= set(map(alphabet.position, values))

    def amounts(self, chunk: Chunk) -> np.ndarray:
        """What each row adds to a span that it lies in."""
        if not self.adds_numbers:
            return np.any([event.occurs(chunk) for event in self.events], axis=0).astype(float)
        (channel,) = self.channels
        numbers = chunk.column(channel).numbers()
        require_moderate(numbers, f"The target {channel!r}", chunk)
        return np.nan_to_num(numbers)

    def in_words(self, step: Step | None) -> str:
        """As "failure within 7 d"."""
        events = " or ".join(event.in_words() for event in self.events)
        if not self.lead:
            span = "later in the episode" if self.within is None else f"within {lag_in_words(self.within, step)}"
        elif self.within is None:
            span = f"more than {lag_in_words(self.lead, step)} later in the episode"
        else:
            span = f"within {lag_in_words(self.within, step)}, after a lead of {lag_in_words(self.lead, step)}"
        return f"{events} {span}"

    def to_json(self) -> dict[str, Any]:
        return {
            "events": [list(map(label_to_json, event)) for event in self.events],
            "within": label_to_json(self.within),
            "lead": label_to_json(self.lead),
            "adds_numbers": self.adds_numbers,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        require_fields(stored, events=[list], adds_numbers=bool)
        events = tuple(Event(*map(label_from_json, event)) for event in stored["events"])
        require(len(events) == 1 if stored["adds_numbers"] else events, f"it cannot forecast {len(events)} events")
        within = None if stored["within"] is None else _length_from_json(stored["within"])
        return cls(events, within, _length_from_json(stored["lead"]), stored["adds_numbers"])


def _length_from_json(stored: Any) -> Length:
    length: Any = label_from_json(stored)
    is_duration = isinstance(length, pd.Timedelta) and pd.Timedelta(0) <= length <= MAX_DURATION
    require(is_duration or has_form(length, range(_MAX_STEPS + 1)), f"a forecast cannot span {length!r}")
    return length


def _event(name: Any, source: Source) -> Event:
    (channel,), wanted = target_channels([name], partial(find_channel, source))
    column = source.columns[channel]
    if channel in source.schema.attributes:
        raise ValueError(f"{channel!r} is an attribute, which holds throughout an episode. It must be the only target.")
    if wanted is not None:
        alphabet = Alphabet.from_edges([]) if column.kind == "numeric" else Alphabet(tuple(column.symbol_counts()))
        return Event(channel, alphabet.labels[find_event(channel, wanted, alphabet)])
    symbols = list(column.symbol_counts()) if column.kind == "symbol" else []
    is_flag = symbols == [0, 1]  # whose 0, or False, says that nothing happened
    return Event(channel, symbols[1] if is_flag else None)


def _names_numbers(event: Event, source: Source) -> bool:
    column = source.columns[event.channel]
    if event.value is not None or column.kind == "time":
        return False
    return column.kind == "numeric" or all(isinstance(symbol, int | float) for symbol in column.symbol_counts())


def _length(name: str, given: Any, source: Source) -> Length:
    if (duration := as_duration(given, name)) is None:
        return int(given)
    require_timestamps(source, name)
    if (step := source.schema.step) is None:
        return duration
    n_steps, rest = divmod(duration, step)
    if rest:
        raise ValueError(f"{name}={given!r} is no whole number of steps of {lag_in_words(1, step)}. Change either one.")
    return int(n_steps)
