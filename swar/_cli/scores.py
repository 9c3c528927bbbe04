"""Held-out scores with all columns and with the selected ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.multioutput import MultiOutputRegressor

from swar._selection.encoding import Encoder
from swar._selection.estimators import InvaseClassifier, InvaseRegressor

_MAX_TRAINING_ROWS = 100_000


def held_out_scores(
    selector: InvaseClassifier | InvaseRegressor,
    X: pd.DataFrame,
    y: np.ndarray,
    weights: np.ndarray | None,
    train: np.ndarray,
    test: np.ndarray,
) -> tuple[dict[str, float], dict[str, float] | None]:
    """Accuracy or R², and AUC if the held-out rows have two classes or more.

    Gradient boosting judges the two sets of columns, as it owes nothing to the selector.
    """
    classification = is_classifier(selector)
    train = train[:_MAX_TRAINING_ROWS]
    training_weights = None if weights is None else weights[train] / weights[train].mean()
    test_weights = np.ones(len(test)) if weights is None else weights[test]

    def boosted(columns: np.ndarray) -> tuple[Any, np.ndarray]:
        table = X.loc[:, columns]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the selector has already warned
            encoder = Encoder.fit(table.iloc[train])
            leaf_rows = min(20, len(train) // 10 + 1)  # scikit-learn's 20 would leave a small table without a split
            settings = {"early_stopping": False, "min_samples_leaf": leaf_rows, "random_state": 0}
            if not encoder.columns:
                model = DummyClassifier() if classification else DummyRegressor()
            elif classification:
                model = HistGradientBoostingClassifier(**settings)
            else:
                model = HistGradientBoostingRegressor(**settings)
                model = MultiOutputRegressor(model) if y.ndim == 2 else model
            model.fit(encoder.encode(table.iloc[train]), y[train], sample_weight=training_weights)
        return model, encoder.encode(table.iloc[test])

    def score(predicted: np.ndarray) -> float:
        if classification:
            return float(np.average(predicted == y[test], weights=test_weights))
        return float(r2_score(y[test], predicted, sample_weight=test_weights))

    models = {
        "no_columns": boosted(np.zeros(X.shape[1], bool)),
        "all_columns": boosted(np.ones(X.shape[1], bool)),
        "selected_columns": boosted(selector.get_support()),
        "selected_values": (selector, X.iloc[test]),
    }
    scores = {name: score(model.predict(inputs)) for name, (model, inputs) in models.items()}
    if not classification or len(np.unique(y[test][test_weights > 0])) < 2:
        return scores, None
    return scores, {name: _auc(model, inputs, y[test], test_weights) for name, (model, inputs) in models.items()}


def _auc(model: Any, inputs: Any, y: np.ndarray, weights: np.ndarray) -> float:
    """The mean of each held-out class's AUC against the rest. A class that the model never saw scores a half."""
    present = np.unique(y[weights > 0])
    odds = pd.DataFrame(model.predict_proba(inputs), columns=model.classes_).reindex(columns=present, fill_value=0)
    return float(roc_auc_score(y[:, None] == present, odds, sample_weight=weights))
