"""Scores a choice of columns on held-out rows, with models that owe nothing to any selector."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from swar._comparison.table import Matrix, Table, stored_values
from swar._comparison.task import CLASSIFICATION

Scoring: TypeAlias = str | Callable[..., float]

JUDGES = ("extra trees", "linear")
_MAX_CATEGORIES = 100  # the rarer ones share an indicator
_MAX_LOGISTIC_STEPS = 5000


def default_scoring(table: Table) -> str:
    if table.task != CLASSIFICATION:
        return "r2"
    return "roc_auc" if table.y.max() == 1 else "accuracy"


def judge(table: Table, fold: int, columns: np.ndarray, scoring: Scoring, seed: int) -> dict[str, float]:
    """Each judge's score. With no columns, it is that of a constant."""
    train, test = table.split(fold)
    classification = table.task == CLASSIFICATION
    if len(columns) == 0:
        training_inputs = np.zeros((len(train), 1))
        test_inputs = np.zeros((len(test), 1))
        models = [DummyClassifier() if classification else DummyRegressor() for _ in JUDGES]
    else:
        training_inputs, test_inputs = _inputs(table, columns, train, test)
        models = _models(classification, sparse.issparse(training_inputs), seed)
    scorer = get_scorer(scoring)
    return {
        name: float(scorer(model.fit(training_inputs, table.y[train]), test_inputs, table.y[test]))
        for name, model in zip(JUDGES, models, strict=True)
    }


def _models(classification: bool, is_sparse: bool, seed: int) -> list[Any]:
    trees = ExtraTreesClassifier if classification else ExtraTreesRegressor
    linear = LogisticRegression(max_iter=_MAX_LOGISTIC_STEPS) if classification else Ridge()
    return [trees(random_state=seed), make_pipeline(StandardScaler(with_mean=not is_sparse), linear)]


def _inputs(table: Table, columns: np.ndarray, train: np.ndarray, test: np.ndarray) -> tuple[Matrix, Matrix]:
    """Categories become indicators. A gap becomes the median, and sets an indicator."""
    values = table.values[:, columns]
    is_category = table.is_category[columns]
    if not is_category.any() and not np.isnan(stored_values(values)).any():
        return values[train], values[test]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", max_categories=_MAX_CATEGORIES, sparse_output=False), is_category),
        (SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), ~is_category),
        sparse_threshold=1,
    )
    return encoder.fit_transform(values[train]), encoder.transform(values[test])
