"""The usual ways to rank columns, as score functions for SelectKBest, which fits once for all sizes."""

import warnings

import numpy as np
from boruta import BorutaPy
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.preprocessing import StandardScaler

PENALTY_STEP = 1.15
MAX_PENALTY_STEPS = 60
MIN_CORRELATION = 0.001


def lightgbm_gain(X: np.ndarray, y: np.ndarray, classification: bool) -> np.ndarray:
    """The total gain of each column's splits in 100 trees."""
    model = LGBMClassifier if classification else LGBMRegressor
    return model(importance_type="gain", n_jobs=1, verbose=-1, random_state=0).fit(X, y).feature_importances_


def f_test(X: np.ndarray, y: np.ndarray, classification: bool) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of constant columns
        return np.nan_to_num((f_classif if classification else f_regression)(X, y)[0])


def lasso_entry(X: np.ndarray, y: np.ndarray, classification: bool, most: int) -> np.ndarray:
    """The order in which standardised columns gain a weight as the penalty falls, until `most` have one.

    Classes take L1 logistic regression, each against the rest.
    """
    X = StandardScaler().fit_transform(X)
    if classification:
        classes = np.unique(y)
        targets = [y == each for each in (classes[1:] if len(classes) == 2 else classes)]
    else:
        targets = [y / y.std()]
    # A target's weights are all zero down to this penalty.
    starts = [np.abs(X.T @ (target - target.mean())).max() for target in targets]

    scores = np.zeros(X.shape[1])
    for step in range(1, MAX_PENALTY_STEPS):
        penalty = max(starts) / PENALTY_STEP**step
        if classification:
            # liblinear penalises the intercept too, unless its column is large.
            model = LogisticRegression(
                C=1 / penalty, l1_ratio=1, solver="liblinear", intercept_scaling=100, random_state=0
            )
        else:
            model = Lasso(penalty / len(y), max_iter=10_000)
        active = [target for target, start in zip(targets, starts, strict=True) if start > penalty]
        weights = sum(np.abs(model.fit(X, target).coef_).ravel() for target in active)
        entering = (weights > 0) & (scores == 0)
        scores[entering] = MAX_PENALTY_STEPS - step + weights[entering] / (1 + weights.max())
        if np.count_nonzero(scores) >= min(most, X.shape[1]):
            break
    return scores


def mrmr(X: np.ndarray, y: np.ndarray, classification: bool, most: int) -> np.ndarray:
    """Each next column has the highest F statistic over its mean absolute correlation with those before it."""
    relevance = f_test(X, y, classification)
    X = StandardScaler().fit_transform(X)
    redundancy = np.zeros(X.shape[1])
    scores = np.zeros(X.shape[1])
    for step in range(min(most, X.shape[1])):
        quotient = relevance / (redundancy / step if step else 1)
        best = np.where(scores > 0, -np.inf, quotient).argmax()
        scores[best] = most - step
        redundancy += np.maximum(np.abs(X[:, best] @ X) / len(X), MIN_CORRELATION)
    return scores


def boruta(X: np.ndarray, y: np.ndarray, classification: bool, max_iter: int) -> np.ndarray:
    """Confirmed columns, then tentative ones, then the rest. Boruta's ties go by their mean importance.

    The forest is the one that BorutaPy recommends. For numbers it tries a third of the columns at a split, as usual.
    """
    if classification:
        forest = RandomForestClassifier(max_depth=5, class_weight="balanced")
    else:
        forest = RandomForestRegressor(max_depth=5, max_features=1 / 3)
    fitted = BorutaPy(forest, n_estimators="auto", max_iter=max_iter, random_state=0).fit(X, y)
    return np.nanmean(fitted.importance_history_, axis=0) - fitted.ranking_
