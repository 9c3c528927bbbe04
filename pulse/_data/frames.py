"""From a user's frame, or mapping of arrays, to a chunk."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes, attribute_names, warn_of_lacking, without_attributes
from pulse._data.chunk import Chunk
from pulse._data.columns import Column
from pulse._data.schema import Schema
from pulse._data.timeline import arrange
from pulse._data.value_types import require_one_id_type
from swar._io.names import has_column, match_column

Frame: TypeAlias = pd.DataFrame | Mapping[Any, Any]


def chunk_from_frame(
    frame: Frame, schema: Schema, kinds: Mapping[Any, str], attributes: Sequence[Attributes] = ()
) -> Chunk:
    """If the schema names attributes already, as a fitted model's does, they are among the frame's columns."""
    series = as_series(frame)
    n_rows = len(next(iter(series.values()), ()))
    if n_rows == 0:
        raise ValueError("The log is empty: it has no rows.")
    episode, time = (None if name is None else match_column(name, series) for name in (schema.episode, schema.time))
    in_frame = [match_column(name, series) for name in schema.attributes if has_column(name, series)]
    beside_frame = attribute_names(attributes, series)
    schema = replace(schema, episode=episode, time=time, attributes=(*in_frame, *beside_frame))
    episodes, times = (None if name is None else series[name] for name in (episode, time))
    timeline = arrange(n_rows, episodes, times, schema.step, schema.time_format, schema.time_unit)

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
        ids = series[episode].take(first_rows if timeline.order is None else timeline.order[first_rows])
        for table in attributes:
            require_one_id_type({"the log": ids, table.label: table.episodes})
            columns |= table.columns(ids, timeline.rows_per_episode, chosen_kinds)
        lacking = without_attributes(attributes, ids)
        warn_of_lacking(len(lacking), lacking[:1], len(ids))
    return Chunk(schema, columns, timeline)


def as_series(frame: Frame) -> dict[Hashable, pd.Series]:
    if not isinstance(frame, pd.DataFrame | Mapping):
        raise TypeError(f"Expected a DataFrame or a mapping of columns, not a {type(frame).__name__}.")
    series: dict[Hashable, pd.Series] = {}
    for name, values in frame.items():
        if name in series:
            raise ValueError(f"Two columns are called {name!r}. Rename one.")
        if getattr(values, "ndim", 1) != 1 or isinstance(values, str) or not hasattr(values, "__len__"):
            raise ValueError(f"Column {name!r} must be a 1-D array.")
        if isinstance(values, np.ndarray) and (values.dtype == np.float16 or not values.dtype.isnative):
            values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="))
        series[name] = pd.Series(values.array if isinstance(values, pd.Series) else values, name=name, copy=False)
    lengths = {name: len(values) for name, values in series.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}.")
    return series
