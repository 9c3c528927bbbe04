"""How often each column is selected when the rows are drawn anew."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

# As in stability selection. Larger draws overlap so much that a column which fits by chance looks stable.
RESAMPLED_SHARE = 0.5


def selection_shares(
    estimator: BaseEstimator,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    n_resamples: int,
    n_jobs: int | None,
    seed: int,
) -> np.ndarray:
    """For each column, the share of resamples on which a clone, with a seed of its own, keeps it.

    A resample is half of the rows, or of the groups, and of each class for a classifier. It is drawn without
    replacement, since a repeated row would look like signal. The result does not depend on `n_jobs`.
    """
    n_rows = np.shape(y)[0]
    rows = np.arange(n_rows) if sample_weight is None else np.flatnonzero(sample_weight)
    units = np.arange(len(rows)) if groups is None else _codes(groups, rows)
    classes = _codes(y, rows) if is_classifier(estimator) else np.zeros(len(rows), int)
    strata = _strata(units, classes)

    given = {"sample_weight": sample_weight, "groups": groups}
    row_parameters = {name: values for name, values in given.items() if values is not None}
    rng = np.random.default_rng(seed)
    draws = ((rows[_draw(units, strata, rng)], int(rng.integers(2**32))) for _ in range(n_resamples))
    supports = Parallel(n_jobs)(delayed(_support)(estimator, X, y, row_parameters, *draw) for draw in draws)
    return np.mean(supports, axis=0)


def _codes(labels: ArrayLike, rows: np.ndarray) -> np.ndarray:
    return pd.factorize(np.ravel(labels)[rows], use_na_sentinel=False)[0]


def _strata(units: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """The units of each class. A group counts under its rarest class, which is the one that a draw could miss."""
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = pd.Series(rarity[classes]).groupby(units).min().to_numpy()
    return [np.flatnonzero(rarest == each) for each in np.unique(rarest)]


def _draw(units: np.ndarray, strata: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    drawn = [rng.choice(stratum, math.ceil(RESAMPLED_SHARE * len(stratum)), replace=False) for stratum in strata]
    return np.isin(units, np.concatenate(drawn))


def _support(
    estimator: BaseEstimator, X: Any, y: ArrayLike, row_parameters: dict[str, Any], rows: np.ndarray, seed: int
) -> np.ndarray:
    parameters = {name: _safe_indexing(values, rows) for name, values in row_parameters.items()}
    selector = clone(estimator).set_params(random_state=seed)
    return selector.fit(_safe_indexing(X, rows), _safe_indexing(y, rows), **parameters).get_support()
