"""The selectors that `swar compare` knows by name, and the user's own."""

import os
import pkgutil
import sys
from functools import partial
from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import (
    RFE,
    SelectFromModel,
    SelectKBest,
    f_classif,
    f_regression,
    mutual_info_classif,
    mutual_info_regression,
)
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swar._comparison.task import CLASSIFICATION, REGRESSION
from swar._io.names import listed
from swar._selection.estimators import InvaseClassifier, InvaseRegressor

_SHARE_DROPPED_A_ROUND = 0.05


def named_selector(name: str, seed: int) -> Any:
    if ":" in name:
        return _imported(name)
    built_in = _built_in(seed)
    if name not in built_in:
        raise ValueError(f"There is no selector {name!r}. Choose from {listed(built_in)}, or give module:name.")
    return dict(zip((CLASSIFICATION, REGRESSION), built_in[name], strict=True))


def _built_in(seed: int) -> dict[str, list[Any]]:
    """Each for classes, and for numbers."""
    return {
        "swar": [InvaseClassifier(), InvaseRegressor()],
        "f-test": [SelectKBest(f_classif), SelectKBest(f_regression)],
        "mutual-info": [
            SelectKBest(partial(score, random_state=seed)) for score in (mutual_info_classif, mutual_info_regression)
        ],
        "forest": [SelectFromModel(RandomForestClassifier()), SelectFromModel(RandomForestRegressor(max_features=0.3))],
        "rfe": [
            make_pipeline(StandardScaler(), RFE(model, step=_SHARE_DROPPED_A_ROUND))
            for model in (RidgeClassifier(), Ridge())
        ],
    }


def _imported(name: str) -> Any:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that no file there stands in for an installed package
    try:
        found = pkgutil.resolve_name(name)
        return found() if callable(found) else found
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot load the selector {name!r}: {error}. "
            "Give module:name, for a selector, or for a class or function that makes one from no arguments."
        ) from error
