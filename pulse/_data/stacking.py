"""Several tables in memory as one: the rows of each in turn, with no values in the columns that it lacks."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pulse._data.frames import Frame, as_series
from pulse._data.schema import Schema
from pulse._data.timeline import require_values
from pulse._data.times import given_times, judge_times
from pulse._data.value_types import CHANNEL_ADVICE, ID_ADVICE, require_one_type, value_type
from swar._io.dates import Batches
from swar._io.frames import plain_values
from swar._io.names import naming, shared_names

Table = dict[Hashable, pd.Series]


def stacked(frames: Sequence[tuple[str, Frame]], schema: Schema) -> tuple[Table, Schema]:
    """With its times read, and the schema as it fits them. Each frame comes after the label that errors know it by."""
    labels = [label for label, _ in frames]
    tables = []
    for label, frame in frames:
        with naming(label):
            table = as_series(frame, schema.key_names)
            for key in schema.in_table(table).key_columns:
                require_values(table[key])
        tables.append(table)
    tables = [
        {shared: table[own] for own, shared in renaming.items()}
        for table, renaming in zip(tables, shared_names(tables), strict=True)
    ]
    schema = schema.in_table(tables[0])
    if schema.time is not None:
        schema = _read_times(labels, tables, schema)
    if len(tables) == 1:
        return tables[0], schema
    return _one_below_another(labels, tables, {schema.episode: ID_ADVICE}), schema


def _read_times(labels: Sequence[str], tables: Sequence[Table], schema: Schema) -> Schema:
    filled = [(label, table) for label, table in zip(labels, tables, strict=True) if len(table[schema.time])]
    columns: list[tuple[str, Batches]] = []
    for label, table in filled:
        with naming(label):
            columns.append((label, partial(list, [given_times(table, schema)])))
    times = judge_times(columns, schema)
    for (_, table), values in zip(filled, times.last_batches, strict=True):
        table[schema.time] = values
    if schema.time_of_day is not None:
        for table in tables:
            del table[schema.time_of_day]
    return replace(schema, zone=times.zone)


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
    if column.dtype.kind == "f" and all(part.dtype.kind in "iu" for part in filled):  # signed beside unsigned
        column = plain_values(pd.concat(part.astype(object) for part in filled))
    if len(column) < n_rows and pd.api.types.infer_dtype(column) in ("integer", "boolean"):
        column = column.convert_dtypes()  # or else the gaps would make floats of them
    return column.reindex(pd.RangeIndex(n_rows))
