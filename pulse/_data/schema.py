"""How a log is laid out and spelt."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from pulse._data.timeline import Step, StepLike, parse_step
from pulse._data.times import check_time_unit
from swar._io.names import match_column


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

    def of_tables(self, n_tables: int) -> Self:
        if n_tables == 0:
            raise ValueError("The log is empty: it has no tables.")
        if n_tables > 1 and self.time is None:
            raise ValueError("Several tables need a time column, to order their rows. Name it with --time (time=).")
        return replace(self, several_tables=True) if n_tables > 1 else self

    @property
    def keys(self) -> list[Hashable]:
        """The columns that order the rows."""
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
        for role in ("episode", "time", "step"):
            wanted = getattr(self, role)
            found = getattr(other, role)
            if wanted is not None and str(wanted).strip().casefold() != str(found).strip().casefold():
                raise ValueError(f"The model has {role}={wanted!r}, but this history has {role}={found!r}.")

    def find_channel(self, name: Hashable, channels: Iterable[Hashable]) -> Hashable:
        """The channel that a user means by `name`."""
        if name in self.keys:
            raise ValueError(f"Column {name!r} is this history's episode or time, so it is no channel.")
        return match_column(name, channels)
