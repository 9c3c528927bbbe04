"""A user's table, checked and cut into folds."""

import warnings
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from swar._comparison.task import AUTO, CLASSIFICATION, MAX_CLASSES, REGRESSION, task_of
from swar._io.frames import as_pandas, plain_values
from swar._selection.tables import as_numbers, holds_numbers, refuse_infinity

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame | Matrix  # as the user gave it
    values: Matrix  # floats, with NaN for a gap and a code for a category
    is_category: np.ndarray  # by column
    y: np.ndarray  # classes are numbered from 0, in their sorted order
    groups: np.ndarray | None
    task: str
    fold_of_row: np.ndarray

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the held-out rows."""
        return np.flatnonzero(self.fold_of_row != fold), np.flatnonzero(self.fold_of_row == fold)


def checked_table(name: str, given: Any, stated_task: str, n_folds: int, seed: int) -> Table:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise ValueError("Give a table as (X, y) or (X, y, groups).")
    X = _checked_columns(given[0])
    target = _one_per_row(given[1], "y", X.shape[0])
    groups = None
    if len(given) == 3 and given[2] is not None:
        groups = pd.factorize(_one_per_row(given[2], "groups", X.shape[0]))[0]

    task = task_of(target.to_frame(target.name or "y"), stated_task)
    y = pd.factorize(target, sort=True)[0] if task == CLASSIFICATION else target.to_numpy(np.float64)
    if stated_task == AUTO and task == REGRESSION and _could_be_class_numbers(y):
        warnings.warn(
            f"The target of {name!r} is taken for a quantity, but its values {y.min():.0f} to {y.max():.0f} "
            "could be classes. Say which with --task (task=).",
            stacklevel=2,
        )
    values, is_category = _as_floats(X)
    return Table(X, values, is_category, y, groups, task, _folds(y, groups, task, n_folds, seed))


def _checked_columns(X: Any) -> pd.DataFrame | Matrix:
    X = as_pandas(X)
    if sparse.issparse(X):
        X = sparse.csr_matrix(X)
    elif not isinstance(X, pd.DataFrame):
        X = np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be (rows, columns) and not empty, but its shape is {X.shape}.")
    if isinstance(X, np.ndarray) and X.dtype.kind not in "biuf":
        return pd.DataFrame(X).infer_objects()
    return X


def _one_per_row(given: Any, name: str, n_rows: int) -> pd.Series:
    given = as_pandas(given)
    if np.shape(given) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"{name} must hold one value for each of X's {n_rows:,} rows, not shape {np.shape(given)}.")
    frame = pd.DataFrame(given if isinstance(given, pd.Series | pd.DataFrame) else np.asarray(given))
    values = plain_values(frame.iloc[:, 0]).infer_objects()
    if values.hasnans:
        raise ValueError(f"{name} has no value on {values.isna().sum():,} of the rows. Drop them.")
    return values


def _could_be_class_numbers(y: np.ndarray) -> bool:
    distinct = np.unique(y)
    return len(distinct) <= MAX_CLASSES and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())


def _as_floats(X: pd.DataFrame | Matrix) -> tuple[Matrix, np.ndarray]:
    if isinstance(X, pd.DataFrame):
        columns, flags = zip(*(_column_as_floats(plain_values(column)) for _, column in X.items()), strict=True)
        return np.column_stack(columns), np.array(flags)
    values = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
    if np.isinf(stored_values(values)).any():
        _, positions = (abs(values) == np.inf).nonzero()
        refuse_infinity(str(positions[0]))
    return values, np.zeros(X.shape[1], bool)


def _column_as_floats(column: pd.Series) -> tuple[np.ndarray, bool]:
    """Its numbers, and whether they are the codes of categories. Among categories, a gap is one more."""
    if holds_numbers(column):
        return as_numbers(column, repr(column.name)), False
    return pd.factorize(column, use_na_sentinel=False)[0].astype(np.float64), True


def stored_values(values: Matrix) -> np.ndarray:
    """All but the zeros that a sparse matrix leaves out."""
    return values if isinstance(values, np.ndarray) else values.data


def _folds(y: np.ndarray, groups: np.ndarray | None, task: str, n_folds: int, seed: int) -> np.ndarray:
    n_units, units = (len(y), "rows") if groups is None else (groups.max() + 1, "groups")
    if n_units < n_folds:
        raise ValueError(f"There are fewer {units} ({n_units}) than folds ({n_folds}). Lower --folds (n_folds=).")
    if task == CLASSIFICATION:
        second_largest = np.sort(np.bincount(y))[-2]
        if second_largest < n_folds:
            raise ValueError(
                f"The second largest class has fewer rows ({second_largest}) than there are folds ({n_folds}). "
                "Lower --folds (n_folds=)."
            )
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    else:
        splitter = KFold if groups is None else GroupKFold
    fold_of_row = np.empty(len(y), np.int64)
    for fold, (_, held_out) in enumerate(splitter(n_folds, shuffle=True, random_state=seed).split(y, y, groups)):
        fold_of_row[held_out] = fold
    return fold_of_row
