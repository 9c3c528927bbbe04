"""A single time, as users give one: for a forecast, or with an event of a stream."""

import contextlib
import datetime
import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.schema import Schema
from pulse._data.source import Source
from swar._io.dates import time_in

Time: TypeAlias = pd.Timestamp | pd.Timedelta
Moment: TypeAlias = Time | float


def read_moment(given: Any, schema: Schema, name: Any) -> Moment:
    """As the log's own times are read: a time with a zone is in UTC, or on a clock of local days in theirs.

    `name` is what an error calls it.
    """
    if isinstance(given, pd.Timestamp) and given.tzinfo is None:  # a stream's usual case
        return given
    value = _from_text(given, schema) if isinstance(given, str) else given
    if isinstance(value, datetime.date | np.datetime64) and not pd.isna(value):
        moment = pd.Timestamp(value)
        return moment if moment.tzinfo is None else moment.tz_convert(schema.zone or "UTC").tz_localize(None)
    if isinstance(value, datetime.timedelta | np.timedelta64) and not pd.isna(value):
        return pd.Timedelta(value)
    if isinstance(value, Real) and math.isfinite(value):
        number: Any = value.item() if isinstance(value, np.generic) else value
        return number if schema.time_unit is None else _since_1970(number, schema.time_unit)
    raise ValueError(
        f"{name} must be a time, such as '2026-01-31 23:59', or a number, not {given!r}. "
        "A date must show by itself which is the day and which the month."
    )


def moment_in(source: Source, given: Any, name: str) -> Moment:
    """Likewise, if the log's times can be compared with it."""
    if (column := source.schema.time) is None:
        raise ValueError(f"{name} needs a time column. Name it with --time (time=).")
    moment = read_moment(given, source.schema, name)
    example = source.untied_chunks([])[0]().timeline.keys[column].iloc[0]
    if kind_of(moment) is not kind_of(example):
        raise ValueError(f"{name} is {given!r}, but the times in column {column!r} are like {example}.")
    return moment


def kind_of(moment: Any) -> type:
    return type(moment) if isinstance(moment, Time) else float


def _from_text(text: str, schema: Schema) -> Any:
    """None unless it is in the log's stated format, a number, or a date that shows the order of its day and month."""
    if schema.time_format is not None:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text, schema.time_format)
    for read in (int, float, datetime.datetime.fromisoformat):
        with contextlib.suppress(ValueError):
            return read(text.strip())
    return time_in(text.strip())


def _since_1970(number: float, unit: Any) -> pd.Timestamp:
    """To the microsecond, as in a column."""
    if unit == "ns":
        return pd.Timestamp(round(number), unit="ns")
    return pd.Timestamp(round(number * (pd.Timedelta(1, unit) // pd.Timedelta(1, "us"))), unit="us")
