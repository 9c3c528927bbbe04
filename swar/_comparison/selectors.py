"""Asks any scikit-learn selector, or a pipeline that ends in one, for a number of columns."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from swar._comparison.numbers import numeric_inputs
from swar._comparison.table import Table
from swar._comparison.task import REGRESSION
from swar._selection.estimators import InvaseClassifier, InvaseRegressor

_SIZE_PARAMETERS = ("n_features_to_select", "k", "max_features")


def seeded(selector: Any, seed: int) -> Any:
    """A copy in which every `random_state` that was left open is the seed."""
    parameters = selector.get_params()
    left_open = [name for name in parameters if name.split("__")[-1] == "random_state" and parameters[name] is None]
    return clone(selector).set_params(**dict.fromkeys(left_open, seed))


def size_parameter(selector: Any) -> str | None:
    parameters = _steps(selector)[-1].get_params(deep=False)
    return next((name for name in _SIZE_PARAMETERS if name in parameters), None)


def one_fit_serves_all_sizes(selector: Any) -> bool:
    return type(_steps(selector)[-1]) is SelectKBest


def selections(
    selector: Any, sizes: Sequence[int | None], table: Table, rows: np.ndarray, seed: int
) -> Iterator[tuple[np.ndarray, float]]:
    """From one fit on `rows`: for each size, the positions of the chosen columns, and the fit's seconds.

    None leaves the selector as it is configured, so it must be the only size.
    """
    steps = _steps(clone(selector))
    *earlier, last = steps
    if table.task == REGRESSION and is_classifier(last):
        raise ValueError(
            "It is a classifier, but the target is taken for a quantity. State the task, "
            "or give the selector as {'classification': ..., 'regression': ...}."
        )
    X = _input_for(steps[0], table, rows, seed)
    y = table.y[rows]
    extras = {"groups": table.groups[rows]} if table.groups is not None and _takes_groups(last) else {}
    names = _names(X)

    _set_size(last, sizes[0])
    start = time.perf_counter()
    for step in earlier:
        X = step.fit_transform(X, y)
    last.fit(X, y, **extras)
    seconds = time.perf_counter() - start

    positions = _positions_after(earlier, names)
    for size in sizes:
        _set_size(last, size)
        yield positions[_support(last)], seconds


def _steps(selector: Any) -> list[Any]:
    if not isinstance(selector, Pipeline):
        return [selector]
    return [step for _, part in selector.steps if part not in (None, "passthrough") for step in _steps(part)]


def _input_for(step: Any, table: Table, rows: np.ndarray, seed: int) -> Any:
    if not isinstance(step, InvaseClassifier | InvaseRegressor):
        return numeric_inputs(table, rows, seed)
    return table.X.iloc[rows] if isinstance(table.X, pd.DataFrame) else table.X[rows]


def _takes_groups(selector: Any) -> bool:
    return has_fit_parameter(selector, "groups") or isinstance(selector, RFECV)  # which has them among its **params


def _set_size(selector: Any, size: int | None) -> None:
    if size is None:
        return
    selector.set_params(**{str(size_parameter(selector)): size})
    if isinstance(selector, SelectFromModel):
        selector.set_params(threshold=-np.inf)  # or the size would only be a ceiling


def _support(selector: Any) -> np.ndarray:
    if hasattr(selector, "get_support"):
        return np.asarray(selector.get_support())
    if hasattr(selector, "support_"):
        return np.asarray(selector.support_)
    raise TypeError(f"{type(selector).__name__} has no get_support. If it is a model, wrap it in SelectFromModel.")


def _names(X: Any) -> list[str]:
    """As scikit-learn names the columns."""
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
        return list(X.columns)
    return [f"x{j}" for j in range(X.shape[1])]


def _positions_after(steps: Sequence[Any], names: list[str]) -> np.ndarray:
    """Where in the table each column that leaves these steps comes from."""
    position = {name: j for j, name in enumerate(names)}
    for step in steps:
        if hasattr(step, "get_feature_names_out"):
            names = list(step.get_feature_names_out(names))
        if not position.keys() >= set(names):
            raise ValueError(
                f"{type(step).__name__} makes new columns, so the choice is not among the table's own. "
                "Steps before the selector may only change or drop columns."
            )
    return np.array([position[name] for name in names], np.intp)
