"""Reads the rows and columns of a frame, an array or a sparse matrix alike."""

from typing import NoReturn, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

Table: TypeAlias = pd.DataFrame | np.ndarray | sparse.csr_array | sparse.csc_array
Values: TypeAlias = pd.Series | np.ndarray

_NUMBER_KINDS = {"boolean", "integer", "floating", "mixed-integer-float", "decimal", "complex", "empty"}
TIME_KINDS = {"datetime64", "datetime", "date"}
DURATION_KINDS = {"timedelta64", "timedelta"}


def take_rows(table: Table, rows: np.ndarray | slice) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def column_name(table: Table, j: int) -> str:
    """For messages."""
    return repr(table.columns[j]) if isinstance(table, pd.DataFrame) else str(j)


def by_column(table: Table) -> Table:
    """In a layout from which columns are quick to take."""
    return sparse.csc_array(table) if sparse.issparse(table) else table


def column_of(table: Table, j: int) -> tuple[Values, str]:
    """Its values, and its name for messages."""
    if isinstance(table, pd.DataFrame):
        values = table.iloc[:, j]
    elif isinstance(table, np.ndarray):
        values = table[:, j]
    else:
        values = table[:, j : j + 1].toarray()[:, 0]
    return values, column_name(table, j)


def holds_numbers(values: Values) -> bool:
    return pd.api.types.infer_dtype(values) in _NUMBER_KINDS | TIME_KINDS | DURATION_KINDS


def holds_times(values: Values) -> bool:
    return pd.api.types.infer_dtype(values) in TIME_KINDS | DURATION_KINDS


def as_numbers(values: Values, name: str) -> np.ndarray:
    """As float64 with NaN for gaps; times and durations become seconds."""
    if isinstance(values, pd.Series):
        kind = pd.api.types.infer_dtype(values)
        if kind == "complex":
            raise ValueError(f"Complex data not supported, as in column {name}.")
        if kind in TIME_KINDS:
            values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        if kind in TIME_KINDS | DURATION_KINDS:
            values = pd.to_timedelta(values).dt.total_seconds()
        try:
            values = values.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {name} held numbers when the model was fitted, but now: {error}.") from error
    numbers = np.ascontiguousarray(values, np.float64)
    if np.isinf(numbers).any():
        refuse_infinity(name)
    return numbers


def refuse_infinity(name: str) -> NoReturn:
    raise ValueError(f"Column {name} contains infinity. Replace it with a number, or with NaN for a missing value.")
