"""Turns a table's columns into network inputs. A column may become several inputs, which are masked together."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from swar._selection.scaling import standardising_map
from swar._selection.tables import Table, Values, as_numbers, by_column, column_of, holds_numbers, holds_times

MAX_CATEGORIES = 100
INDICATOR_VALUE = 2.0  # an indicator that is set on half of the rows then has variance 1
_MIN_NUMBERS_PER_STRAY_WORD = 5  # with this many numbers to a word, the words are taken for mistakes
# A warning names a column whose categories cover a smaller share of the rows than this.
_MIN_COVERED_SHARE = 0.5
_MIN_COVERED_SHARE_AT_LIMIT = 0.95  # where MAX_CATEGORIES is what leaves values out


@dataclass(frozen=True)
class NumericCoding:
    """A rising, piecewise linear map to mean 0 and variance 1. A missing value becomes 0."""

    knots: np.ndarray
    levels: np.ndarray
    flags_missing: bool
    of_times: bool = False

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def encode(self, values: Values, name: str) -> np.ndarray:
        numbers = as_numbers(values, name)
        missing = np.isnan(numbers)
        if self.of_times != holds_times(values) and not missing.all():
            was, now = ("times", "numbers") if self.of_times else ("numbers", "times")
            raise ValueError(f"Column {name} held {was} when the model was fitted, but now holds {now}.")
        scaled = np.where(missing, 0.0, np.interp(numbers, self.knots, self.levels))
        return np.stack([scaled, INDICATOR_VALUE * missing]) if self.flags_missing else scaled[None]


@dataclass(frozen=True)
class CategoricalCoding:
    """One indicator for each common category. None stands for a missing value; any other value sets no indicator."""

    categories: tuple[Hashable, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, values: Values, name: str) -> np.ndarray:
        return np.float32(INDICATOR_VALUE) * (self.positions(values, name) == np.arange(self.width)[:, None])

    def positions(self, values: Values, name: str) -> np.ndarray:
        """Each row's place among the categories, or -1."""
        codes, labels = _factorize(values, name)
        position = {category: i for i, category in enumerate(self.categories)}
        present = labels[:-1]
        all_unknown = bool(present) and position.keys().isdisjoint(present)
        if all_unknown and _has_text(present) != _has_text(self.categories):
            raise ValueError(
                f"Column {name} held values like {self.categories[0]!r} when the model was fitted, "
                f"but now like {labels[0]!r}. Convert it to the same type."
            )
        return np.array([position.get(label, -1) for label in labels])[codes]


Coding = NumericCoding | CategoricalCoding


@dataclass(frozen=True)
class Encoder:
    """The coding of each column that is in use, by its position in the table."""

    codings: dict[int, Coding]

    @classmethod
    def fit(cls, table: Table, columns: Iterable[int] | None = None) -> "Encoder":
        """Learn a coding for each of these columns, or of all, that varies."""
        table = by_column(table)
        columns = range(table.shape[1]) if columns is None else columns
        codings = {j: _fit_coding(*column_of(table, j)) for j in columns}
        return cls({j: coding for j, coding in codings.items() if coding is not None})

    @property
    def columns(self) -> list[int]:
        return list(self.codings)

    @property
    def widths(self) -> list[int]:
        return [coding.width for coding in self.codings.values()]

    def keeping(self, indices: Iterable[int]) -> "Encoder":
        """The encoder of some of this one's columns, counted among those in use."""
        columns = self.columns
        return Encoder({columns[i]: self.codings[columns[i]] for i in indices})

    def encode(self, table: Table) -> np.ndarray:
        table = by_column(table)
        inputs = np.empty((table.shape[0], sum(self.widths)), np.float32)
        start = 0
        for j, coding in self.codings.items():
            inputs[:, start : start + coding.width] = coding.encode(*column_of(table, j)).T
            start += coding.width
        return inputs


def numbers_or_codes(table: Table, j: int) -> tuple[np.ndarray, bool]:
    """A column as numbers, and whether those are codes of its categories. It warns if many values get no code."""
    values, name = column_of(table, j)
    if holds_numbers(values):
        return as_numbers(values, name), False
    coding = _fit_categorical(values, name) or CategoricalCoding(())
    positions = coding.positions(values, name) if coding.categories else np.full(len(values), -1)
    _warn_of_lost_values(values, name, coding.width, covered_share=float(np.mean(positions >= 0)))
    return positions.astype(np.float64), True


def _fit_coding(values: Values, name: str) -> Coding | None:
    if holds_numbers(values):
        coding = _fit_numeric(as_numbers(values, name))
        return None if coding is None else replace(coding, of_times=holds_times(values))
    return _fit_categorical(values, name)


def _fit_numeric(numbers: np.ndarray) -> NumericCoding | None:
    present = numbers[~np.isnan(numbers)]
    flags_missing = len(present) < len(numbers)
    if len(present) == 0:
        return None
    if present.min() == present.max():
        return NumericCoding(present[:1], np.zeros(1), flags_missing) if flags_missing else None
    return NumericCoding(*standardising_map(present), flags_missing)


def _fit_categorical(values: Values, name: str) -> CategoricalCoding | None:
    codes, labels = _factorize(values, name)
    counts = np.bincount(codes)
    if len(counts) == 1:
        return None
    _refuse_stray_words(values, labels, name)
    commonest_first = np.argsort(-counts, kind="stable")
    common = [code for code in commonest_first[:MAX_CATEGORIES] if counts[code] > 1]
    return CategoricalCoding(tuple(labels[code] for code in common)) if common else None


def _warn_of_lost_values(values: Values, name: str, n_categories: int, covered_share: float) -> None:
    min_covered_share = _MIN_COVERED_SHARE_AT_LIMIT if n_categories == MAX_CATEGORIES else _MIN_COVERED_SHARE
    if covered_share >= min_covered_share:
        return
    codes, labels = _factorize(values, name)
    if codes.any():
        outcome = f"Only its {n_categories} commonest are told apart." if n_categories else "It is left out."
        found = f"{codes.max() + 1:,} different values in {len(codes):,} rows, such as {str(labels[0])[:40]!r}"
        warnings.warn(f"Column {name} is not numeric and has {found}. {outcome}", stacklevel=2)


def _refuse_stray_words(values: Values, labels: list[Hashable], name: str) -> None:
    words = [label for label in labels if isinstance(label, str)]
    n_numbers = sum(isinstance(label, Real) for label in labels)
    if words and n_numbers >= _MIN_NUMBERS_PER_STRAY_WORD * len(words) and values.dtype == object:
        raise ValueError(f"Column {name} holds numbers, but also {words[0]!r}. Correct it, or make it a category.")


def _has_text(labels: Iterable[Hashable]) -> bool:
    return any(isinstance(label, str) for label in labels)


def _factorize(values: Values, name: str) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's index into the labels, and the labels. The last is None, for missing values."""
    try:
        codes, uniques = pd.factorize(values)
    except TypeError as error:
        raise TypeError(f"Column {name} must hold one value in each cell ({error}).") from error
    return np.where(codes < 0, len(uniques), codes), [*uniques, None]
