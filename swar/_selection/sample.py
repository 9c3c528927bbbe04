"""The rows that a fit learns from, with their weights and groups."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length

from swar._selection.fast.folds import MAX_ROWS, MEMBERS
from swar._selection.tables import Table, take_rows

_DRAWS_PER_ROW = 2  # so that resampling by weight keeps every row that has half of the mean weight


@dataclass(frozen=True)
class Sample:
    table: Table
    y: np.ndarray  # (rows, outputs): one-hot classes, or standardised numbers
    classification: bool
    weights: np.ndarray | None = None  # positive, with mean 1
    groups: np.ndarray | None = None  # numbered from 0

    @classmethod
    def checked(
        cls, table: Table, y: np.ndarray, classification: bool, weights: ArrayLike | None, groups: ArrayLike | None
    ) -> "Sample":
        """From a user's arguments, less the rows that have no weight."""
        check_consistent_length(table, y)
        sample = cls(table, y, classification, _checked_weights(weights, len(y)), _checked_groups(groups, len(y)))
        if sample.weights is not None:
            sample = sample.on_rows(np.flatnonzero(sample.weights))
        sample.require_groups()
        return sample

    def require_groups(self, share: float = 1.0) -> None:
        """If there are groups, this share of them must fill the folds."""
        needed = math.ceil(MEMBERS / share)
        if self.groups is not None and (n_groups := len(np.unique(self.groups))) < needed:
            raise ValueError(
                f"There are too few groups: {n_groups}. A fit holds whole groups out of each of its {MEMBERS} folds, "
                f"{'and a resample has only some of them, ' if share < 1 else ''}"
                f"so this needs at least {needed}. Use finer groups, or none."
            )

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def on_rows(self, rows: np.ndarray) -> "Sample":
        """`rows` are distinct, and in rising order."""
        table = self.table if len(rows) == self.n_rows else take_rows(self.table, rows)
        weights = None if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        return replace(self, table=table, y=self.y[rows], weights=weights, groups=groups)

    def random_rows(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """So many, or all if there are no more, in rising order."""
        if self.n_rows <= n_rows:
            return np.arange(self.n_rows)
        return np.sort(rng.choice(self.n_rows, n_rows, replace=False))

    def at_most(self, n_rows: int, rng: np.random.Generator) -> "Sample":
        return self if self.n_rows <= n_rows else self.on_rows(self.random_rows(n_rows, rng))

    def unweighted_rows(self, rng: np.random.Generator) -> tuple[np.ndarray | slice, np.ndarray | None]:
        """Rows, each repeated in proportion to its weight, and their groups: a row's repeats are not independent."""
        if self.weights is None:
            return slice(None), self.groups
        n_draws = min(_DRAWS_PER_ROW * self.n_rows, MAX_ROWS)
        evenly_spaced = (np.arange(n_draws) + rng.random()) / n_draws
        cumulative = self.weights.cumsum()
        rows = np.searchsorted(cumulative / cumulative[-1], evenly_spaced)
        groups, distinct = pd.factorize(rows if self.groups is None else self.groups[rows])
        if len(distinct) < MEMBERS:
            unit = "row(s)" if self.groups is None else "group(s)"
            raise ValueError(f"Nearly all of sample_weight is on {len(distinct)} {unit}, but the fit needs {MEMBERS}.")
        return rows, groups


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but row {weights.argmin()} has {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is all zero. At least some weights must be positive.")
    _require_one_per_row(weights, n_rows, "sample_weight")
    return None if weights.min() == weights.max() else weights / weights.max()


def _checked_groups(groups: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    labels = groups if isinstance(groups, pd.Series) else np.asarray(groups)
    _require_one_per_row(labels, n_rows, "groups")
    codes, _ = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError(f"groups has no value for row {codes.argmin()}. Give that row a group of its own, or drop it.")
    return codes


def _require_one_per_row(values: np.ndarray | pd.Series, n_rows: int, name: str) -> None:
    if values.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one value for each of the {n_rows:,} rows, but its shape is {values.shape}."
        )
