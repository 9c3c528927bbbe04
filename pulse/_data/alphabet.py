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

from pulse._data.columns import MAX_FLOAT_SYMBOLS, Column, ColumnSummary, Symbols
from pulse._data.round_numbers import roundest, unit_of
from pulse._data.source import Source
from pulse._features import START
from pulse._limits import MAX_SYMBOLS
from swar._io.names import tidy
from swar._kernels.groups import look_up

# In place of a position in an alphabet.
MISSING = -1  # no value
UNSEEN = -2  # a value that the fit never saw

MAX_TAIL_HALVINGS = 8
MIN_TAIL_ROWS = 20  # in a bin that is halved
FINER_BINS = 32  # two refinements then reach about a thousandth of the numbers' spread
# How far an edge may move to a round number, as a share of a bin's rows.
BIN_SLACK = 0.1  # plain bins stay about equally full
CUT_SLACK = 0.5  # thresholds are offered the roundest number of every stretch
FULL_BIN_SLACK = 0.02  # beside a value that fills a bin alone


@dataclass(frozen=True)
class Alphabet:
    labels: tuple[Any, ...]
    numeric: bool = False  # if so, the labels are intervals that cover the line

    @classmethod
    def learn(cls, column: ColumnSummary, bins: int, tails: bool = False) -> Self:
        """With `tails`, the bins are for thresholds: the outer ones are finer, and all edges are rounder."""
        if column.kind == "numeric":
            ordered = _ordered(column)
            outer = _tail_edges(ordered, bins) if tails else []
            inner = _quantile_edges(ordered, bins, CUT_SLACK if tails else BIN_SLACK)
            return cls.from_edges(_distinct([*inner, *outer], ordered))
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
        edges = list(self.edges)
        for position in map(bounds.index, cuts):
            first, past = np.searchsorted(ordered, [bounds[position - 1], bounds[position + 1]])
            edges += _quantile_edges(ordered[first:past], FINER_BINS, CUT_SLACK)
        return self.from_edges(sorted({*self.edges, *_distinct(edges, ordered)}))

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

    @cached_property
    def precisions(self) -> list[float]:
        """In nats, what it takes to name each edge, beyond what it would if all were equally round.

        The round ones take less, so that all together give chance no more room than before.
        """
        if not self.edges:
            return []
        edges = np.array(self.edges)
        sizes = np.abs(edges)
        if edges[0] < 0 < edges[-1]:  # among numbers of both signs, 0.003 is a precise way to say 0
            sizes = np.maximum(sizes, np.median(sizes))
        # The digits that all edges share, as around 1,000,003, tell nothing.
        sizes = np.minimum(sizes, self.edges[-1] - self.edges[0])
        multiples = np.maximum(sizes / [unit_of(edge) for edge in self.edges], 1)
        return np.log(multiples * np.mean(1 / multiples)).tolist()

    @property
    def has_text(self) -> bool:
        return any(isinstance(label, str) for label in self.labels)

    def read(self, column: Column) -> tuple[Symbols, np.ndarray]:
        """The column as symbols, and a table from code + 1 to a position in `labels`, MISSING or UNSEEN."""
        if self.numeric:
            numbers = column.numbers()
            codes = np.searchsorted(self.edges, numbers, side="right")
            symbols = Symbols(np.where(np.isnan(numbers), MISSING, codes).astype(np.int16), list(self.labels))
        else:
            symbols = column.symbols
            self.require_same_type(column.name, symbols.labels)
        return symbols, np.array([MISSING, *(self._lookup.get(label, UNSEEN) for label in symbols.labels)], np.int32)

    def spells_otherwise(self, column: ColumnSummary) -> bool:
        """Whether a file's column may hold these labels as another type, or with spaces around them."""
        found = () if column.kind == "numeric" and not self.has_text else tuple(column.symbol_counts())
        if self.has_text != Alphabet(found).has_text:
            return bool(self.labels)
        return any(isinstance(label, str) and label != tidy(label) and label not in self._lookup for label in found)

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


STARTS = Alphabet((START,))  # of the episode column, as a channel


def learn_alphabets(
    source: Source, bins: int, tails: bool = False, names: Iterable[Hashable] | None = None
) -> dict[Hashable, Alphabet]:
    """A fit does this once, so here it warns of what it leaves out."""
    source.strays.warn()
    alphabets = {}
    for name in source.columns if names is None else names:
        column = source.columns[name]
        if column.kind in ("symbol", "numeric"):
            alphabets[name] = Alphabet.learn(column, bins, tails)
            if tails and len(labels := alphabets[name].labels) > MAX_FLOAT_SYMBOLS and isinstance(labels[0], int):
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
        return "it holds times. To order the rows by it, use --time (time=); to name its values, --symbol (kinds=)."
    return "most of its values occur once, as ids do. To use it, give its kind with --numeric or --symbol (kinds=)."


def _ordered(column: ColumnSummary) -> np.ndarray:
    numbers = column.sample()
    return np.sort(numbers[np.isfinite(numbers)])


def _tail_edges(ordered: np.ndarray, bins: int) -> list[float]:
    """Halves the outer bins again and again, since thresholds often lie far out."""
    sizes = [len(ordered) // bins // 2**halvings for halvings in range(MAX_TAIL_HALVINGS)]
    tails = [tail for size in sizes if size >= MIN_TAIL_ROWS for tail in (ordered[:size], ordered[-size:])]
    return [edge for tail in tails for edge in _quantile_edges(tail, 2, CUT_SLACK)]


def _quantile_edges(ordered: np.ndarray, bins: int, slack: float) -> list[float]:
    """Each is the roundest number within `slack` bins of its quantile. Rules so show the very edge that they use."""
    if len(ordered) == 0:
        return []
    cuts = ordered[len(ordered) * np.arange(1, bins) // bins]
    first = np.searchsorted(ordered, cuts, side="left")
    past = np.searchsorted(ordered, cuts, side="right")
    slacks = dict.fromkeys(first.tolist(), slack)
    # A value that fills a bin alone, as zero often does, is cut off from the values on both sides.
    fills_a_bin = (past - first) * bins >= len(ordered)
    slacks |= dict.fromkeys([*first[fills_a_bin].tolist(), *past[fills_a_bin].tolist()], FULL_BIN_SLACK)
    edges = []
    for position, share in slacks.items():
        if 0 < position < len(ordered):
            n_rows = int(share * len(ordered) / bins)
            below = ordered.item(max(position - 1 - n_rows, 0))
            above = ordered.item(min(position + n_rows, len(ordered) - 1))
            edges.append(roundest(ordered.item(position), below, above))
    return edges


def _distinct(edges: Iterable[float], ordered: np.ndarray) -> list[float]:
    """Sorted. Of edges that have no number between them, the roundest stays."""
    by_position = {int(np.searchsorted(ordered, edge)): edge for edge in sorted(edges, key=unit_of)}
    return sorted(by_position.values())
