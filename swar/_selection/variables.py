"""A table's columns in the user's own terms: quantities in their units, and categories with their labels."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from swar._selection.tables import DURATION_KINDS, TIME_KINDS, Table, as_numbers, column_of, holds_numbers

# Text in which an int stands for the name of the column at that position.
Words: TypeAlias = tuple[str | int, ...]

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
        digits = str(np.float32(value)) if _is_single_precision(value) else repr(float(value))
        return repr(float(digits) + 0.0).removesuffix(".0")  # adding zero turns -0 into 0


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


def read_variable(table: Table, position: int) -> Variable:
    cells, label = column_of(table, position)
    values = pd.Series(cells)
    name = (position,)
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean" or not holds_numbers(values):
        return as_category(name, values)
    if kind in DURATION_KINDS:
        return Duration(name, as_numbers(values, label))
    if kind in TIME_KINDS:
        clock = pd.to_datetime(values, utc=True).dt.tz_convert(getattr(values.dtype, "tz", "UTC")).dt.tz_localize(None)
        return Time(name, as_numbers(clock, label))
    return Quantity(name, as_numbers(values, label))


def _is_single_precision(value: float) -> bool:
    """Then it came from a float32 column, whose 0.1 would else read 0.10000000149011612."""
    return value % 1 != 0 and abs(value) < 2**24 and float(np.float32(value)) == value


def as_category(name: Words, values: pd.Series | np.ndarray) -> Category:
    codes, uniques = pd.factorize(values, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    labels = np.where(pd.isna(uniques), None, np.asarray(uniques.astype(object)))  # type: ignore[call-overload]
    return Category(name, np.argsort(commonest_first)[codes], labels[commonest_first].tolist())
