"""One channel's values, as symbols or as numbers."""

import datetime
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from pulse._data.cached import cached_property
from pulse._execution.workers import Workers
from swar._io.dates import are_dates
from swar._kernels.groups import count_codes

Kind = Literal["symbol", "numeric", "identifier", "time"]

MAX_FLOAT_SYMBOLS = 32  # up to this many distinct floats are symbols
SMALL_INTEGER_LIMIT = 127  # integers from 0 to below this are their own codes, which spares hashing them
MAX_SINGLETONS = 20  # values that occur once. A column with more, on most of its rows, holds identifiers
SAMPLE_ROWS = 2**19  # that bins are learned from
BAND_BYTES = 2**21  # of a matrix that is read at once, to stay in the cache
MIN_BAND_ROWS = 8_192
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # in 64 bits. Its multiples scatter evenly
_FRACTIONAL_TYPES = ("floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True)
class Symbols:
    codes: np.ndarray  # positions in `labels`, or -1 for no value
    labels: list[Any]  # sorted; some may not occur

    @cached_property
    def counts(self) -> np.ndarray:
        return count_codes(self.codes, len(self.labels))


class ColumnSummary(Protocol):
    """What a fit learns a channel's symbols or bins from. It is small, however long the log."""

    @property
    def name(self) -> Hashable: ...

    @property
    def kind(self) -> Kind: ...

    def symbol_counts(self) -> dict[Any, int]:
        """The symbols that occur, sorted."""
        ...

    def sample(self) -> np.ndarray:
        """The numbers that bins are learned from."""
        ...


class Column:
    """Its kind is what a fit would take it for. A fitted model reads it as the kind that the model learned."""

    def __init__(self, name: Hashable, values: pd.Series, kind: str | None = None) -> None:
        if kind not in (None, "symbol", "numeric"):
            raise ValueError(f"The kind of {name!r} must be 'symbol' or 'numeric', not {kind!r}.")
        if values.dtype.kind == "c":
            raise ValueError(f"Column {name!r} holds complex numbers. Give their parts as columns.")
        self.name = name
        if values.dtype == object and pd.api.types.infer_dtype(values) in _FRACTIONAL_TYPES:
            values = pd.Series(values.to_numpy(float, na_value=np.nan))
        self.values = values.dt.total_seconds() if values.dtype.kind == "m" else values.infer_objects()
        # Faulty values are refused now. Integers cannot be faulty, so judging their kind waits for a fit's threads.
        if kind == "numeric":
            self.kind = "numeric"
            self.numbers()
        elif kind == "symbol":
            self.kind = "symbol"
        elif self.values.dtype.kind not in "iu":
            self.kind = self._guessed_kind()

    def take(self, rows: np.ndarray) -> "Column":
        """Some rows, of the same kind."""
        return Column(self.name, self.values.take(rows), "numeric" if self.kind == "numeric" else "symbol")

    def spread(self, rows: np.ndarray) -> "Column":
        """Its rows, each any number of times, with -1 for no value. Repeats do not change its kind."""
        if self.kind == "numeric":
            return Column(self.name, pd.Series(np.append(self.numbers(), np.nan)[rows]), "numeric")
        codes = np.append(self.symbols.codes, np.int8(-1))[rows]
        labels = pd.Index(self.symbols.labels, dtype=object, tupleize_cols=False)
        column = Column(self.name, pd.Series(pd.Categorical.from_codes(codes, labels, validate=False)), "symbol")
        column.kind = self.kind
        return column

    @cached_property
    def kind(self) -> Kind:
        return self._guessed_kind()

    def _guessed_kind(self) -> Kind:
        values = self.values
        if values.dtype.kind == "M":
            return "time"
        if values.dtype.kind == "f":
            # The first rows spare most numeric columns a count of all their values.
            few = values.iloc[:1000].nunique() <= MAX_FLOAT_SYMBOLS and values.nunique() <= MAX_FLOAT_SYMBOLS
            return "symbol" if few else "numeric"
        return symbolic_kind(self.symbols.labels, self.symbols.counts)

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def is_plain_integer(self) -> bool:
        return isinstance(self.values.dtype, np.dtype) and self.values.dtype.kind in "iu"

    def compact(self) -> "Column":
        """With its values in their least room. They must not be the user's."""
        if self.is_plain_integer:
            integers = self.values.to_numpy()
            if (highest := _highest_unsigned(integers)) < SMALL_INTEGER_LIMIT:
                codes = integers.view(np.int8) if integers.itemsize == 1 else integers.astype(np.int8)
                self.symbols = Symbols(codes, list(range(highest + 1)))
                self.values = pd.Series(codes, copy=False)
                return self
        if self.kind in ("symbol", "identifier") and self.values.dtype.kind in "Oiu":
            labels = pd.Index(self.symbols.labels, dtype=object)
            self.values = pd.Series(pd.Categorical.from_codes(self.symbols.codes, labels, validate=False))
        return self

    @cached_property
    def symbols(self) -> Symbols:
        values = self.values
        if self.is_plain_integer:
            integers = np.ascontiguousarray(values.to_numpy())
            low = int(integers.min())
            high = int(integers.max())
            if high - low < SMALL_INTEGER_LIMIT:
                return Symbols((integers - low).astype(np.int8, copy=False), list(range(low, high + 1)))
        try:
            codes, distinct = pd.factorize(values)
        except TypeError as error:
            raise ValueError(f"Column {self.name!r} holds lists or other nested values. Flatten or drop it.") from error
        if distinct.dtype.kind == "f":  # by way of text, a float32 0.1 stays 0.1
            labels: list[Any] = [float(str(number)) for number in distinct.to_numpy()]
        else:
            labels = [label.item() if isinstance(label, np.generic) else label for label in distinct.tolist()]
        order = sorted_positions(labels)
        rank = np.full(len(labels) + 1, -1, np.min_scalar_type(-len(labels) - 1))
        rank[order] = np.arange(len(labels))
        return Symbols(rank[codes], [labels[position] for position in order])

    def symbol_counts(self) -> dict[Any, int]:
        symbols = self.symbols
        return {symbols.labels[code]: symbols.counts.item(code) for code in np.flatnonzero(symbols.counts)}

    def sample(self) -> np.ndarray:
        return self.numbers()[sampled_rows(0, len(self.values), len(self.values))]

    def numbers(self) -> np.ndarray:
        """As floats, with NaN for no value."""
        if self.values.dtype.kind in "fiub":
            return np.asarray(self.values.to_numpy(float, na_value=np.nan))
        labels = pd.Series(self.symbols.labels, dtype=object)
        numbers = pd.to_numeric(labels, errors="coerce")
        if numbers.isna().any():
            raise ValueError(f"Column {self.name!r} should be numeric, but holds {labels[numbers.isna()].iloc[0]!r}.")
        return np.append(numbers.to_numpy(float), np.nan)[self.symbols.codes]


def detach(columns: Collection[Column]) -> None:
    """Give them values of their own, so that later changes to the user's arrays do not reach them."""
    coded = read_small_integers(columns, Workers(pa.cpu_count()))
    for column in columns:
        column.values = pd.Series(column.symbols.codes, copy=False) if column in coded else column.values.copy()


def read_small_integers(columns: Iterable[Column], workers: Workers) -> Collection[Column]:
    """Find the symbols of such columns ahead of their use, on all threads. Those returned are their own codes.

    They are often views across the rows of one matrix. A band of rows at a time, that matrix is read only once.
    """
    unread = [column for column in columns if "symbols" not in vars(column) and column.is_plain_integer]
    views = {column: column.values.to_numpy() for column in unread}
    if not views:
        return ()
    n_rows = len(views[unread[0]])
    stride = max(abs(view.strides[0]) for view in views.values())
    band = max(BAND_BYTES // max(stride, 8), MIN_BAND_ROWS)
    block = np.empty((len(views), n_rows), np.int8)  # one large array gets huge pages, which spare most page faults

    def read_band(first: int) -> list[int]:
        highest = []
        for view, codes in zip(views.values(), block[:, first : first + band], strict=True):
            integers = view[first : first + band]
            if view.itemsize == 1:
                np.copyto(codes, integers.view(np.int8))
                integers = codes
            else:
                integers = np.ascontiguousarray(integers)
                np.copyto(codes, integers, casting="unsafe")
            highest.append(_highest_unsigned(integers))
        return highest

    highest = map(max, zip(*workers.threads(read_band, range(0, n_rows, band)), strict=True))
    small = []
    for column, codes, high in zip(views, block, highest, strict=True):
        if high < SMALL_INTEGER_LIMIT:
            column.symbols = Symbols(codes, list(range(high + 1)))
            small.append(column)
    list(workers.threads(attrgetter("symbols.counts"), small))
    return small


def _highest_unsigned(integers: np.ndarray) -> int:
    """A negative one reads as large."""
    return integers.view(f"u{integers.itemsize}").max().item()


def sampled_rows(first: int, count: int, total: int) -> np.ndarray | slice:
    """Those of `count` rows from `first` on that are in a sample of `total` rows. No period of the data can skew it."""
    if total <= SAMPLE_ROWS:
        return slice(None)
    scattered = np.arange(first, first + count, dtype=np.uint64) * np.uint64(_GOLDEN_RATIO)
    return np.flatnonzero(scattered < np.uint64(2**64 * SAMPLE_ROWS // total))


def symbolic_kind(labels: list[Any], counts: np.ndarray) -> Kind:
    if labels and (isinstance(labels[0], datetime.date | pd.Period) or are_dates(labels)):
        return "time"
    n_seen_once = np.count_nonzero(counts == 1)
    return "identifier" if n_seen_once > MAX_SINGLETONS and n_seen_once > counts.sum() / 2 else "symbol"


def sorted_positions(labels: list[Any]) -> list[int]:
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:  # labels of several types
        return sorted(range(len(labels)), key=lambda position: repr(labels[position]))
