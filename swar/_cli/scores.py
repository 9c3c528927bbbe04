"""Held-out scores with all columns and with the selected ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.multioutput import MultiOutputRegressor

from swar._selection.encoding import Encoder
from swar._selection.estimators import InvaseClassifier, InvaseRegressor

_MAX_TRAINING_ROWS = 100_000
_MIN_LEAF_ROWS = 20  # scikit-learn's default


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
        """A model of these columns, and its held-out inputs."""
        table = X.loc[:, columns]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the selector has already warned
            encoder = Encoder.fit(table.iloc[train])
            if encoder.columns:
                model = _gradient_boosting(classification, len(train), has_several_outputs=y.ndim == 2)
            else:
                model = DummyClassifier() if classification else DummyRegressor()
            model.fit(encoder.encode(table.iloc[train]), y[train], sample_weight=training_weights)
        return model, encoder.encode(table.iloc[test])

    models = {
        "no_columns": boosted(np.zeros(X.shape[1], bool)),
        "all_columns": boosted(np.ones(X.shape[1], bool)),
        "selected_columns": boosted(selector.get_support()),
        "selected_values": (selector, X.iloc[test]),
    }
    scores = {name: float(model.score(inputs, y[test], test_weights)) for name, (model, inputs) in models.items()}
    if not classification or len(np.unique(y[test][test_weights > 0])) < 2:
        return scores, None
    return scores, {name: _auc(model, inputs, y[test], test_weights) for name, (model, inputs) in models.items()}


def _gradient_boosting(classification: bool, n_rows: int, has_several_outputs: bool) -> Any:
    leaf_rows = min(_MIN_LEAF_ROWS, n_rows // 10 + 1)  # or a small table would get no split
    settings = {"early_stopping": False, "min_samples_leaf": leaf_rows, "random_state": 0}
    if classification:
        return HistGradientBoostingClassifier(**settings)
    model = HistGradientBoostingRegressor(**settings)
    return MultiOutputRegressor(model) if has_several_outputs else model


def _auc(model: Any, inputs: Any, y: np.ndarray, weights: np.ndarray) -> float:
    """The mean of each held-out class's AUC against the rest. A class that the model never saw scores a half."""
    present = np.unique(y[weights > 0])
    probabilities = pd.DataFrame(model.predict_proba(inputs), columns=model.classes_)
    probabilities = probabilities.reindex(columns=present, fill_value=0)
    return float(roc_auc_score(y[:, None] == present, probabilities, sample_weight=weights))
