"""From a user's frame, or mapping of arrays, to a chunk."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.typing import IntoFrame

from pulse._data.attributes import Attributes, attribute_names, warn_of_lacking, without_attributes
from pulse._data.chunk import Chunk
from pulse._data.columns import Column
from pulse._data.schema import Schema
from pulse._data.timeline import arrange
from pulse._data.value_types import require_one_id_type
from swar._io.frames import MAX_EXACT_FLOAT, as_pandas, plain_values, require_distinct_names, to_series
from swar._io.names import has_column, match_column

Frame: TypeAlias = pd.DataFrame | Mapping[Any, Any] | IntoFrame


def chunk_from_frame(
    series: Mapping[Hashable, pd.Series],
    schema: Schema,
    kinds: Mapping[Any, str],
    attributes: Sequence[Attributes] = (),
) -> Chunk:
    """Of a `stacked` log. If the schema names attributes already, as a model's does, they are among its columns."""
    n_rows = len(next(iter(series.values()), ()))
    if n_rows == 0:
        raise ValueError("The log is empty: it has no rows.")
    in_frame = [match_column(name, series) for name in schema.attributes if has_column(name, series)]
    beside_frame = attribute_names(attributes, series)
    schema = replace(schema, attributes=(*in_frame, *beside_frame))
    episodes, times = (None if name is None else series[name].rename(name) for name in (schema.episode, schema.time))
    timeline = arrange(n_rows, episodes, times, schema.step)

    channels = {name: values for name, values in series.items() if name not in schema.keys}
    if not channels and not beside_frame:
        raise ValueError("The log has no column beside its episode and time.")
    chosen_kinds = {match_column(name, [*channels, *beside_frame]): kind for name, kind in kinds.items()}
    columns = {
        name: Column(name, values if timeline.order is None else values.take(timeline.order), chosen_kinds.get(name))
        for name, values in channels.items()
    }
    if attributes:
        first_rows = timeline.episode_first_rows
        ids = series[schema.episode].take(first_rows if timeline.order is None else timeline.order[first_rows])
        for table in attributes:
            require_one_id_type({"the log": ids, table.label: table.episodes})
            columns |= table.columns(ids, timeline.rows_per_episode, chosen_kinds)
        lacking = without_attributes(attributes, ids)
        warn_of_lacking(len(lacking), lacking[:1], len(ids))
    return Chunk(schema, columns, timeline)


def as_series(frame: Frame, keys: Sequence[Hashable] = ()) -> dict[Hashable, pd.Series]:
    """Its columns, and those of the `keys` that name its index."""
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame | Mapping):
        raise TypeError(f"Expected a DataFrame or a mapping of columns, not a {type(frame).__name__}.")
    require_distinct_names(frame.keys())
    series = {name: _series(name, values) for name, values in frame.items()}
    index: Any = frame.index if isinstance(frame, pd.DataFrame) else None
    for level, name in enumerate(() if index is None else index.names):
        name = "index" if name is None else name  # as `reset_index` calls it
        if has_column(name, keys) and not has_column(name, series):
            series[name] = _series(name, index.get_level_values(level))
    lengths = {name: len(values) for name, values in series.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}.")
    return series


def _series(name: Hashable, values: Any) -> pd.Series:
    if getattr(values, "ndim", 1) != 1 or isinstance(values, str) or not hasattr(values, "__len__"):
        raise ValueError(f"Column {name!r} must be a 1-D array.")
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if values.dtype == np.float16 else values.array
    elif hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        values = to_series(pa.chunked_array(values)).array
    if isinstance(values, np.ndarray) and (values.dtype == np.float16 or not values.dtype.isnative):
        values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="))
    series = pd.Series(values, name=name, copy=False)
    if isinstance(values, list | tuple) and series.dtype.kind == "f" and series.abs().max() >= MAX_EXACT_FLOAT:
        series = pd.Series(values, dtype=object, name=name)  # long ids beside a gap
    return plain_values(series)
