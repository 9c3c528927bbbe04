"""CSV and its kin. Arrow parses blocks of regular lines, and Python's slower `csv` the others."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from swar._io.cells import decimal_marks, tidied
from swar._io.header import Row, column_names, header_row, is_comment, used_width
from swar._io.names import tidy
from swar._io.pieces import Piece, stored
from swar._io.printable import escaped
from swar._io.tables import TITLE_ADVICE, EmptyRows, Options, TableFile
from swar._io.text import BLOCK_CHARACTERS, BYTE_ORDER_MARK, not_text_error, open_text

_DELIMITERS = "\t;|,"  # of two that fit alike, the first is less likely to be there by chance
_HEAD_LINES = 500  # show the delimiter, the header and the decimal mark
_HEAD_CHARACTERS = 2**19
_MAX_CELL_CHARACTERS = 2**21
_MIN_FITTING_SHARE = 0.5  # of the rows, which must be as wide as the header for a delimiter to make a table


def open_delimited(path: Path, options: Options) -> TableFile:
    n_skipped = options.skip or 0
    with open_text(path, options.encoding) as file:
        lines = [*islice(file, n_skipped + 1), *file.readlines(_HEAD_CHARACTERS)[:_HEAD_LINES]]
    lines = [line.removeprefix(BYTE_ORDER_MARK) for line in lines[n_skipped:]]
    if "\0" in "".join(lines[:1]):
        raise not_text_error(path, options.encoding)
    delimiters = _DELIMITERS
    # For Excel, a first line such as sep=; states the delimiter.
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE)):
        delimiters = stated[1]
        lines = lines[1:]
        n_skipped += 1
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    try:
        heads = [head for delimiter in delimiters if (head := _head(lines, delimiter, options.skip is None))]
    except csv.Error as error:
        raise ValueError(
            f"{path} has a cell of over {_MAX_CELL_CHARACTERS:,} characters. Look for an unclosed quote."
        ) from error
    if not heads:
        raise ValueError(f"{path} has no header.")
    head = _likeliest(heads)
    usual_width = mode(map(len, head.below or [head.names]))
    n_cells = max(usual_width, len(head.names))
    body = _Body(path, options.encoding, n_skipped + head.n_lines, head.delimiter, head.names, n_cells)
    marks = decimal_marks(set(chain.from_iterable(head.below)), options.decimal, head.delimiter == ",")
    return TableFile([path], head.names, body.pieces, {}, head.index_names, marks, has_header_row=True)


class _Head(NamedTuple):
    """A file's first lines, split at one delimiter."""

    delimiter: str
    names: list[str]
    index_names: list[str]
    n_lines: int  # down to the header's end
    below: list[list[str]]  # without blank rows

    @property
    def share_fitting(self) -> float:
        return sum(_fits(row, len(self.names)) for row in self.below) / len(self.below) if self.below else 1


def _likeliest(heads: Sequence[_Head]) -> _Head:
    """The widest that fits most rows, unless another fits as many from the first line on, or from the same line."""
    tables = [head for head in heads if len(head.names) > 1 and head.share_fitting >= _MIN_FITTING_SHARE]
    best = max(tables or heads, key=lambda head: (len(head.names), head.share_fitting))
    # Over decimal commas, a header such as "Load, kW;Temp, C" makes the comma fit as well as the semicolon.
    rivals = [head for head in tables if head.n_lines in (1, best.n_lines) and head.share_fitting >= best.share_fitting]
    return min(rivals, key=lambda head: head.n_lines, default=best)


def _head(lines: Sequence[str], delimiter: str, may_have_titles: bool) -> _Head | None:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    numbered = [(list(map(str.strip, row)), reader.line_num) for row in reader]
    rows = [row for row, _ in numbered]
    if not any(map(any, rows)):
        return None
    position = header_row(rows, may_have_titles)
    header, n_lines = numbered[position]
    below = list(filter(any, rows[position + 1 :]))
    return _Head(delimiter, *column_names(list(map(tidy, header)), below), n_lines, below)


@dataclass(frozen=True)
class _Body:
    path: Path
    encoding: str
    n_lines_above: int
    delimiter: str
    names: Sequence[str]
    n_cells: int  # in most rows; any beyond the names are empty
    # A model may need the words again, to read them as the types that it has learned. By then the file may be gone.
    _parsed: dict[tuple[str, ...], list[Piece]] = field(default_factory=dict)

    def pieces(self, names: Sequence[str], empty_rows: EmptyRows) -> list[Piece]:
        key = empty_rows, *names
        if key not in self._parsed:
            self._parsed[key] = stored(without_empty_rows(self._blocks(names), empty_rows, self.path), self.path)
        return self._parsed[key]

    def _blocks(self, names: Sequence[str]) -> Iterator[pa.Table]:
        positions = {name: position for position, name in enumerate(self.names)}
        wanted = [positions[name] for name in names]
        with open_text(self.path, self.encoding) as file, ThreadPoolExecutor(pa.cpu_count()) as pool:
            n_read = sum(1 for _ in islice(file, self.n_lines_above))
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                columns, n_lines = self._regular(text, wanted) or self._irregular(text, file, wanted, n_read)
                n_read += n_lines
                yield pa.table(list(pool.map(tidied, columns)), names)

    def _regular(self, text: str, wanted: list[int]) -> tuple[list[pa.Array], int] | None:
        """The wanted columns and the number of lines. None unless each line is a usual row, with plain quotes."""
        if '"' in text and (' "' in text or '\\"' in text or text.count('"') % 2):
            return None
        types = {str(position): pa.string() for position in [*wanted, *range(len(self.names), self.n_cells)]}
        data = text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=list(map(str, range(self.n_cells)))),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=list(types)),
            )
        except pa.ArrowInvalid:
            return None
        n_lines = np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n" if "\n" in text else "\r")) + 1
        columns = [column.combine_chunks() for column in table.columns]
        if len(table) != n_lines or any(tidied(extra).null_count < len(table) for extra in columns[len(wanted) :]):
            return None
        return columns[: len(wanted)], len(table)

    def _irregular(self, text: str, rest: Iterable[str], wanted: list[int], n_read: int) -> tuple[list[pa.Array], int]:
        """As `_regular`, for any text. A quoted cell may run on into the `rest` of the file."""
        lines = io.StringIO(text, newline="").readlines()
        split = partial(csv.reader, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        reader = split(chain(lines, rest))
        rows = []

        def fault(what: str) -> ValueError:
            return ValueError(f"Line {n_read + first + 1} of {self.path} {what}")

        while (first := reader.line_num) < len(lines):
            try:
                row = next(reader)
            except csv.Error:
                try:
                    (row,) = split(map(_with_plain_quotes, lines[first : reader.line_num]))
                except (csv.Error, ValueError) as error:
                    raise fault("has a quote that does not close its cell. Correct it.") from error
            if _fits(row, len(self.names)):
                rows.append(row)
            elif "".join(row).strip() and not is_comment(row):
                raise fault(f"has {len(row)} cells, but the header has {len(self.names)}. {TITLE_ADVICE}")
        return [pa.array([row[position] for row in rows], pa.string()) for position in wanted], reader.line_num


def without_empty_rows(blocks: Iterable[pa.Table], empty_rows: EmptyRows, path: Path) -> Iterator[pa.Table]:
    """With "trim", empty rows are held back until a filled one shows that they are not the last."""
    gap: list[pa.Table] | None = None  # the empty rows since the last filled one
    n_kept = 0
    for block in blocks:
        filled: Any = range(len(block))
        if empty_rows != "keep" and all(column.null_count for column in block.columns):
            filled = np.flatnonzero(reduce(pc.or_, map(pc.is_valid, block.columns)))
        if empty_rows != "trim":
            yield block if len(filled) == len(block) else block.take(filled)
        elif len(filled):
            kept = [*(gap or ()), block[filled[0] if gap is None else 0 : filled[-1] + 1]]
            n_kept += sum(map(len, kept)) - len(filled)
            yield from kept
            gap = [block[filled[-1] + 1 :]]
        elif gap is not None:
            gap.append(block)
    if n_kept:
        warnings.warn(f"{escaped(str(path))} has {n_kept:,} rows of empty cells. Each counts as a step.", stacklevel=2)


def _with_plain_quotes(line: str) -> str:
    """Spark escapes a quote with a backslash, and some programs pad quoted cells."""
    return re.sub(r'" +(?=\W|$)', '"', line.replace('\\"', '""'))


def _fits(row: Row, width: int) -> bool:
    return len(row) == width or (len(row) > width and used_width([cell.strip() for cell in row]) <= width)
