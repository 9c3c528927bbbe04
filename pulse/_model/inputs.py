"""The log that a model is given: a `History`, or a plain frame and a `y`, as scikit-learn's tools pass them."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.frames import Frame, chunk_from_frame
from pulse._data.history import History, source_of
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source
from pulse._search.settings import Names
from pulse._targets.classes import target_channels
from swar._io.names import as_names, listed, match_column

Log: TypeAlias = History | Frame


def as_source(log: Log, schema: Schema) -> Source:
    """A history has its own schema."""
    if isinstance(log, History):
        return source_of(log)
    if not isinstance(log, pd.DataFrame | Mapping):
        raise TypeError(f"Expected a pulse.History, a DataFrame or a mapping of columns, not a {type(log).__name__}.")
    return MemorySource(chunk_from_frame(log, schema, {}), keeps_row_order=True)


def require_a_row_per_step(log: Log, schema: Schema) -> None:
    """Else a `y` for the frame's rows does not match the results for the clock's steps."""
    if schema.step is None or isinstance(log, History):
        return
    if chunk_from_frame(log, schema, {}).timeline.steps_of_rows() is None:
        raise ValueError(
            "With step=, the result has a row for each step of the clock, which y does not match. "
            "Give the frame exactly one row per step, or leave out step=."
        )


def with_target(log: Log, y: Any, target: Names) -> tuple[Log, tuple[Hashable, ...]]:
    """The log, with `y` as its target if it is a frame that has none; and the names of the columns that were added."""
    if y is None or not isinstance(log, pd.DataFrame | Mapping) or has_target(log, target):
        return log, ()
    names = as_names(target)
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    columns = pd.DataFrame(y).infer_objects()
    if columns.shape[1] != len(names):
        raise ValueError(f"y has {columns.shape[1]} columns, but the target is {listed(names)}.")
    return dict(log.items()) | {name: values for name, (_, values) in zip(names, columns.items(), strict=True)}, names


def require_y_to_match(log: Log, y: Any, target: Names, *, as_classes: bool) -> None:
    """A target column counts before `y`, so a `y` that says otherwise would be lost in silence.

    Classes may come renamed, as scikit-learn's tools number them.
    """
    if y is None or not isinstance(log, pd.DataFrame | Mapping) or not isinstance(target, str) or target not in log:
        return
    both = [pd.Series(np.asarray(values, object).ravel()) for values in (log[target], y)]
    if as_classes:
        is_same = np.array_equal(*(pd.factorize(values)[0] for values in both))
    else:
        column, other = (pd.to_numeric(values, errors="coerce").to_numpy(float) for values in both)
        is_same = len(column) == len(other) and np.allclose(column, other, equal_nan=True)
    if not is_same:
        raise ValueError(f"y differs from the frame's column {target!r}. Put y there, or name another target.")


def has_target(log: Log, target: Names) -> bool:
    if not isinstance(log, pd.DataFrame | Mapping):
        return True
    try:
        target_channels(target, partial(match_column, columns=list(log.keys())))
    except ValueError:
        return False
    return True
