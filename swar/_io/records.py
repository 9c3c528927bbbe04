"""JSON and Excel workbooks, in which each cell has a type of its own."""

import contextlib
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from swar._io.cells import DURATION, MAX_CODES, tidied
from swar._io.delimited import without_empty_rows
from swar._io.header import column_names, header_row
from swar._io.names import listed
from swar._io.pieces import Piece, stored
from swar._io.printable import escaped
from swar._io.tables import EmptyRows, Options, TableFile, held
from swar._io.text import BLOCK_CHARACTERS, BYTE_ORDER_MARK, open_text

_BETWEEN_OBJECTS = re.compile(rf"[\s,\[\]{BYTE_ORDER_MARK}]*")
_FRACTION = re.compile(r"\s*-?\d+[.,]\d+\s*")
_HEAD_ROWS = 500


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

    pieces = stored(map(block_of, _objects(path, options.encoding)))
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
    rows = _sheet(path, options.sheet).to_numpy().tolist()[options.skip or 0 :]
    head = [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in rows[:_HEAD_ROWS]]
    if not any(map(any, head)):
        raise ValueError(f"{path} has no rows below its header.")
    position = header_row(head) if options.skip is None else next(n for n, row in enumerate(head) if any(row))
    names, index_names = column_names(head[position], head[position + 1 :])
    cells = {name: [row[n] for row in rows[position + 1 :]] for n, name in enumerate(names)}
    cells = {name: [None if cell != cell or cell == "" else cell for cell in each] for name, each in cells.items()}
    declared = {name: {pa.string(): str(path)} for name, each in cells.items() if _is_text(each)}
    words = {name: tidied(_as_words(each)) for name, each in cells.items()}
    pieces = partial(_chosen, words, path)
    return TableFile([path], names, pieces, declared, index_names, options.decimal, has_header_row=True)


def _sheet(path: Path, name: str | None) -> pd.DataFrame:
    try:
        from python_calamine import CalamineError
    except ImportError as error:
        raise ValueError(f"Reading {path} needs the excel extra. Install it with: pip install '.[excel]'") from error
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = book.sheet_names
            if name is not None and name not in names:
                raise ValueError(f"{path} has no sheet {name!r}. Its sheets are {listed(names)}.")
            read = partial(pd.read_excel, book, header=None, dtype=object, keep_default_na=False)
            if name is None and len(names) > 1:
                names = [each for each in names if len(read(each, nrows=_HEAD_ROWS)) > 1] or names[:1]
            if name is None and len(names) > 1:
                advice = "The first is read. Name another with --sheet (sheet=)."
                warnings.warn(f"{escaped(str(path))} has the sheets {listed(names)}. {advice}", stacklevel=2)
            return read(names[0] if name is None else name)
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from error


def _is_text(cells: Sequence[Any]) -> bool:
    """Codes such as 10 or 1.10 stay text. Many different fractions are amounts, which workbooks often hold as text."""
    words = set(cells) - {None}
    return set(map(type, words)) == {str} and sum(bool(_FRACTION.fullmatch(word)) for word in words) <= MAX_CODES


def _as_words(cells: Iterable[Any]) -> pa.Array:
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _chosen(words: Mapping[str, pa.Array], path: Path, names: Sequence[str], empty_rows: EmptyRows) -> list[Piece]:
    return stored(without_empty_rows([pa.table({name: words[name] for name in names})], empty_rows, path))
