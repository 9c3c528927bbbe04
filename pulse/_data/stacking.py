"""Several tables in memory as one: the rows of each in turn, with no values in the columns that it lacks."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from pulse._data.frames import Frame, as_series
from pulse._data.schema import Schema
from pulse._data.timeline import require_values
from pulse._data.times import times_of_tables
from pulse._data.value_types import CHANNEL_ADVICE, ID_ADVICE, TIME_ADVICE, require_one_type, value_type
from swar._io.names import match_column, naming, shared_names

Table = dict[Hashable, pd.Series]


def stacked(frames: Sequence[tuple[str, Frame]], schema: Schema) -> Frame:
    """Each frame comes after the label that errors know it by."""
    if len(frames) == 1:
        return frames[0][1]
    labels = [label for label, _ in frames]
    tables = []
    for label, frame in frames:
        with naming(label):
            table = as_series(frame)
            for key in schema.keys:
                require_values(table[match_column(key, table)])
        tables.append(table)
    tables = [
        {shared: table[own] for own, shared in renaming.items()}
        for table, renaming in zip(tables, shared_names(tables), strict=True)
    ]
    advice: dict[Hashable, str] = {}
    if schema.episode is not None:
        advice[match_column(schema.episode, tables[0])] = ID_ADVICE
    if schema.time is not None:
        time = match_column(schema.time, tables[0])
        advice[time] = TIME_ADVICE
        _read_times(labels, tables, time, schema)
    return _one_below_another(labels, tables, advice)


def _read_times(labels: Sequence[str], tables: Sequence[Table], time: Hashable, schema: Schema) -> None:
    filled = [(label, table) for label, table in zip(labels, tables, strict=True) if len(table[time])]
    times = times_of_tables([(label, table[time]) for label, table in filled], schema.time_format, schema.time_unit)
    for (_, table), values in zip(filled, times, strict=True):
        table[time] = values


def _one_below_another(labels: Sequence[str], tables: Sequence[Table], advice: Mapping[Hashable, str]) -> Table:
    starts = np.cumsum([0, *(len(next(iter(table.values()))) for table in tables)])
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [
            (label, table[name].set_axis(pd.RangeIndex(start, start + len(table[name]))))
            for label, table, start in zip(labels, tables, starts, strict=False)
            if name in table
        ]
        require_one_type(name, {label: value_type(part) for label, part in parts}, advice.get(name, CHANNEL_ADVICE))
        columns[name] = _with_gaps([part for _, part in parts], starts[-1])
    return columns


def _with_gaps(parts: Sequence[pd.Series], n_rows: int) -> pd.Series:
    """Parts of a column, each indexed by its rows in the log."""
    filled = [part for part in parts if part.notna().any()] or parts[:1]  # an empty part has no say in the type
    column = pd.concat(filled)
    if len(column) < n_rows and pd.api.types.infer_dtype(column) in ("integer", "boolean"):
        column = column.convert_dtypes()  # or else the gaps would make floats of them
    return column.reindex(pd.RangeIndex(n_rows))
