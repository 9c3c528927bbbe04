"""Lasso, and gradient boosting with permutation importance. Each gives one mask for the whole table."""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, MultiTaskLassoCV
from sklearn.preprocessing import label_binarize, scale

from bench.swar.workloads import Workload


def lasso(workload: Workload, seed: int) -> np.ndarray:
    """The cross-validated Lasso on standardised columns and dummies, with classes as indicators."""
    train, _ = workload.split()
    frame = pd.DataFrame(workload.X[train])
    y = workload.y[train]
    parts = [pd.get_dummies(frame[[name]], dtype=float).to_numpy(float) for name in frame]
    owner = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    y = label_binarize(y, classes=np.unique(y)).squeeze() if workload.classification else y
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = (LassoCV if y.ndim == 1 else MultiTaskLassoCV)(eps=0.01, cv=3).fit(scale(np.hstack(parts)), y)
    return np.isin(np.arange(len(parts)), owner[np.atleast_2d(model.coef_).any(axis=0)])


def boosting(workload: Workload, seed: int) -> np.ndarray:
    """LightGBM on 3/4 of the rows, with its 64 most used columns shuffled in turn on the rest.

    A column stays if that costs three standard errors, or a twentieth of what the best column costs.
    """
    train, _ = workload.split()
    X = _numeric(workload)[train]
    y = workload.y[train]
    rng = np.random.default_rng(seed)
    cut = 3 * len(y) // 4
    model = _fitted(workload, X[:cut], y[:cut], np.ones(X.shape[1], bool))
    X = X[cut:]
    y = y[cut:]

    def errors() -> np.ndarray:
        if workload.classification:
            return -np.log(model.predict_proba(X)[np.arange(len(y)), y])
        return (model.predict(X) - y) ** 2

    before = errors()
    gains = np.zeros(X.shape)
    for j in np.argsort(-model.booster_.feature_importance("gain"))[:64]:
        original = X[:, j].copy()
        for _ in range(2):
            X[:, j] = rng.permutation(original)
            gains[:, j] += errors() - before
        X[:, j] = original
    importance = gains.mean(axis=0)
    return (importance > 3 * gains.std(axis=0) / np.sqrt(len(y))) | (importance > 0.05 * importance.max())


def boosted_score(workload: Workload, support: np.ndarray) -> float:
    """LightGBM's held-out accuracy or R² on these columns."""
    train, test = workload.split()
    X = _numeric(workload) * support
    return _fitted(workload, X[train], workload.y[train], support).score(X[test], workload.y[test])


def _numeric(workload: Workload) -> np.ndarray:
    frame = pd.DataFrame(workload.X)
    return frame.apply(lambda values: values.cat.codes if values.dtype == "category" else values).to_numpy(
        float, copy=True
    )


def _fitted(workload: Workload, X: np.ndarray, y: np.ndarray, support: np.ndarray):
    categorical = np.flatnonzero((pd.DataFrame(workload.X).dtypes == "category") & support).tolist()
    model = (LGBMClassifier if workload.classification else LGBMRegressor)(n_jobs=1, verbose=-1, random_state=0)
    return model.fit(X, y, categorical_feature=categorical or "auto")
