"""How a log is laid out and spelt."""

from collections.abc import Collection, Container, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from pulse._data.timeline import Step, StepLike, parse_step
from swar._io.names import as_names, listed, match_column

TIME_UNITS = ("D", "h", "min", "s", "ms", "us", "ns")


@dataclass(frozen=True)
class Schema:
    """A model keeps its log's schema, to read later logs from the same system alike."""

    episode: Hashable | None = None
    time: Hashable | None = None
    step: Step | None = None
    time_format: str | None = None
    missing: tuple[str, ...] = ()  # words that mean no value
    time_unit: str | None = None  # of times that are numbers
    attributes: tuple[Hashable, ...] = ()  # the channels that hold throughout an episode
    several_tables: bool = False  # if so, rows that share a time have no order
    time_of_day: Hashable | None = None  # a column that is added to `time`, if that holds only the date
    zone: str | None = None  # whose local days a clock of whole days counts. Otherwise, times with a zone are in UTC

    @classmethod
    def from_arguments(
        cls,
        episode: Hashable | None,
        time: Hashable | None,
        step: StepLike | None,
        time_format: str | None,
        time_unit: str | None,
    ) -> Self:
        check_time_unit(time_unit)
        return cls(episode, time, None if step is None else parse_step(step), time_format, time_unit=time_unit)

    def in_table(self, names: Collection[Hashable]) -> Self:
        """With its columns as the table spells them. A pair as the time, unless it is a name, is a date and a time."""
        time = self.time
        time_of_day = self.time_of_day
        if isinstance(time, list) or (isinstance(time, tuple) and time not in names):
            if len(time) not in (1, 2):
                raise ValueError(f"The time is one column, or a date and a time of day, not {listed(time)}.")
            time, time_of_day = time if len(time) == 2 else (time[0], None)
        found = [None if name is None else match_column(name, names) for name in (self.episode, time, time_of_day)]
        return replace(self, episode=found[0], time=found[1], time_of_day=found[2])

    @property
    def time_as_given(self) -> Hashable | None:
        return self.time if self.time_of_day is None else (self.time, self.time_of_day)

    @property
    def key_columns(self) -> list[Hashable]:
        """The columns of a table that the `keys` are read from. A time may take two."""
        return [name for name in (self.episode, *self.time_columns) if name is not None]

    @property
    def time_columns(self) -> list[Hashable]:
        return [name for name in (self.time, self.time_of_day) if name is not None]

    @property
    def key_names(self) -> list[Hashable]:
        """All that the key columns may be called, before `in_table` has told a pair of names from one name."""
        return [*self.key_columns, *as_names(self.time or ())]

    def of_tables(self, n_tables: int) -> Self:
        if n_tables == 0:
            raise ValueError("The log is empty: it has no tables.")
        if n_tables > 1 and self.time is None:
            raise ValueError("Several tables need a time column, to order their rows. Name it with --time (time=).")
        return replace(self, several_tables=True) if n_tables > 1 else self

    @property
    def keys(self) -> list[Hashable]:
        """The episode and the time, which order the rows."""
        return [name for name in (self.episode, self.time) if name is not None]

    @property
    def has_unordered_ties(self) -> bool:
        """Whether rows that share a time are separate steps, none of which is earlier than another."""
        return self.several_tables and self.step is None

    def require_alike(self, other: "Schema", channels: Container[Hashable]) -> None:
        """Of a log with these channels, which a model that was fitted under this schema is to score."""
        if other.step != self.step:
            raise ValueError(f"The model was fitted with step={self.step}, but this history has step={other.step}.")
        for role in ("episode", "time"):
            if (name := getattr(self, role)) in channels and getattr(other, role) is None:
                raise ValueError(f"The model was fitted with {role}={name!r}. Give this history the same.")

    def require_met_by(self, other: "Schema") -> None:
        """Of a history, which a model that was given this schema's parts as arguments is to fit."""
        for role, found in (("episode", other.episode), ("time", other.time_as_given), ("step", other.step)):
            wanted = getattr(self, role)
            if wanted is not None and _spelt(wanted) != _spelt(found):
                raise ValueError(f"The model has {role}={wanted!r}, but this history has {role}={found!r}.")

    def find_channel(self, name: Hashable, channels: Iterable[Hashable]) -> Hashable:
        """The channel that a user means by `name`."""
        if name in self.keys:
            raise ValueError(f"Column {name!r} is this history's episode or time, so it is no channel.")
        return match_column(name, channels)


def check_time_unit(time_unit: str | None) -> None:
    if time_unit is not None and time_unit not in TIME_UNITS:
        raise ValueError(f"--time-unit (time_unit=) must be one of {listed(TIME_UNITS)}, not {time_unit!r}.")


def _spelt(setting: object) -> list[str]:
    return [str(part).strip().casefold() for part in as_names(setting)]
