"""Arrow's columns, and Polars and Arrow frames, as pandas holds them."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd
import pyarrow as pa

MAX_EXACT_FLOAT = 2**53  # past this, floats skip whole numbers


def as_pandas(frame: Any) -> Any:
    """A frame of another library as a DataFrame. Anything else comes back as it is."""
    if isinstance(frame, pa.RecordBatch):
        frame = pa.table(frame)
    if not isinstance(frame, pd.DataFrame | pa.Table):
        wrapped = nw.from_native(frame, pass_through=True)
        if isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
            frame = wrapped.lazy().collect().to_arrow()
    if not isinstance(frame, pa.Table):
        return frame
    require_distinct_names(frame.column_names)
    columns = pd.DataFrame({name: to_series(frame[name]) for name in frame.column_names}, copy=False)
    index = index_names(frame.schema)
    return columns.set_index(index) if index else columns


def to_series(cells: pa.ChunkedArray) -> pd.Series:
    """A gap does not turn whole numbers into floats, which would round long ids."""
    if pa.types.is_dictionary(cells.type):
        words = cells.cast(pa.dictionary(pa.int32(), plain_type(cells.type)))
        return words.to_pandas().rename(None)
    cells = cells.cast(plain_type(cells.type))
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        name = "boolean" if pa.types.is_boolean(cells.type) else str(cells.type).title().replace("Ui", "UI")
        return pd.Series(pd.api.types.pandas_dtype(name).__from_arrow__(cells))
    values = cells.to_pandas(date_as_object=False).rename(None)
    return plain_values(values) if pa.types.is_decimal(cells.type) else values


def plain_values(values: pd.Series) -> pd.Series:
    """In the types that the rest of the library knows, and with whole numbers kept whole."""
    if isinstance(values.dtype, pd.ArrowDtype):
        return to_series(pa.chunked_array(pa.array(values))).set_axis(values.index).rename(values.name)
    if isinstance(values.dtype, pd.SparseDtype):
        return values.sparse.to_dense()
    if values.dtype == object and (found := pd.api.types.infer_dtype(values)) in ("decimal", "integer"):
        present = values.dropna()
        is_whole = found == "integer" or all(each.as_tuple().exponent == 0 for each in present)
        if is_whole and (found == "decimal" or present.abs().max() > MAX_EXACT_FLOAT):
            whole = [None if pd.isna(each) else int(each) for each in values]
            kind = (
                "Int64" if present.abs().max() < 2**63 else "UInt64" if present.between(0, 2**64 - 1).all() else object
            )
            return pd.Series(whole, values.index, kind, values.name)
    return values


def plain_type(kind: pa.DataType) -> pa.DataType:
    """One for all the ways in which Arrow stores the same values."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return {pa.string_view(): pa.string(), pa.large_string(): pa.string(), pa.float16(): pa.float32()}.get(kind, kind)


def index_names(schema: pa.Schema) -> list[str]:
    """The columns in which pandas has stored a frame's index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]


def require_distinct_names(names: Iterable[Hashable]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"Two columns are called {name!r}. Rename one.")
