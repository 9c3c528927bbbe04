"""The log that a model is given: a `History`, or a plain frame and a `y`, as scikit-learn's tools pass them."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.frames import Frame, as_series, chunk_from_frame
from pulse._data.history import History, source_of
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source
from pulse._data.stacking import stacked
from pulse._search.settings import Names
from pulse._targets.classes import target_channels
from swar._io.frames import as_pandas
from swar._io.names import as_names, listed, match_column

Log: TypeAlias = History | Frame


def as_source(log: Log, schema: Schema) -> Source:
    """A history has its own schema."""
    if isinstance(log, History):
        return source_of(log)
    return MemorySource(_chunk_of(log, schema), keeps_row_order=True)


def require_a_row_per_step(log: Log, schema: Schema) -> None:
    """Else a `y` for the frame's rows does not match the results for the clock's steps."""
    if schema.step is None or isinstance(log, History):
        return
    if _chunk_of(log, schema).timeline.steps_of_rows() is None:
        raise ValueError(
            "With step=, the result has a row for each step of the clock, which y does not match. "
            "Give the frame exactly one row per step, or leave out step=."
        )


def with_target(log: Log, y: Any, target: Names, schema: Schema) -> tuple[Log, tuple[Hashable, ...]]:
    """The log, with `y` as its target if it is a frame that has none; and the names of the columns that were added."""
    if y is None or not isinstance(log := as_pandas(log), pd.DataFrame | Mapping):
        return log, ()
    names = as_names(target)
    columns = _columns_of(y)
    if len(columns) != len(names):
        raise ValueError(f"y has {len(columns)} columns, but the target is {listed(names)}.")
    if has_target(log, target):
        _require_the_same(log, target, columns)
        return log, ()
    if isinstance(target, str) and "=" in target and columns[0].nunique() > 2:
        names = (target.partition("=")[0].strip(),)  # y is the event's column, not whether it occurred
    return as_series(log, schema.key_names) | dict(zip(names, columns, strict=True)), names


def has_target(log: Log, target: Names) -> bool:
    if not isinstance(log := as_pandas(log), pd.DataFrame | Mapping):
        return True
    try:
        _target_columns(log, target)
    except ValueError:
        return False
    return True


def _chunk_of(frame: Frame, schema: Schema) -> Chunk:
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame | Mapping):
        raise TypeError(f"Expected a pulse.History, a DataFrame or a mapping of columns, not a {type(frame).__name__}.")
    return chunk_from_frame(*stacked([("", frame)], schema), {})


def _target_columns(frame: Any, target: Names) -> tuple[list[Hashable], str | None]:
    return target_channels(target, partial(match_column, columns=list(frame.keys())))


def _columns_of(y: Any) -> list[pd.Series]:
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return [values for _, values in pd.DataFrame(y).infer_objects().items()]


def _require_the_same(frame: Any, target: Names, y: list[pd.Series]) -> None:
    """The frame's target counts, so a `y` that says otherwise would be lost in silence."""
    names, event = _target_columns(frame, target)
    for name, values in zip(names, y, strict=False):
        column = pd.Series(frame[name])
        forms = [column, pd.Series(pd.factorize(column, sort=True)[0])]  # scikit-learn's tools may number the classes
        if event is not None:
            forms.append(column.astype(str).str.casefold() == event.casefold())
        if not any(_are_equal(form, values) for form in forms):
            raise ValueError(f"y differs from the frame's column {name!r}. Put y there, or name another target.")


def _are_equal(one: pd.Series, other: pd.Series) -> bool:
    return np.array_equal(*(values.astype(object).where(values.notna(), None) for values in (one, other)))
