"""One channel's values, as symbols or as numbers."""

import datetime
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from swar._kernels.groups import count_codes

Kind = Literal["symbol", "numeric", "identifier", "time"]

FEW_FLOATS = 32  # up to this many distinct floats are symbols
SAMPLE_ROWS = 2**19


@dataclass(frozen=True)
class Symbols:
    codes: np.ndarray  # positions in `labels`, or -1 for no value
    labels: list[Any]  # sorted; some may not occur

    @cached_property
    def counts(self) -> np.ndarray:
        return count_codes(self.codes, len(self.labels))


class Column:
    """Its kind is what a fit would take it for. A fitted model reads it as the kind that the model learned."""

    def __init__(self, name: Hashable, values: pd.Series, kind: str | None = None) -> None:
        if kind not in (None, "symbol", "numeric"):
            raise ValueError(f"The kind of {name!r} must be 'symbol' or 'numeric', not {kind!r}.")
        if values.dtype.kind == "c":
            raise ValueError(f"Column {name!r} holds complex numbers. Give their parts as columns.")
        self.name = name
        if values.dtype == object and pd.api.types.infer_dtype(values) in (
            "floating",
            "mixed-integer-float",
            "decimal",
        ):
            values = pd.Series(values.to_numpy(float, na_value=np.nan))
        self._values = values.dt.total_seconds() if values.dtype.kind == "m" else values.infer_objects()
        self.kind: Kind = "symbol" if kind == "symbol" else "numeric" if kind else self._inferred_kind()
        if kind == "numeric":
            self.numbers()

    def take(self, rows: np.ndarray) -> "Column":
        """Some rows, of the same kind."""
        return Column(self.name, self._values.take(rows), "numeric" if self.kind == "numeric" else "symbol")

    def _inferred_kind(self) -> Kind:
        values = self._values
        if values.dtype.kind == "M":
            return "time"
        if values.dtype.kind == "f":
            few = values.iloc[:1000].nunique() <= FEW_FLOATS and values.nunique() <= FEW_FLOATS
            return "symbol" if few else "numeric"
        return symbolic_kind(self.symbols)

    @property
    def is_float(self) -> bool:
        return self._values.dtype.kind == "f"

    def compact(self) -> "Column":
        """With its values in their least room."""
        if self.kind in ("symbol", "identifier") and self._values.dtype.kind in "Oiu":
            labels = pd.Index(self.symbols.labels, dtype=object)
            self._values = pd.Series(pd.Categorical.from_codes(self.symbols.codes, labels, validate=False))
        return self

    @cached_property
    def symbols(self) -> Symbols:
        values = self._values
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu":
            integers = np.ascontiguousarray(values.to_numpy())
            low, high = int(integers.min()), int(integers.max())
            if high - low < 127:  # small integers are their own codes, which spares hashing them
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

    def sample(self) -> np.ndarray:
        """The numbers that bins are learned from."""
        return self.numbers()[sampled_rows(0, len(self._values), len(self._values))]

    def numbers(self) -> np.ndarray:
        """As floats, with NaN for no value."""
        if self._values.dtype.kind in "fiub":
            return np.asarray(self._values.to_numpy(float, na_value=np.nan))
        labels = pd.Series(self.symbols.labels, dtype=object)
        numbers = pd.to_numeric(labels, errors="coerce")
        if numbers.isna().any():
            raise ValueError(f"Column {self.name!r} should be numeric, but holds {labels[numbers.isna()].iloc[0]!r}.")
        return np.append(numbers.to_numpy(float), np.nan)[self.symbols.codes]


def sampled_rows(first: int, count: int, total: int) -> np.ndarray | slice:
    """Those of `count` rows from `first` on that are in a sample of `total` rows. No period of the data can skew it."""
    if total <= SAMPLE_ROWS:
        return slice(None)
    scattered = np.arange(first, first + count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.flatnonzero(scattered < np.uint64(2**64 * SAMPLE_ROWS // total))


def symbolic_kind(symbols: Symbols) -> Kind:
    if symbols.labels and isinstance(symbols.labels[0], datetime.date):
        return "time"
    lone = np.count_nonzero(symbols.counts == 1)
    return "identifier" if lone > 20 and lone > symbols.counts.sum() / 2 else "symbol"


def sorted_positions(labels: list[Any]) -> list[int]:
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:  # labels of several types
        return sorted(range(len(labels)), key=lambda position: repr(labels[position]))
