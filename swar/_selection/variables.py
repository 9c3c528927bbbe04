"""A table's columns in the user's own terms: quantities in their units, and categories with their labels."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

AnyTable: TypeAlias = pd.DataFrame | np.ndarray | sparse.sparray
# Text in which an int stands for the name of the column at that position.
Words: TypeAlias = tuple[str | int, ...]

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIME_KINDS = {"datetime64", "datetime", "date"}
_DURATION_KINDS = {"timedelta64", "timedelta"}
_MAX_DIGITS = 17  # these tell any two floats apart
_SECONDS_PER_UNIT = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


@dataclass(frozen=True, eq=False)
class Category:
    name: Words
    values: np.ndarray  # indices into the labels
    labels: list[Hashable]  # commonest first; None stands for a gap


@dataclass(frozen=True, eq=False)
class Quantity:
    name: Words
    values: np.ndarray  # floats, with NaN for a gap

    def round_values_near(self, value: float) -> Iterator[float]:
        """From the roundest to the most exact."""
        yield 0.0
        magnitude = math.floor(math.log10(abs(value) or 1))
        for decimals in range(-magnitude - 1, -magnitude + _MAX_DIGITS):
            nearest = round(value, decimals)
            yield nearest
            yield round(nearest + math.copysign(10.0**-decimals, value - nearest), decimals)

    def text(self, value: float) -> str:
        return repr(float(value) + 0.0).removesuffix(".0")  # adding zero turns -0 into 0


@dataclass(frozen=True, eq=False)
class Duration(Quantity):
    """The values are seconds."""

    def round_values_near(self, value: float) -> Iterator[float]:
        for seconds in _SECONDS_PER_UNIT.values():
            yield from (seconds * count for count in super().round_values_near(value / seconds) if count % 1 == 0)
        yield from super().round_values_near(value)

    def text(self, value: float) -> str:
        unit = next((unit for unit, seconds in _SECONDS_PER_UNIT.items() if value % seconds == 0), "second")
        count = value / _SECONDS_PER_UNIT[unit]
        return f"{super().text(count)} {unit}{'' if count == 1 else 's'}"


@dataclass(frozen=True, eq=False)
class Time(Quantity):
    """The values are seconds since 1970, by the clock of the column's own time zone."""

    def round_values_near(self, value: float) -> Iterator[float]:
        moment = np.datetime64(round(value * 1e6), "us")
        for unit in ("Y", "M", "D", "h", "m", "s", "ms", "us"):
            start = moment.astype(f"datetime64[{unit}]")
            ends = (start + np.arange(2).astype(f"timedelta64[{unit}]")).astype("datetime64[us]").astype(np.int64) / 1e6
            yield from sorted(ends.tolist(), key=lambda end: abs(end - value))

    def text(self, value: float) -> str:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto")).replace("T", " ")


Variable = Category | Quantity


def read_variable(table: AnyTable, position: int) -> Variable:
    if isinstance(table, pd.DataFrame):
        values = table.iloc[:, position]
    elif isinstance(table, np.ndarray):
        values = pd.Series(table[:, position])
    else:
        values = pd.Series(table[:, [position]].toarray()[:, 0])

    name = (position,)
    kind = pd.api.types.infer_dtype(values)
    if kind in _NUMBER_KINDS:
        return Quantity(name, values.to_numpy(np.float64, na_value=np.nan))
    if kind in _DURATION_KINDS:
        return Duration(name, _seconds(pd.to_timedelta(values)))
    if kind in _TIME_KINDS:
        clock = pd.to_datetime(values, utc=True).dt.tz_convert(getattr(values.dtype, "tz", "UTC")).dt.tz_localize(None)
        return Time(name, _seconds(clock - pd.Timestamp(0, unit="s")))
    return as_category(name, values)


def as_category(name: Words, values: pd.Series | np.ndarray) -> Category:
    codes, uniques = pd.factorize(values, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    labels = np.where(pd.isna(uniques), None, np.asarray(uniques.astype(object)))  # type: ignore[call-overload]
    return Category(name, np.argsort(commonest_first)[codes], labels[commonest_first].tolist())


def _seconds(durations: pd.Series) -> np.ndarray:
    return durations.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
