"""JSON and Excel workbooks, in which each cell has a type of its own."""

import contextlib
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from swar._io.cells import DURATION, MAX_CODES, decimal_marks, tidied
from swar._io.delimited import without_empty_rows
from swar._io.extras import needs_extra
from swar._io.header import column_names, header_row
from swar._io.names import listed, tidy
from swar._io.pieces import Piece, stored
from swar._io.printable import escaped
from swar._io.tables import EmptyRows, Options, TableFile, held
from swar._io.text import BLOCK_CHARACTERS, BYTE_ORDER_MARK, open_text

_BETWEEN_OBJECTS = re.compile(rf"[\s,\[\]{BYTE_ORDER_MARK}]*")
_FRACTION = re.compile(r"\s*-?\d+[.,]\d+\s*")
_HEAD_ROWS = 500  # show the header and the decimal mark
_COVER_ROWS = 20  # a shorter sheet gives way to a longer one


def open_json(path: Path, options: Options) -> TableFile:
    """Objects one after another, or in an array. Any of them may bring a new key, so all are read at once."""
    types: dict[str, set[type]] = {}

    def block_of(objects: list[dict[str, Any]]) -> pa.Table:
        columns = {}
        for name in dict.fromkeys(chain.from_iterable(objects)) or [""]:
            values = [each.get(name) for each in objects]
            found = set(map(type, values)) - {type(None)}
            if found == {str} and re.fullmatch(DURATION, next(filter(None, values), "")):
                found = {bytes}  # JSON has no type for these
            types.setdefault(name, set()).update(found)
            if not found <= {str, bytes}:
                values = [value if isinstance(value, str | bytes | None) else _json_text(value) for value in values]
            columns[name] = pa.array(values, pa.string()).dictionary_encode()
        return pa.table(columns)

    pieces = stored(map(block_of, _objects(path, options.encoding)), path)
    declared = {name: {pa.string(): str(path)} for name, found in types.items() if found == {str}}
    declared |= {name: {pa.list_(pa.string()): str(path)} for name, found in types.items() if found & {list, dict}}
    return TableFile([path], [name for name, found in types.items() if name or found], held(pieces), declared)


def _objects(path: Path, encoding: str) -> Iterator[list[dict[str, Any]]]:
    # Numbers stay as they are written, and as bytes they are told from text.
    constants = {"NaN": None, "Infinity": b"Infinity", "-Infinity": b"-Infinity"}
    decode = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode, parse_constant=constants.get).raw_decode
    skip: Any = _BETWEEN_OBJECTS.match
    text = ""
    line = 1
    with open_text(path, encoding) as file:
        while block := file.read(BLOCK_CHARACTERS):
            text += block
            start = skip(text).end()
            objects = []
            with contextlib.suppress(json.JSONDecodeError, RecursionError):  # the next block may complete it
                while text.startswith("{", start):
                    found, end = decode(text, start)
                    objects.append(found)
                    start = skip(text, end).end()
            line += text.count("\n", 0, start)
            text = text[start:]
            yield objects
            if len(text) > BLOCK_CHARACTERS:
                break
    if text:
        raise ValueError(f"Line {line} of {path} does not begin a whole JSON object. Correct or remove it.")


def _json_text(value: Any) -> str:
    return json.dumps(value, default=json.loads, separators=(",", ":"), ensure_ascii=False)


def open_workbook(path: Path, options: Options) -> TableFile:
    sheet = _sheet(path, options.sheet)[options.skip or 0 :]
    cells = sheet.where(sheet.notna() & (sheet != ""), None).to_numpy()
    rows = [["" if cell is None else tidy(str(cell)) for cell in row] for row in cells]
    if not any(map(any, rows[:_HEAD_ROWS])):
        raise ValueError(f"{path} has no header.")
    position = header_row(rows[:_HEAD_ROWS], options.skip is None)
    names, index_names = column_names(rows[position], rows[position + 1 :])
    body = cells[position + 1 :]
    marks = decimal_marks({cell for cell in body[:_HEAD_ROWS].flat if isinstance(cell, str)}, options.decimal)

    def word(cell: Any) -> str | None:
        """A number is spelt as the sheet's text spells its own."""
        if isinstance(cell, float):
            return str(cell).replace(".", marks[0])
        return None if cell is None else str(cell)

    columns = dict(zip(names, body.T, strict=False))
    declared = {name: {pa.string(): str(path)} for name, column in columns.items() if _is_text(column)}
    words = {name: tidied(pa.array(map(word, column), pa.string())) for name, column in columns.items()}
    return TableFile([path], names, partial(_pieces_of, words, path), declared, index_names, marks, has_header_row=True)


def _sheet(path: Path, name: str | None) -> pd.DataFrame:
    try:
        from python_calamine import CalamineError
    except ImportError as error:
        raise ValueError(needs_extra(f"Reading {path}", "excel")) from error
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = book.sheet_names
            if name is not None and name not in names:
                raise ValueError(f"{path} has no sheet {name!r}. Its sheets are {listed(names)}.")
            read = partial(pd.read_excel, book, header=None, dtype=object, keep_default_na=False)
            if name is None and len(names) > 1:
                lengths = {each: len(read(each, nrows=_COVER_ROWS)) for each in names}
                name = max(names, key=lengths.__getitem__)
                if len(filled := [each for each in names if lengths[each] > 1]) > 1:
                    advice = f"{name!r} is read. Name another with --sheet (sheet=)."
                    warnings.warn(f"{escaped(str(path))} has the sheets {listed(filled)}. {advice}", stacklevel=2)
            return read(names[0] if name is None else name)
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from error


def _is_text(cells: Sequence[Any]) -> bool:
    """Codes such as 10 or 1.10 stay text. Many different fractions are amounts, which workbooks often hold as text."""
    words = set(cells) - {None}
    return set(map(type, words)) == {str} and sum(bool(_FRACTION.fullmatch(word)) for word in words) <= MAX_CODES


def _pieces_of(words: Mapping[str, pa.Array], path: Path, names: Sequence[str], empty_rows: EmptyRows) -> list[Piece]:
    return stored(without_empty_rows([pa.table({name: words[name] for name in names})], empty_rows, path), path)
