"""Held-out scores with all columns and with the selected ones."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.multioutput import MultiOutputRegressor

from swar._selection.encoding import Encoder
from swar._selection.estimators import InvaseClassifier, InvaseRegressor

_MAX_TRAINING_ROWS = 100_000


def held_out_scores(
    selector: InvaseClassifier | InvaseRegressor, X: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    """Accuracy or R². Gradient boosting judges the two sets of columns, as it owes nothing to the selector."""
    classification = is_classifier(selector)
    train = train[:_MAX_TRAINING_ROWS]

    def score(predicted: np.ndarray) -> float:
        return float(np.mean(predicted == y[test]) if classification else r2_score(y[test], predicted))

    def boosted(columns: np.ndarray) -> float:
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
            model.fit(encoder.encode(table.iloc[train]), y[train])
        return score(model.predict(encoder.encode(table.iloc[test])))

    return {
        "no_columns": boosted(np.zeros(X.shape[1], bool)),
        "all_columns": boosted(np.ones(X.shape[1], bool)),
        "selected_columns": boosted(selector.get_support()),
        "selected_values": score(selector.predict(X.iloc[test])),
    }
