"""Parquet tables with different columns, as one table. DuckDB stacks and sorts them."""

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import accumulate
from pathlib import Path

import duckdb
import pandas as pd

from swar._io.names import shared_names
from swar._io.parquet import GIVEN_ROW, ParquetFiles, write_sorted


def sorted_union(
    tables: Sequence[ParquetFiles],
    names: Sequence[str],
    text: Collection[str],
    episode: str | None,
    time: str,
    time_unit: str | None,
    folder: Path,
) -> ParquetFiles:
    """The columns `names` of all the tables, in the order of a `History`. Rows are numbered through the tables."""
    renamings = shared_names([table.names for table in tables])
    own_names = [{shared: own for own, shared in renaming.items()} for renaming in renamings]
    floats = {renaming[name] for table, renaming in zip(tables, renamings, strict=True) for name in table.float_names}
    time_types = {table.value_types.get(own[time]) for table, own in zip(tables, own_names, strict=True)}

    def column_sql(table: ParquetFiles, own_name: str | None, name: str) -> str:
        if own_name is None:
            return "NULL"
        column = f"#{table.names.index(own_name) + 1}"  # by position, so that no name from the file enters a query
        is_numbers = table.value_types.get(own_name) == "numbers"
        if name == time and is_numbers and time_unit and "timestamps" in time_types:
            return _timestamp_sql(column, time_unit)
        if name in text:
            return f"CAST({column} AS VARCHAR)"
        if name in floats and is_numbers and own_name not in table.float_names:
            return f"CAST({column} AS DOUBLE)"
        return column

    def numbered_rows(database: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        database.execute("SET TimeZone = 'UTC'")  # for times without an offset, beside times with one
        parts = []
        rows_before = accumulate((table.n_rows for table in tables), initial=0)
        for table, own, before in zip(tables, own_names, rows_before, strict=False):
            columns = [duckdb.SQLExpression(column_sql(table, own.get(name), name)).alias(name) for name in names]
            parts.append(table.numbered_rows(database, before).select(*columns, duckdb.ColumnExpression(GIVEN_ROW)))
        return reduce(duckdb.DuckDBPyRelation.union, parts)

    return ParquetFiles([write_sorted(numbered_rows, names, episode, time, folder)], tables[0].missing)


def _timestamp_sql(column: str, unit: str) -> str:
    if unit == "ns":
        return f"make_timestamp_ns(CAST({column} AS BIGINT))"
    microseconds = pd.Timedelta(1, unit) // pd.Timedelta(1, "us")
    return f"make_timestamp(CAST(CAST({column} AS DOUBLE) * {microseconds} AS BIGINT))"
