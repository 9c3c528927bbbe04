"""Writing tables as CSV."""

from collections.abc import Hashable

import pandas as pd

from swar._io.atomic import PathLike, replacing


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        _without_formulas(frame).to_csv(scratch, index=False)


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    return str(_without_formulas(frame).to_csv(index=False, header=header, lineterminator="\n"))


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    escaped = frame.rename(columns=_escape_formula)
    for position, kind in enumerate(escaped.dtypes):
        if kind.kind == "O":
            escaped.isetitem(position, escaped.iloc[:, position].astype(object).map(_escape_formula))
    return escaped


def _escape_formula(value: Hashable) -> Hashable:
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
