"""Reads a column of times: timestamps, text or numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swar._io.cells import AmbiguousDatesError, parse_times, settled_order
from swar._io.names import listed, naming

TIME_UNITS = ("D", "h", "min", "s", "ms", "us", "ns")
# How far a timestamp may lie from 1970, by its resolution: as far as 64 bits go, or to the end of the year 9999.
MAX_SINCE_1970 = {"ns": 2**63 - 1_024, "us": 253_402_300_799 * 10**6}


def check_time_unit(time_unit: str | None) -> None:
    if time_unit is not None and time_unit not in TIME_UNITS:
        raise ValueError(f"--time-unit (time_unit=) must be one of {listed(TIME_UNITS)}, not {time_unit!r}.")


def as_times(time: pd.Series, time_format: str | None, time_unit: str | None = None) -> pd.Series:
    time = (time.astype(object) if isinstance(time.dtype, pd.CategoricalDtype) else time).infer_objects()
    if time.dtype.kind == "M":
        return time if time.dt.tz is None else time.dt.tz_convert(None)
    if time.dtype.kind == "f" and np.isinf(time).any():
        raise ValueError(f"Column {time.name!r} holds an infinite time. Correct it, or remove the row.")
    if time.dtype.kind in "iuf" and time_unit is not None:
        return _since_1970(time, time_unit)
    if time.dtype.kind == "m" or (time.dtype.kind in "iuf" and time_format is None):
        return time
    return parse_times(time, time_format)


def times_of_tables(
    tables: Sequence[tuple[str, pd.Series]], time_format: str | None, time_unit: str | None
) -> list[pd.Series]:
    """Each has its own spelling. Dates that fit both orders of day and month take the order that the others show."""
    times = []
    for label, column in tables:
        with naming(label):
            try:
                times.append(as_times(column, time_format, time_unit))
            except AmbiguousDatesError:
                orders = _settled_orders(tables)
                if len(orders) != 1:
                    raise
                times.append(parse_times(column, None, day_first=orders.pop()))
    return times


def _settled_orders(tables: Sequence[tuple[str, pd.Series]]) -> set[bool]:
    orders = set()
    for label, column in tables:
        if isinstance(column.iloc[0], str):
            with naming(label):
                orders.add(settled_order(column))
    return {order for order in orders if order is not None}


def _since_1970(time: pd.Series, unit: str) -> pd.Series:
    """To the microsecond, or else 0.3 s would fall short of its step. pandas would pick a resolution by the values."""
    resolution = "ns" if unit == "ns" else "us"
    scale = pd.Timedelta(1, unit) // pd.Timedelta(1, resolution)
    numbers = time.to_numpy(float)
    too_far = np.abs(numbers) > MAX_SINCE_1970[resolution] / scale
    if too_far.any():
        raise ValueError(
            f"Column {time.name!r} holds {time[too_far].iloc[0]}, which in {unit!r} is too far from 1970. "
            "Name a shorter unit with --time-unit (time_unit=)."
        )
    counts = np.rint(numbers * scale).astype(np.int64) if time.dtype.kind == "f" else time.to_numpy(np.int64) * scale
    return pd.Series(counts.view(f"M8[{resolution}]"), time.index, name=time.name)
