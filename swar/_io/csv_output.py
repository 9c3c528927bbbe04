"""Writing tables as CSV."""

import csv
from collections.abc import Callable

import pandas as pd

from swar._io.atomic import PathLike, replacing
from swar._io.printable import escaped


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        _with_text_changed(frame, _guard_formula).to_csv(scratch, index=False, quoting=_quoting(frame))


def csv_text(frame: pd.DataFrame, header: bool = True, is_for_terminal: bool = False) -> str:
    frame = _with_text_changed(frame, _guard_formula)
    if is_for_terminal:
        frame = _with_text_changed(frame, escaped)
    return str(frame.to_csv(index=False, header=header, lineterminator="\n", quoting=_quoting(frame)))


def _with_text_changed(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def changed(value: object) -> object:
        return change(value) if isinstance(value, str) else value

    result = frame.rename(columns=changed)
    for position in _text_positions(frame):
        result.isetitem(position, result.iloc[:, position].astype(object).map(changed))
    return result


def _guard_formula(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _quoting(frame: pd.DataFrame) -> int:
    """Before Python 3.13, a carriage return does not get its cell quoted, and so starts a new row."""
    texts = [frame.columns, *(frame.iloc[:, position] for position in _text_positions(frame))]
    has_return = any(isinstance(value, str) and "\r" in value for values in texts for value in values.to_numpy())
    return csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL


def _text_positions(frame: pd.DataFrame) -> list[int]:
    return [position for position, kind in enumerate(frame.dtypes) if kind.kind == "O"]
