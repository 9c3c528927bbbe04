"""A table of a log on disk: its episodes and times for any rows, and a sorted copy."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd
import pyarrow as pa

from pulse._data.chunk import steps_per_chunk
from pulse._data.schema import Schema
from pulse._data.timeline import require_values
from pulse._data.times import as_times, given_times, judge_times
from swar._io.dates import Spelling
from swar._io.names import naming
from swar._io.sorting import block_rows, sorted_table
from swar._io.tables import ColumnType, Table, common_type


@dataclass(frozen=True)
class LogTable:
    label: str  # what errors call it
    table: Table
    spelling: Spelling | None = field(default_factory=Spelling)  # of its times. None if they need no more reading

    def keys(self, schema: Schema, rows: range) -> pd.DataFrame:
        """The episode and time of these rows."""
        with naming(self.label):
            keys = self._columns(schema.keys if self.spelling is None else schema.key_columns, rows)
            if schema.time is not None and self.spelling is not None:
                keys[schema.time] = as_times(given_times(keys, schema), self.spelling, schema.zone)
        return pd.DataFrame({name: keys[name] for name in schema.keys}, pd.RangeIndex(len(rows)))

    def given_times(self, schema: Schema) -> Iterator[pd.Series]:
        for rows in spans(self.table.n_rows, steps_per_chunk()):
            yield given_times(self._columns(schema.time_columns, rows), schema)

    def stored_types(self, schema: Schema) -> dict[str, ColumnType]:
        """For a sorted copy. This reads all keys, since inside the sort an error could not name its table and row."""
        own = {name: each for name, each in self.table.types.items() if name not in schema.time_columns}
        types = {
            name: ColumnType(pa.string() if each.as_text else each.kind, labels=each.labels)
            for name, each in own.items()
        }
        times = [
            self.keys(schema, rows)[:1].copy().get(schema.time) for rows in spans(self.table.n_rows, steps_per_chunk())
        ]
        if schema.time is not None and times:
            types[str(schema.time)] = ColumnType(pa.array(pd.concat(times)).type)
        return types

    def _columns(self, names: Sequence[Hashable], rows: range) -> dict[Hashable, pd.Series]:
        return {name: require_values(self.table.column(str(name), rows), rows.start) for name in names}


def with_times_judged(logs: Sequence[LogTable], schema: Schema) -> tuple[list[LogTable], Schema]:
    if schema.time is None:
        return list(logs), schema
    times = judge_times([(log.label, partial(log.given_times, schema)) for log in logs if log.table.n_rows], schema)
    spellings = iter(times.spellings)
    judged = [replace(log, spelling=next(spellings)) if log.table.n_rows else log for log in logs]
    return judged, replace(schema, zone=times.zone)


def sorted_copy(logs: Sequence[LogTable], schema: Schema) -> LogTable:
    """Of all the tables as one, in the order of a `History`. Rows are numbered through the tables."""
    types: dict[str, ColumnType] = {}
    kinds: dict[str, dict[pa.DataType, str]] = {}
    for log in logs:
        for name, column_type in log.stored_types(schema).items():
            kinds.setdefault(name, {})[column_type.kind] = log.label
            types[name] = replace(column_type, kind=common_type(name, kinds[name]))

    def blocks() -> Iterator[dict[str, pa.ChunkedArray]]:
        for log in logs:
            for rows in spans(log.table.n_rows, block_rows(len(types))):
                block = {
                    name: log.table.cells(name, rows)
                    for name in types
                    if name in log.table.types and name != schema.time
                }
                if schema.time is not None:
                    block[str(schema.time)] = pa.array(log.keys(schema, rows)[schema.time])
                yield block

    return LogTable("", sorted_table(blocks(), types, list(map(str, schema.keys))), None)


def spans(n_rows: int, size: int) -> list[range]:
    return [range(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]
