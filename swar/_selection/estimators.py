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
    """Select the columns that predict a class, and learn on which rows each one matters.

    It ranks all columns, keeps those that help, and gives each row a *mask*: the columns that this row needs. Rows
    with one mask form a *regime*, which `regimes` describes in words. It is a scikit-learn feature selector and
    classifier in one, and predicts from each row's selected values alone. As for any such selector, `get_support()` and
    `get_feature_names_out()` give the kept columns, and `score(X, y)` the accuracy.

    Parameters
    ----------
    recipe
        How to train: `"fast"`, the SWAR paper's `"ic-invase"` or `"invase"`, which take minutes, or your own settings
        in a `FastRecipe` or an `InvaseRecipe`.
    n_features_to_select
        Keep exactly this many columns, the best of `ranking_`, even if some are noise. `X` must have that many. None
        keeps those that help: none if the table is noise, and hundreds if many weak columns predict only together.
    min_selection_rate
        If `n_features_to_select` is None, `get_support` and `transform` keep the columns that are selected on at least
        this share of the training rows. None means any row for `"fast"`, which has tested every column that it
        selects, and 0.01 for the paper's recipes.
    random_state
        Fixes the result, for one device, instruction set and thread count. None takes a fresh seed. No global
        generator is read or changed.
    device
        Where to train: `"cpu"`, `"cuda"`, `"cuda:1"`, or `"auto"` for CUDA if there is one. A fitted estimator is kept
        on the CPU. CUDA is unmeasured, and the default recipe's networks are small, so it may be no faster.
    verbose
        Show progress on standard error.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_features,)
        Each column's rank, from 1 for the best, with no ties. The kept columns come first.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the ranking's boosted model saved. They sum to 1, unless every column is
        constant, and fall along `ranking_`, so `SelectFromModel` follows the ranking.
    selection_rates_ : ndarray of shape (n_features,)
        For each column, the share of the training rows that select it.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. There may be up to 1,000.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any. Otherwise they are called `x0`, `x1` and so on.

    See Also
    --------
    InvaseRegressor : The same for a numeric target.
    compare : Cross-validate it beside other selectors.

    Notes
    -----
    A table needs no preparation. Each column has one entry in a mask, however it is encoded.

    - Numbers, booleans, times and durations are standardised, so units do not matter. Long tails, and codes such as
      -999, do not squash the other values. Give integer codes the `category` type, or they count as quantities.
    - Of categories and text, the 100 commonest values that occur at least twice are told apart. Any other value, or
      a new one, counts as none of them. A column in which no value repeats, such as an id, is left out.
    - Values may be missing, and that one is missing can itself be what matters.
    - Constant and empty columns are ranked last, and are selected on no row.
    - A sparse table gives the result of the dense one, and only the columns in use are made dense. The paper's
      recipes use all columns, so on a sparse table they need `n_features_to_select`.

    Selected means useful for prediction, given the other selected columns. It does not mean causal. Of two copies of
    a column, one is kept and gets the importance, and `copies` names the other. Where many columns are about as good,
    other rows would give other columns, and `stability` shows which choices are firm.

    The default recipe reports regimes, not each row's smallest explanation: both factors of `x1 * x2` stay selected
    where one is near zero. If the table has no regimes, every row gets the same mask. Columns of noise that fill up
    `n_features_to_select` can hide a regime.

    Examples
    --------
    The label depends on the product of the first two columns, and the other nine are noise.

    >>> import swar
    >>> X, y, _ = swar.datasets.make_syn("syn1", n_samples=2_000, random_state=0)
    >>> selector = swar.InvaseClassifier(random_state=0).fit(X, y)
    >>> selector.get_support(indices=True)
    array([0, 1])
    >>> selector.transform(X).shape
    (2000, 2)
    >>> selector.predict_proba(X[:5]).shape
    (5, 2)
    """

    _KIND = _CLASSIFIER_KIND

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Predict each class's probability, from each row's selected values.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict each row's class, from its selected values.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            The likeliest of `classes_`.
        """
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
    """Select the columns that predict a number, and learn on which rows each one matters.

    It works as `InvaseClassifier` does, whose documentation has the detail on every parameter, on what a table may
    hold, and on reading the result. The target may have several outputs. They share one mask, and count equally
    whatever their scales.

    Parameters
    ----------
    recipe
        How to train: `"fast"`, `"ic-invase"`, `"invase"`, a `FastRecipe` or an `InvaseRecipe`.
    n_features_to_select
        Keep exactly this many columns. None keeps those that help.
    min_selection_rate
        If `n_features_to_select` is None, keep the columns that are selected on this share of the training rows.
    random_state
        Fixes the result. None takes a fresh seed.
    device
        Where to train: `"cpu"`, `"cuda"`, `"cuda:1"`, or `"auto"` for CUDA if there is one.
    verbose
        Show progress on standard error.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_features,)
        Each column's rank, from 1 for the best.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the ranking's boosted model saved.
    selection_rates_ : ndarray of shape (n_features,)
        For each column, the share of the training rows that select it.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    See Also
    --------
    InvaseClassifier : The same for classes.

    Notes
    -----
    If 1% of the rows hold over half of an output's variance, those few would decide the selection. The default recipe
    then selects on the output's normal scores, and afterwards fits its predictor in the original units.

    Examples
    --------
    An order by air waits for the next flight, one by road takes longer the further it goes, and price does not matter.

    >>> import numpy as np
    >>> import pandas as pd
    >>> import swar
    >>> rng = np.random.default_rng(0)
    >>> orders = pd.DataFrame(rng.uniform(0, 10, (1_000, 3)), columns=["wait", "distance", "price"])
    >>> orders["mode"] = ["air"] * 600 + ["road"] * 400
    >>> hours = np.where(orders["mode"] == "air", orders["wait"], orders["distance"]) + rng.normal(0, 0.5, 1_000)
    >>> selector = swar.InvaseRegressor(random_state=0).fit(orders, hours)
    >>> selector.regimes()
                 when  share           columns
    0   mode is 'air'    0.6      (wait, mode)
    1  mode is 'road'    0.4  (distance, mode)
    >>> selector.select(orders.iloc[[0, -1]])
    array([[ True, False, False,  True],
           [False,  True, False,  True]])
    """

    _KIND = _REGRESSOR_KIND

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict each row's target, from its selected values.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In the units and the shape of the `y` that `fit` was given.
        """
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
