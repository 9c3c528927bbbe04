"""Reads a log's times: timestamps, text or numbers, in one column or in two."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pulse._data.schema import Schema
from pulse._data.value_types import TIME_ADVICE, require_one_type, value_type
from swar._io.dates import Batches, Reading, Spelling, only_reading, readings_of, zone_with
from swar._io.names import naming

# How far a timestamp may lie from 1970, by its resolution: as far as 64 bits go, or to the end of the year 9999.
MAX_SINCE_1970 = {"ns": 2**63 - 1_024, "us": 253_402_300_799 * 10**6}
_DAY = pd.Timedelta(1, "D")
_UTC = ("UTC", "Etc/UTC", "+00:00")
# What spreadsheets and databases add to a bare date, and to a bare time of day.
_MIDNIGHT = r"[T ](?:0?0:00|12:00(?::00)? ?AM).*$"
_NO_DAY = r"^(?:0 days|1899-12-3\d|1900-01-01|1970-01-01)[T ]"


class Times(NamedTuple):
    zone: str | None  # for the log's schema
    spellings: list[Spelling]  # by table
    last_batches: list[pd.Series]  # likewise, and read already


def given_times(table: Mapping[Hashable, pd.Series], schema: Schema) -> pd.Series:
    """As timestamps, durations or numbers, or else as text that is yet to be read."""
    time = table[schema.time]
    if schema.time_of_day is not None:
        date = _as_text(time).str.replace(_MIDNIGHT, "", regex=True)
        return (date + " " + _as_text(table[schema.time_of_day]).str.replace(_NO_DAY, "", regex=True)).rename(time.name)
    time = (time.astype(object) if isinstance(time.dtype, pd.CategoricalDtype) else time).infer_objects()
    if time.dtype == object and pd.api.types.infer_dtype(time) == "decimal":
        time = time.astype(float)
    if isinstance(time.dtype, pd.PeriodDtype):
        return time.dt.to_timestamp()
    if time.dtype.kind == "f" and np.isinf(time).any():
        raise ValueError(f"Column {time.name!r} holds an infinite time. Correct it, or remove the row.")
    if time.dtype.kind in "iuf" and schema.time_unit is not None:
        return _since_1970(time, schema.time_unit)
    if time.dtype.kind in "mM" or (time.dtype.kind in "iuf" and schema.time_format is None):
        return time
    return _as_text(time)


def date_with_time(date: object, time_of_day: object) -> str:
    """Likewise for one event."""
    return f"{re.sub(_MIDNIGHT, '', str(date).strip())} {re.sub(_NO_DAY, '', str(time_of_day).strip())}"


def as_times(given: pd.Series, spelling: Spelling, zone: str | None) -> pd.Series:
    """Without a zone: as the clocks of `zone` showed them, or in UTC."""
    times = spelling.read(given) if given.dtype.kind == "O" else given
    return times if _zone_of(times) is None else times.dt.tz_convert(zone or "UTC").dt.tz_localize(None)


def judge_times(tables: Sequence[tuple[str, Batches]], schema: Schema) -> Times:
    """Each has its own spelling. Dates that fit both orders of day and month take the order that the others show."""
    readings = []
    for label, batches in tables:
        with naming(label):
            first = next(iter(batches()))
            is_text = first.dtype.kind == "O"
            readings.append(readings_of(batches, schema.time_format) if is_text else [Reading(Spelling(), first)])
    shown = {each[0].spelling.order for each in readings if len(each) == 1} - {None}
    chosen = []
    for (label, batches), each in zip(tables, readings, strict=True):
        as_shown = [reading for reading in each if {reading.spelling.order} == shown]
        with naming(label):
            chosen.append(only_reading(as_shown or each, batches))
    times = {label: reading.times for (label, _), reading in zip(tables, chosen, strict=True)}
    require_one_type(schema.time, {label: value_type(each) for label, each in times.items()}, TIME_ADVICE)
    zone = _common_zone(times)
    if not isinstance(schema.step, pd.Timedelta) or schema.step % _DAY:
        zone = None
    spellings = [reading.spelling for reading in chosen]
    return Times(zone, spellings, [as_times(reading.times, Spelling(), zone) for reading in chosen])


def _common_zone(times: Mapping[str, pd.Series]) -> str | None:
    """None if all are in UTC. Beside any other zone, times without one could be local or in UTC."""
    zones = {label: zone for label, each in times.items() if (zone := _zone_of(each)) not in (None, *_UTC)}
    if not zones:
        return None
    if bare := [label for label, each in times.items() if _zone_of(each) is None]:
        raise ValueError(
            f"The times in {next(iter(zones))} have an offset, but those in {bare[0]} have none. "
            "Give all an offset, or none."
        )
    if named := [zone for zone in zones.values() if zone[0] not in "+-"]:
        return named[0]
    firsts = [times[label].iloc[0] for label in zones]  # of one offset each, as a summer's file and a winter's
    return zone_with({time.tz_convert("UTC"): time.utcoffset() for time in firsts})


def _zone_of(times: pd.Series) -> str | None:
    zone = getattr(times.dtype, "tz", None)
    return None if zone is None else str(pa.timestamp("s", zone).tz)


def _as_text(values: pd.Series) -> pd.Series:
    return values.astype("string[pyarrow]").str.strip()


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
