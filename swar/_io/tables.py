"""A file of any format as a table: first its names, then its columns with their types, for any range of rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swar._io.cells import by_word, read_words, type_of_words, values_of
from swar._io.frames import plain_type, require_distinct_names, to_series
from swar._io.names import match_column, tidy
from swar._io.pieces import Piece

if TYPE_CHECKING:  # the library does not load Typer
    from swar._io.reader_options import ReaderOptions

TITLE_ADVICE = "If other lines stand above the header, give their number with --skip (skip=)."
EmptyRows = Literal["drop", "trim", "keep"]  # what becomes of rows of empty cells; "trim" keeps those between others


class Options(NamedTuple):
    """The arguments of `History.read` that say how a file is written."""

    encoding: str = "utf-8"
    decimal: str = "."
    skip: int | None = None
    sheet: str | None = None

    @classmethod
    def of_command(cls, given: "ReaderOptions") -> "Options":
        return cls(given.encoding, given.decimal, given.skip, given.sheet)


@dataclass(frozen=True)
class ColumnType:
    """How stored cells become values."""

    kind: pa.DataType
    mark: str | None = None  # the decimal mark, if the cells are words that stand for values of that kind
    as_text: bool = False
    missing: Sequence[str] = ()
    labels: Sequence[Any] = ()  # that a model has learned, for the words to be matched with

    def read(self, cells: pa.Array) -> pa.Array:
        cells = self.without_missing(cells)
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), pa.string() if self.as_text else self.kind)
        values = by_word(self._convert, cells)
        if self.missing and (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            numbers = pd.to_numeric(pd.Series(self.missing).str.replace(",", "."), errors="coerce").dropna()
            return _without(values, values.cast(pa.float64(), safe=False), pa.array(numbers.astype(float)))
        return values

    def without_missing(self, cells: pa.Array) -> pa.Array:
        if not self.missing or plain_type(cells.type) != pa.string():
            return cells
        words = cells.cast(pa.string())
        return _without(words, pc.utf8_trim_whitespace(words), pa.array(self.missing, pa.string()))

    def _convert(self, cells: pa.Array) -> pa.Array:
        if self.mark:
            return read_words(cells, self.kind, self.mark)
        if not self.as_text:
            return cells.cast(self.kind)
        if plain_type(cells.type) == pa.string() or (cells.type == self.kind and pa.types.is_integer(self.kind)):
            return cells.cast(pa.string())
        values = (cells.cast(self.kind) if pa.types.is_floating(self.kind) else cells).to_pylist()
        values = [value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values]
        return pa.array([None if value is None or value != value else str(value) for value in values], pa.string())


@dataclass(frozen=True)
class Table:
    """Some columns of a file, with their types decided."""

    pieces: Sequence[Piece]
    types: Mapping[str, ColumnType]
    own_names: Mapping[str, str] = field(default_factory=dict)  # of the columns that go by another table's spelling

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def cells(self, name: str, rows: range | None = None) -> pa.ChunkedArray:
        batches = _batches(self.pieces, self.own_names.get(name, name), rows)
        try:
            return pa.chunked_array([self.types[name].read(batch) for batch in batches] or [pa.nulls(0)])
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OverflowError) as error:
            raise ValueError(f"Cannot read column {name!r}: {error}. Try it as text, with --text (text=).") from error

    def column(self, name: str, rows: range | None = None) -> pd.Series:
        values = to_series(self.cells(name, rows)).rename(name)
        return _as_labels(values, self.types[name].labels) if self.types[name].labels else values

    def frame(self) -> pd.DataFrame:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return pd.DataFrame(dict(zip(self.types, pool.map(self.column, self.types), strict=True)), copy=False)

    def renamed(self, names: Mapping[str, str]) -> "Table":
        types = {names[name]: each for name, each in self.types.items()}
        return Table(self.pieces, types, {new: own for own, new in names.items()})


@dataclass(frozen=True)
class TableFile:
    """An opened file. Its columns' names are known before its rows are read."""

    paths: Sequence[Path]
    names: Sequence[str]
    pieces: Callable[[Sequence[str], EmptyRows], Sequence[Piece]]  # with at least these columns
    # The types that it gives a column, each with a file that does. The other columns are words, yet to be judged.
    declared: Mapping[str, Mapping[pa.DataType, str]] = field(default_factory=dict)
    index_names: Collection[str] = ()  # of a frame's index, which is read only on request
    marks: str = "."  # its `decimal_marks`
    has_header_row: bool = False

    def match(self, name: str) -> str:
        try:
            return match_column(name, self.names)
        except ValueError as error:
            raise ValueError(f"{error} {TITLE_ADVICE}" if self.has_header_row else error) from None

    def load(
        self,
        columns: Iterable[str],
        text: Collection[str] = (),
        missing: Sequence[str] = (),
        empty_rows: EmptyRows = "drop",
        labels: Mapping[str, Sequence[Any]] | None = None,
    ) -> Table:
        """`text` columns stay as they are written, whatever is `missing`. `labels` are a model's, by column."""
        chosen = set(columns)
        names = [name for name in self.names if name in chosen]
        require_distinct_names(names)
        pieces = self.pieces(names, empty_rows)

        def type_of(name: str) -> ColumnType:
            known = (labels or {}).get(name, ())
            is_text = name in text
            words = ColumnType(
                pa.string(), as_text=is_text or bool(known), missing=() if is_text else missing, labels=known
            )
            if name in self.declared:
                kind = common_type(name, self.declared[name], words.as_text)
                return replace(words, kind=kind, as_text=words.as_text or kind == pa.uuid())
            if words.as_text:
                return words
            kind, mark = type_of_words(name, lambda: map(words.without_missing, _batches(pieces, name)), self.marks)
            return replace(words, kind=kind, mark=mark)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return Table(pieces, dict(zip(names, pool.map(type_of, names), strict=True)))


def held(pieces: Sequence[Piece]) -> Callable[[Sequence[str], EmptyRows], Sequence[Piece]]:
    """`TableFile.pieces`, for a format whose rows are all found as it is opened."""
    return partial(_same, pieces)


def common_type(name: str, kinds: Mapping[pa.DataType, str], as_text: bool = False) -> pa.DataType:
    """Whole numbers beside floats are floats, as pandas saves them in those files where they have a gap.

    `kinds` gives a file that has each.
    """
    schemas = [pa.schema({name: kind}) for kind in dict.fromkeys(map(plain_type, kinds))]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException as error:
        if as_text:
            return pa.string()
        found = ", but ".join(f"{_in_words(kind)} in {file}" for kind, file in kinds.items())
        raise ValueError(f"Column {name!r} holds {found}. Give it one type.") from error
    if pa.types.is_nested(kind) and not as_text:
        raise ValueError(
            f"Column {name!r} holds lists or other nested values. Flatten it, leave it out, "
            f"or read it as text with --text {name!r} (text=)."
        )
    return kind


def _in_words(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "numbers"
    return "text" if plain_type(kind) == pa.string() else str(kind)


def _same(pieces: Sequence[Piece], *_: object) -> Sequence[Piece]:
    return pieces


def _batches(pieces: Sequence[Piece], name: str, rows: range | None = None) -> Iterator[pa.Array]:
    first = 0
    for piece in pieces:
        own = range(piece.n_rows)
        if rows is not None:
            own = own[max(rows.start - first, 0) : max(rows.stop - first, 0)]
        if own:
            yield from piece.batches(name, own)
        first += piece.n_rows


def _without(cells: pa.Array, compared: pa.Array, unwanted: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(compared, unwanted), None, cells)


def _as_labels(words: pd.Series, labels: Sequence[Any]) -> pd.Series:
    """Each word becomes the label that it spells. The others are new to the model."""
    known = {str(label): label for label in labels}
    learned = set(labels)
    has_text = any(isinstance(label, str) for label in labels)

    def label_of(word: str) -> Any:
        if word in known or has_text:
            return known.get(word, known.get(tidy(word), word))
        meanings = values_of(tidy(word))
        return next((meaning for meaning in meanings if meaning in learned), meanings[0])

    codes, distinct = pd.factorize(words)
    return pd.Series([*map(label_of, distinct), None], dtype=object, name=words.name).take(codes).set_axis(words.index)
