"""Reads a table for `swar select` and `swar compare`."""

from collections.abc import Sequence

import pandas as pd

from swar._io.dates import with_dates_read
from swar._io.reader_options import ReaderOptions
from swar._io.tables import TableFile


def read_columns(
    file: TableFile,
    options: ReaderOptions,
    targets: Sequence[str],
    ignore: Sequence[str],
    text: Sequence[str],
    groups: str | None = None,
    weight: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None, pd.Series | None]:
    """The columns to select from, the targets, the groups and the weights."""
    targets = list(dict.fromkeys(map(file.match, targets)))
    groups = None if groups is None else file.match(groups)
    weight = None if weight is None else file.match(weight)
    roles = [*targets, *(name for name in (groups, weight) if name is not None)]
    for name in roles:
        if roles.count(name) > 1:
            raise ValueError(f"Column {name!r} can be only one of the target, the groups and the weight.")
    ignored = {*map(file.match, ignore), *file.index_names} - set(roles)
    features = [name for name in file.names if name not in ignored and name not in roles]
    if not features:
        raise ValueError("No column is left to select from.")

    # Ignored columns still count towards a row being empty, so that the masks line up with the rows of the file.
    verbatim = {*map(file.match, text), *ignored}
    frame = file.load(file.names, verbatim, options.missing or ()).frame()
    for name in features:
        if name not in verbatim and frame[name].dtype.kind == "O":
            frame[name] = with_dates_read(frame[name], options.time_format)

    has_target = frame[targets].notna().all(axis=1)
    for name in roles[len(targets) :]:
        if n_gaps := frame.loc[has_target, name].isna().sum():
            raise ValueError(f"Column {name!r} is empty on {n_gaps:,} of the rows with a target. Fill it in.")
    return frame[features], frame[targets], frame.get(groups), frame.get(weight)
