"""Arrow's columns, and Polars and Arrow frames, as pandas holds them."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd
import pyarrow as pa

MAX_EXACT_FLOAT = 2**53  # past this, floats skip whole numbers
_INTEGER_TYPES = {"Int64": (-(2**63), 2**63 - 1), "UInt64": (0, 2**64 - 1)}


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
    index = []
    for name, stored in index_of(frame.schema, len(frame)).items():
        index.append(pd.Index(stored if isinstance(stored, range) else columns.pop(stored), name=name))
    return columns.set_index(index) if index else columns


def to_series(cells: pa.ChunkedArray) -> pd.Series:
    """A gap does not turn whole numbers into floats, which would round long ids."""
    if pa.types.is_dictionary(cells.type):
        words = cells.cast(pa.dictionary(pa.int32(), plain_type(cells.type)))
        return words.to_pandas().rename(None)
    if pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("us"), safe=False)  # Python's times have no nanoseconds
    else:
        cells = cells.cast(plain_type(cells.type))
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        name = "boolean" if pa.types.is_boolean(cells.type) else str(cells.type).title().replace("Ui", "UI")
        return pd.Series(pd.api.types.pandas_dtype(name).__from_arrow__(cells))
    if pa.types.is_integer(cells.type):  # Arrow's own way is several times slower
        return pd.Series(cells.combine_chunks().to_numpy(), copy=False)
    values = cells.to_pandas(date_as_object=False).rename(None)
    return plain_values(values) if pa.types.is_decimal(cells.type) else values


def plain_values(values: pd.Series) -> pd.Series:
    """In the types that the rest of the library knows, and with whole numbers kept whole."""
    if isinstance(values.dtype, pd.ArrowDtype):
        return to_series(pa.chunked_array(pa.array(values))).set_axis(values.index).rename(values.name)
    if isinstance(values.dtype, pd.SparseDtype):
        return values.sparse.to_dense()
    if values.dtype != object or (found := pd.api.types.infer_dtype(values)) not in ("decimal", "integer"):
        return values
    present = values.dropna()
    are_long = present.abs().max() > MAX_EXACT_FLOAT and all(map(_is_whole, present))
    if not are_long and (found == "integer" or any(each.as_tuple().exponent for each in present)):
        return values
    fitting = (kind for kind, bounds in _INTEGER_TYPES.items() if present.between(*bounds).all())
    integers = [None if pd.isna(each) else int(each) for each in values]
    return pd.Series(integers, values.index, next(fitting, object), values.name)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """One for all the ways in which Arrow stores the same values."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return {pa.string_view(): pa.string(), pa.large_string(): pa.string(), pa.float16(): pa.float32()}.get(kind, kind)


def index_of(schema: pa.Schema, n_rows: int) -> dict[str, str | range]:
    """The levels of the index that pandas has stored with a table: by name, each one's column or its values."""
    levels: dict[str, str | range] = {}
    for level in (schema.pandas_metadata or {}).get("index_columns", ()):
        if level in schema.names:
            levels["index" if level == "__index_level_0__" and "index" not in schema.names else level] = level
        elif isinstance(level, dict) and level["name"] not in (None, *schema.names):
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == n_rows:  # in a partition, it is the whole frame's
                levels[str(level["name"])] = values
    return levels


def require_distinct_names(names: Iterable[Hashable]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"Two columns are called {name!r}. Rename one.")


def _is_whole(number: Any) -> bool:
    return bool(abs(number) < math.inf and number == int(number))
