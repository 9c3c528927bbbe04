"""The scikit-learn estimators."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from swar._io.archive import MAX_HEADER_BYTES, Archive
from swar._io.damage import require, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._selection.base import BaseInvase
from swar._selection.scaling import mean_and_deviation

_CLASSIFIER_KIND = "swar.InvaseClassifier"
_REGRESSOR_KIND = "swar.InvaseRegressor"
MAX_CLASSES = 1000
_MAX_CLASS_BYTES = 4 * MAX_HEADER_BYTES  # NumPy takes four for each character


class InvaseClassifier(ClassifierMixin, BaseInvase):
    """Selects columns row by row, and predicts a class from the selected values alone.

    X is a numeric array, a sparse matrix, or a pandas, Polars or Arrow frame of numbers, categories, text or times.
    NaN is no value.

    Parameters:
        recipe: "fast", "ic-invase", "invase", or the settings in a `FastRecipe` or an `InvaseRecipe`.
        n_features_to_select: Keep exactly this many columns, the best of `ranking_`. None keeps those that help.
        min_selection_rate: Without that budget, keep the columns that are selected on this share of training rows.
            None means any row under the "fast" recipe, and 0.01 under the paper's.
        random_state: Fixes the result. None takes a fresh seed, and leaves the global generators alone.
        device: Where to train: "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.
        verbose: Show progress on standard error.

    Attributes:
        ranking_: Each column's place, from 1 for the best.
        feature_importances_: Each column's share of the loss that the ranking saved. They fall along `ranking_`.
        selection_rates_: For each column, the share of training rows on which it is selected.
        classes_, n_features_in_, feature_names_in_: As in scikit-learn.
    """

    _KIND = _CLASSIFIER_KIND

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """One column for each of `classes_`."""
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self._outputs(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _learn_target(self, y: ArrayLike) -> np.ndarray:
        if isinstance(y, pd.Series) and y.dtype.kind in "iu" and not y.hasnans:
            y = y.to_numpy()  # scikit-learn would make floats of a nullable type, and merge long ids
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise ValueError("Input y contains NaN or another missing value. Drop those rows.")
        check_classification_targets(check_array(labels, ensure_2d=False, dtype=None, input_name="y"))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} classes; the limit is {MAX_CLASSES:,}. Is it a quantity or an id?"
            )
        return codes[:, None] == np.arange(len(self.classes_))

    def _target_to_json(self) -> dict[str, Any]:
        return {"classes": [label_to_json(label) for label in self.classes_], "dtype": self.classes_.dtype.str}

    def _target_from_json(self, stored: dict[str, Any]) -> None:
        require_fields(stored, classes=list, dtype=str)
        labels = [label_from_json(label) for label in stored["classes"]]
        dtype = np.dtype(stored["dtype"])
        require(len(labels) * dtype.itemsize <= _MAX_CLASS_BYTES, f"its classes cannot be of {dtype}")
        self.classes_ = np.array(labels, dtype)
        require(self.classes_.shape == (self._fitted.n_outputs,), "it has not one class for each output")


class InvaseRegressor(MultiOutputMixin, RegressorMixin, BaseInvase):
    """Selects columns row by row, and predicts one or several numbers from the selected values alone.

    Several outputs share one mask, and count equally whatever their scales. The parameters and attributes are those
    of `InvaseClassifier`, without `classes_`.
    """

    _KIND = _REGRESSOR_KIND

    def predict(self, X: ArrayLike) -> np.ndarray:
        """In the units and the shape of the `y` that was fitted."""
        outputs = self._outputs(X)
        return outputs.reshape(len(outputs), *self._y_mean.shape) * self._y_deviation + self._y_mean

    def _learn_target(self, y: ArrayLike) -> np.ndarray:
        try:
            numbers = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        except ValueError as error:
            raise ValueError(f"y must hold finite numbers; for classes, use InvaseClassifier. {error}") from error
        self._y_shape = numbers.shape[1:]
        return numbers.reshape(len(numbers), -1)

    def _learn_scale(self, y: np.ndarray) -> np.ndarray:
        mean, deviation = np.apply_along_axis(mean_and_deviation, 0, y)
        self._y_mean = mean.reshape(self._y_shape)
        self._y_deviation = deviation.reshape(self._y_shape)
        return (y - mean) / np.where(deviation > 0, deviation, 1)

    def _target_to_json(self) -> dict[str, Any]:
        return {"mean": self._y_mean.tolist(), "deviation": self._y_deviation.tolist()}

    def _target_from_json(self, stored: dict[str, Any]) -> None:
        n_outputs = self._fitted.n_outputs
        form = float if n_outputs == 1 and not isinstance(stored["mean"], list) else (float,) * n_outputs
        require_fields(stored, mean=form, deviation=form)
        self._y_mean = np.array(stored["mean"])
        self._y_deviation = np.array(stored["deviation"])


KINDS: dict[str, type[BaseInvase]] = {_CLASSIFIER_KIND: InvaseClassifier, _REGRESSOR_KIND: InvaseRegressor}


def restore_estimator(archive: Archive) -> BaseInvase:
    return KINDS[archive.kind]._from_archive(archive)  # noqa: SLF001
