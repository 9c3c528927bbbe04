"""The values of a channel that conditions can name. They are learned at fit and kept in the model."""

import bisect
import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.columns import Column, Symbols
from pulse._data.history import History
from pulse._limits import MAX_SYMBOLS

MISSING, UNSEEN = -1, -2


@dataclass(frozen=True)
class Alphabet:
    labels: tuple[Any, ...]
    numeric: bool = False  # if so, the labels are intervals that cover the line

    @classmethod
    def learn(cls, column: Column, bins: int) -> Self:
        if column.kind == "numeric":
            return cls.from_edges(_quantile_edges(column.numbers(), bins))
        occurring = np.flatnonzero(column.symbols.counts)
        if len(occurring) > MAX_SYMBOLS:
            raise ValueError(
                f"Column {column.name!r} has {len(occurring):,} symbols; the limit is {MAX_SYMBOLS:,}. "
                "Leave it out with --columns (columns=), or if it holds amounts, bin it with --numeric (kinds=)."
            )
        return cls(tuple(column.symbols.labels[code] for code in occurring))

    @classmethod
    def from_edges(cls, edges: list[float]) -> Self:
        bounds = pairwise([-math.inf, *edges, math.inf])
        return cls(tuple(pd.Interval(low, high, closed="left") for low, high in bounds), numeric=True)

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
            symbols = Symbols(np.where(np.isnan(numbers), MISSING, codes).astype(np.int16), list(self.labels))
        else:
            symbols = column.symbols
            # "7" is not 7: unchecked, every value would pass for unseen.
            retyped = self.has_text != Alphabet(tuple(symbols.labels)).has_text
            if retyped and self.labels and symbols.labels and set(self.labels).isdisjoint(symbols.labels):
                raise ValueError(
                    f"Column {column.name!r} held values like {self.labels[0]!r} at the fit, but now like "
                    f"{symbols.labels[0]!r}. Convert it, or read it as text with text=."
                )
        return symbols, np.array([MISSING, *(self._lookup.get(label, UNSEEN) for label in symbols.labels)], np.int32)

    def positions(self, column: Column) -> np.ndarray:
        """Each row's position in `labels`, MISSING or UNSEEN."""
        symbols, table = self.read(column)
        return table[symbols.codes.astype(np.intp) + 1]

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


def learn_alphabets(history: History, bins: int) -> dict[Hashable, Alphabet]:
    alphabets = {}
    for name, column in history._columns.items():
        if column.kind in ("symbol", "numeric"):
            alphabets[name] = Alphabet.learn(column, bins)
        else:
            warnings.warn(f"Column {name!r} is left out: {_why_left_out(column)}", stacklevel=2)
    return alphabets


def require_usable(column: Column, role: str) -> None:
    if column.kind not in ("symbol", "numeric"):
        raise ValueError(f"Column {column.name!r} cannot be {role}: {_why_left_out(column)}")


def _why_left_out(column: Column) -> str:
    if column.kind == "time":
        return "it holds times. To order the rows by it, use --time (time=)."
    return "most of its values occur once, as ids do. To use it, give its kind with --numeric or --symbol (kinds=)."


def _quantile_edges(numbers: np.ndarray, bins: int) -> list[float]:
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if len(ordered) == 0:
        return []
    cuts = ordered[len(ordered) * np.arange(1, bins) // bins]
    # A value that fills a bin alone, as zero often does, is also cut off from the values above it.
    first, past = np.searchsorted(ordered, cuts, side="left"), np.searchsorted(ordered, cuts, side="right")
    positions = np.union1d(first, past[(past - first) * bins >= len(ordered)])
    slack = len(ordered) // (50 * bins)
    edges = set()
    for position in positions[(positions > 0) & (positions < len(ordered))]:
        below, above = ordered[max(position - 1 - slack, 0)], ordered[min(position + slack, len(ordered) - 1)]
        edges.add(_roundest(float(ordered[position]), below, above))
    return sorted(edges)


def _roundest(edge: float, below: float, above: float) -> float:
    """The fewest digits of `edge` that lie in (below, above], so that rules show the very edge that they use."""
    return next(short for digits in range(17) if below < (short := float(f"{edge:.{digits}e}")) <= above)
