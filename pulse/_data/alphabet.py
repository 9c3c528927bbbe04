"""The values of a channel that conditions can name. They are learned at fit and kept in the model."""

import bisect
import math
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.columns import FEW_FLOATS, Column, ColumnSummary, Symbols
from pulse._data.source import Source
from pulse._features import START
from pulse._limits import MAX_SYMBOLS
from swar._kernels.groups import look_up

MISSING = -1
UNSEEN = -2
FINER_BINS = 16


@dataclass(frozen=True)
class Alphabet:
    labels: tuple[Any, ...]
    numeric: bool = False  # if so, the labels are intervals that cover the line

    @classmethod
    def learn(cls, column: ColumnSummary, bins: int, tails: bool = False) -> Self:
        if column.kind == "numeric":
            ordered = _ordered(column)
            outer = _tail_edges(ordered, bins) if tails else []
            return cls.from_edges(sorted({*_quantile_edges(ordered, bins), *outer}))
        occurring = column.symbol_counts()
        if len(occurring) > MAX_SYMBOLS:
            raise ValueError(
                f"Column {column.name!r} has {len(occurring):,} symbols; the limit is {MAX_SYMBOLS:,}. "
                "Leave it out with --columns (columns=), or if it holds amounts, bin it with --numeric (kinds=)."
            )
        return cls(tuple(occurring))

    @classmethod
    def from_edges(cls, edges: list[float]) -> Self:
        bounds = pairwise([-math.inf, *edges, math.inf])
        return cls(tuple(pd.Interval(low, high, closed="left") for low, high in bounds), numeric=True)

    def refined(self, column: ColumnSummary, cuts: Iterable[float]) -> Self:
        """With the bins on both sides of each cut divided further."""
        ordered = _ordered(column)
        bounds = [-math.inf, *self.edges, math.inf]
        edges = set(self.edges)
        for position in map(bounds.index, cuts):
            first, past = np.searchsorted(ordered, [bounds[position - 1], bounds[position + 1]])
            edges.update(_quantile_edges(ordered[first:past], FINER_BINS))
        return self.from_edges(sorted(edges))

    def span(self, value: Any) -> range:
        """The positions of the bins that make up an interval, or of one label. Empty if there are none."""
        if not self.numeric:
            position = self.position(value)
            return range(position, position + (position >= 0))
        bounds = [-math.inf, *self.edges, math.inf]
        if not isinstance(value, pd.Interval) or value.closed != "left" or not {value.left, value.right} <= {*bounds}:
            return range(0)
        return range(bounds.index(value.left), bounds.index(value.right))

    def interval(self, start: int, stop: int) -> pd.Interval:
        """The numbers in the bins from `start` up to `stop`."""
        return pd.Interval(self.labels[start].left, self.labels[stop - 1].right, closed="left")

    @cached_property
    def edges(self) -> list[float]:
        return [interval.left for interval in self.labels[1:]]

    @property
    def has_text(self) -> bool:
        return any(isinstance(label, str) for label in self.labels)

    def read(self, column: Column) -> tuple[Symbols, np.ndarray]:
        """The column as symbols, and a table from code + 1 to a position in `labels`, MISSING or UNSEEN."""
        if self.numeric:
            numbers = column.numbers()
            codes = np.searchsorted(self.edges, numbers, side="right")
            symbols = Symbols.counted(np.where(np.isnan(numbers), MISSING, codes).astype(np.int16), list(self.labels))
        else:
            symbols = column.symbols
            self.require_same_type(column.name, symbols.labels)
        return symbols, np.array([MISSING, *(self._lookup.get(label, UNSEEN) for label in symbols.labels)], np.int32)

    def require_same_type(self, name: Hashable, labels: list[Any]) -> None:
        """The text "7" is not the number 7: unchecked, every value would pass for unseen."""
        retyped = self.has_text != Alphabet(tuple(labels)).has_text
        if retyped and self.labels and labels and set(self.labels).isdisjoint(labels):
            raise ValueError(
                f"Column {name!r} held values like {self.labels[0]!r} at the fit, but now like {labels[0]!r}. "
                "Convert it, or read it as text with text=."
            )

    def positions(self, column: Column) -> np.ndarray:
        """Each row's position in `labels`, MISSING or UNSEEN."""
        symbols, table = self.read(column)
        return look_up(table, symbols.codes)

    def position(self, value: Any) -> int:
        """Likewise for one value, or for a label."""
        if isinstance(value, np.ndarray):
            value = value.item()
        if value is None or value != value:
            return MISSING
        if self.numeric and not isinstance(value, pd.Interval):
            return bisect.bisect_right(self.edges, value)
        return self._lookup.get(value, UNSEEN)

    @cached_property
    def _lookup(self) -> dict[Any, int]:
        positions = {label: position for position, label in enumerate(self.labels)}
        for position, label in enumerate(self.labels):
            if isinstance(label, float) and abs(label) < 1e38:  # a float32 that was widened on the way still matches
                positions.setdefault(float(np.float32(label)), position)
        return positions


STARTS = Alphabet((START,))


def learn_alphabets(
    source: Source, bins: int, tails: bool = False, names: Iterable[Hashable] | None = None
) -> dict[Hashable, Alphabet]:
    alphabets = {}
    for name in source.columns if names is None else names:
        column = source.columns[name]
        if column.kind in ("symbol", "numeric"):
            alphabets[name] = Alphabet.learn(column, bins, tails)
            if tails and len(labels := alphabets[name].labels) > FEW_FLOATS and isinstance(labels[0], int):
                advice = "If they are amounts, say so with --numeric (kinds=)."
                warnings.warn(f"Column {name!r} gets no thresholds: its integers are symbols. {advice}", stacklevel=2)
        else:
            warnings.warn(f"Column {name!r} is left out: {_why_left_out(column)}", stacklevel=2)
    return alphabets


def require_usable(column: ColumnSummary, role: str) -> None:
    if column.kind not in ("symbol", "numeric"):
        raise ValueError(f"Column {column.name!r} cannot be {role}: {_why_left_out(column)}")


def _why_left_out(column: ColumnSummary) -> str:
    if column.kind == "time":
        return "it holds times. To order the rows by it, use --time (time=)."
    return "most of its values occur once, as ids do. To use it, give its kind with --numeric or --symbol (kinds=)."


def _ordered(column: ColumnSummary) -> np.ndarray:
    numbers = column.sample()
    return np.sort(numbers[np.isfinite(numbers)])


def _tail_edges(ordered: np.ndarray, bins: int) -> list[float]:
    """Halves the outer bins again and again, since thresholds often lie far out."""
    sizes = [size for halvings in range(8) if (size := len(ordered) // bins >> halvings) >= 20]
    return [edge for size in sizes for tail in (ordered[:size], ordered[-size:]) for edge in _quantile_edges(tail, 2)]


def _quantile_edges(ordered: np.ndarray, bins: int) -> list[float]:
    if len(ordered) == 0:
        return []
    cuts = ordered[len(ordered) * np.arange(1, bins) // bins]
    # A value that fills a bin alone, as zero often does, is also cut off from the values above it.
    first = np.searchsorted(ordered, cuts, side="left")
    past = np.searchsorted(ordered, cuts, side="right")
    positions = np.union1d(first, past[(past - first) * bins >= len(ordered)])
    slack = len(ordered) // (50 * bins)
    edges = set()
    for position in positions[(positions > 0) & (positions < len(ordered))]:
        below = ordered[max(position - 1 - slack, 0)]
        above = ordered[min(position + slack, len(ordered) - 1)]
        edges.add(_roundest(float(ordered[position]), below, above))
    return sorted(edges)


def _roundest(edge: float, below: float, above: float) -> float:
    """The fewest digits of `edge` that lie in (below, above], so that rules show the very edge that they use."""
    return next(short for digits in range(17) if below < (short := float(f"{edge:.{digits}e}")) <= above)
