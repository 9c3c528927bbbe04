"""What the classifier and the regressor share: all but their targets."""

from __future__ import annotations  # so that `help` shows ArrayLike by its name

import copy
from abc import abstractmethod
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import optional, require, require_fields
from swar._io.frames import MAX_EXACT_FLOAT, as_pandas, plain_values
from swar._parts.settings import draw_seed, resolve_device
from swar._selection.copies import find_copies
from swar._selection.progress import reporting
from swar._selection.recipes import (
    NAMED_RECIPES,
    InvaseRecipe,
    Recipe,
    argument_from_json,
    argument_to_json,
    resolve_recipe,
)
from swar._selection.regimes import Regime, find_regimes, regimes_frame, regimes_from_json, regimes_to_json
from swar._selection.sample import Sample
from swar._selection.saving import fitted_from_saved, fitted_to_saved
from swar._selection.stability import RESAMPLED_SHARE, selection_shares
from swar._selection.tables import Table
from swar._selection.training import train

FORMAT_VERSION = 2
_NEW_IN_FORMAT_2: dict[str, Any] = {"budget": None, "importances": None, "regimes": None}
_MAX_REGIME_ROWS = 20_000  # give each share to about a third of a point
_PAPER_MIN_SELECTION_RATE = 0.01  # the paper's recipes select useless columns on a few rows


class BaseInvase(SelectorMixin, BaseEstimator):
    _KIND: ClassVar[str]
    # Defaults for old pickles, which lack these. The budget is the `n_features_to_select` that the last fit had.
    n_features_to_select: int | None = None
    _budget: int | None = None
    _regimes: list[Regime] | None = None

    def __init__(
        self,
        recipe: str | Recipe = "fast",
        *,
        n_features_to_select: int | None = None,
        min_selection_rate: float | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.recipe = recipe
        self.n_features_to_select = n_features_to_select
        self.min_selection_rate = min_selection_rate
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Rank the columns, and learn which of them matter to which rows.

        If this fails, an earlier fit is left as it was. In cross-validation, `sample_weight` and `groups` come through
        scikit-learn's metadata routing: see `set_fit_request`.

        Parameters
        ----------
        X
            A numeric array, a SciPy sparse matrix, or a pandas, Polars or Arrow frame of numbers, categories, text
            and times. Values may be missing.
        y
            Each row's class for a classifier, or its one or several numbers for a regressor. None may be missing.
        sample_weight
            How much each row counts beside the others, from 0 up. The scale makes no difference: a weight of 10 is not
            ten rows' worth of evidence. Rows of weight 0 are left out. A rare class needs no weights, and balancing it
            makes the selection vary more.
        groups
            A label for rows that are not independent, such as one patient's visits. Without it, any column that tells
            patients apart looks useful. With it, whole groups are held out, and what a group shares counts once, so a
            column that is constant within groups gets less importance. There must be at least four groups. The
            paper's recipes use them only to rank.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a column holds infinity, or numbers with a stray word. The message names the column. Later calls check
            only the columns in use, and also refuse one whose type has changed.

        Warns
        -----
        UserWarning
            If a column's values that are not told apart fill over half of the rows, or over 5% once it has 100
            categories. That is usual for ids and free text.
        """
        draft = copy.copy(self)  # takes the changes, so that a failure leaves this estimator as it was
        BaseInvase._fit(draft, X, y, sample_weight, groups)
        self.__dict__ = draft.__dict__
        return self

    def select(self, X: ArrayLike, iterations: int = 1) -> np.ndarray:
        """Give each row's mask: the columns that it uses.

        Nothing is drawn at random. Rows are read 4,096 at a time, so a memory-mapped array needs memory only for the
        result.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.
        iterations
            Each further iteration selects again from the masked row, and can only drop columns. That matters only to
            the paper's recipes.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            True where a value is selected. It is sparse if `X` is.
        """
        check_scalar(iterations, "iterations", Integral, min_val=1)
        table = self._table(X)
        return self._fitted.masks(table, iterations)

    def selection_proba(self, X: ArrayLike) -> np.ndarray:
        """Give the probability of selecting each value.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The probabilities, of which `select` takes those above one half. It is sparse if `X` is.
        """
        table = self._table(X)
        return self._fitted.probabilities(table)

    @property
    def ranking_(self) -> np.ndarray:
        """Each column's rank, from 1 for the best, with no ties. The kept columns come first."""
        check_is_fitted(self)
        if not hasattr(self, "feature_importances_"):
            raise AttributeError("This selector was saved before columns were ranked. Fit it again to get a ranking.")
        return np.argsort(np.argsort(-self.feature_importances_, kind="stable")) + 1

    def regimes(self) -> pd.DataFrame:
        """Say in words which columns matter when.

        Returns
        -------
        DataFrame
            A row for each regime, the largest first. A table without regimes gets one row that says so.

            - `when`: the condition under which it holds, such as `mode is 'air'`.
            - `share`: its share of the training rows.
            - `columns`: the names of the columns that are selected there.
        """
        check_is_fitted(self)
        if self._regimes is None:
            raise ValueError("This selector was saved before regimes were recorded. Fit it again to get them.")
        return regimes_frame(self._regimes, self._column_names())

    def copies(self, X: ArrayLike) -> pd.DataFrame:
        """Find the columns that could stand in for a kept one.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        DataFrame
            A row for each pair whose similarity is at least 0.95.

            - `column`: the kept column.
            - `copy`: the other one.
            - `similarity`: the size of their rank correlation, or for categories how well each predicts the other.
        """
        pairs = find_copies(self._table(X), self.get_support(indices=True))
        names = self._column_names()
        rows = [(names[kept], names[other], similarity) for kept, other, similarity in pairs]
        return pd.DataFrame(rows, columns=["column", "copy", "similarity"])

    def stability(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        n_resamples: int = 20,
        n_jobs: int | None = None,
    ) -> pd.Series:
        """Measure how often each column is kept when the rows are drawn anew.

        Each new fit gets a random half of the rows, or of the groups. So the share is low for weak columns, as well
        as for those that others can replace. This estimator is left as it is, and need not be fitted.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        groups
            As for `fit`, but there must be at least eight.
        n_resamples
            The number of fits.
        n_jobs
            How many run at once, as in joblib. The result does not depend on it.

        Returns
        -------
        Series
            By column, the share of the fits that keep it.
        """
        check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
        draft = copy.copy(self)
        BaseInvase._sample(draft, X, y, sample_weight, groups).require_groups(share=RESAMPLED_SHARE)
        weights = None if isinstance(sample_weight, Real) else sample_weight  # one number for all rows weights none
        seed = draw_seed(self.random_state)
        table = BaseInvase._table(draft, X, fitting=True)
        quiet = clone(self).set_params(verbose=False)
        shares = selection_shares(quiet, table, y, weights, groups, n_resamples, n_jobs, seed)
        return pd.Series(shares, BaseInvase._column_names(draft), name="stability")

    def transform(self, X: ArrayLike) -> Any:
        """Reduce a table to the kept columns.

        Parameters
        ----------
        X
            A table with the columns that `fit` was given.

        Returns
        -------
        ndarray, sparse matrix or DataFrame
            The columns of `get_support`, with all their values, masked or not. `set_output` chooses the type. If no
            column is kept, scikit-learn warns and the result has none.
        """
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if output == "default" and isinstance(frame := as_pandas(X), pd.DataFrame):
            # scikit-learn makes one array of all columns, and would look for a type of number that holds them.
            X = frame if all(_fits_in_floats(values) for _, values in frame.items()) else frame.astype(object)
        return super().transform(X)

    def save(self, path: PathLike) -> None:
        """Write the fitted estimator to a file, for `swar.load`.

        Parameters
        ----------
        path
            The file. It is in the safetensors format, whatever its suffix, and holds no code.
        """
        check_is_fitted(self)
        model, weights = fitted_to_saved(self._fitted)
        parameters = {
            "recipe": argument_to_json(self.recipe),
            "n_features_to_select": None if self.n_features_to_select is None else int(self.n_features_to_select),
            "min_selection_rate": None if self.min_selection_rate is None else float(self.min_selection_rate),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
            "device": str(self.device),
            "verbose": bool(self.verbose),
        }
        content = {
            "parameters": parameters,
            "model": model,
            "target": self._target_to_json(),
            "selection_rates": self.selection_rates_.tolist(),
            "budget": self._budget,
            "importances": self.feature_importances_.tolist() if hasattr(self, "feature_importances_") else None,
            "regimes": None if self._regimes is None else regimes_to_json(self._regimes),
            "feature_names": self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None,
        }
        save_archive(path, Archive(self._KIND, FORMAT_VERSION, content, weights))

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        content = archive.content if archive.version > 1 else archive.content | _NEW_IN_FORMAT_2
        require_fields(content, selection_rates=[float], feature_names=optional([str]))
        require_fields(content["parameters"], min_selection_rate=optional(Real))
        n_columns = len(content["selection_rates"])
        require_fields(content, budget=optional(range(1, n_columns + 1)), importances=optional([float]))
        estimator = cls(**content["parameters"])
        estimator.recipe = argument_from_json(content["parameters"]["recipe"])
        estimator._fitted = fitted_from_saved(content["model"], archive.arrays, n_columns)
        estimator._target_from_json(content["target"])
        estimator.selection_rates_ = np.array(content["selection_rates"])
        estimator.n_features_in_ = n_columns
        estimator._budget = content["budget"]
        estimator._regimes = None if content["regimes"] is None else regimes_from_json(content["regimes"], n_columns)
        if content["importances"] is not None or content["budget"] is not None:
            require(len(content["importances"] or ()) == n_columns, "it has not one importance for each column")
            estimator.feature_importances_ = np.array(content["importances"])
        if content["feature_names"] is not None:
            require(len(content["feature_names"]) == n_columns, "it has not one name for each column")
            estimator.feature_names_in_ = np.array(content["feature_names"], dtype=object)
        return estimator

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None) -> None:
        recipe = resolve_recipe(self.recipe)
        device = resolve_device(self.device)
        if not 0 <= check_scalar(self.min_selection_rate or 0, "min_selection_rate", Real) <= 1:
            raise ValueError(f"min_selection_rate must be from 0 to 1, not {self.min_selection_rate}.")
        sample = self._sample(X, y, sample_weight, groups)
        self._budget = self._checked_budget()
        if sparse.issparse(sample.table) and not get_tags(self).input_tags.sparse:
            raise TypeError(
                "The paper's recipes would make a sparse X dense. Set n_features_to_select, or use the default recipe."
            )
        seed = draw_seed(self.random_state)
        with reporting(self.verbose) as report:
            self._fitted, ranking = train(sample, recipe, self._budget, seed, device, report)

        regime_rows = sample.random_rows(_MAX_REGIME_ROWS, np.random.default_rng(seed))
        self.selection_rates_, masks = self._fitted.rates_and_masks(sample.table, sample.row_weights, regime_rows)
        kept = self._get_support_mask() if self._budget is None else np.zeros(self.n_features_in_, bool)
        self.feature_importances_ = ranking.importances(kept)

        described = sample.on_rows(regime_rows)
        columns = self._fitted.encoder.columns
        self._regimes = find_regimes(described.table, masks, columns, self._fitted.switches, described.weights)

    def _sample(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None) -> Sample:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = self._table(X, fitting=True)
        sample = Sample.checked(table, self._learn_target(y), isinstance(self, ClassifierMixin), sample_weight, groups)
        return replace(sample, y=self._learn_scale(sample.y))

    def _checked_budget(self) -> int | None:
        budget = self.n_features_to_select
        if budget is None:
            return None
        if isinstance(budget, bool) or not isinstance(budget, Integral) or budget < 1:
            raise ValueError(f"n_features_to_select must be a whole number from 1 up, or None, not {budget!r}.")
        if budget > self.n_features_in_:
            raise ValueError(
                f"n_features_to_select is {budget:,}, but X has only {self.n_features_in_:,} feature(s). "
                "Ask for fewer, or for None to keep those that help."
            )
        return int(budget)

    def _column_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{j}" for j in range(self.n_features_in_))))

    def _table(self, X: ArrayLike, fitting: bool = False) -> Table:
        if not fitting:
            check_is_fitted(self)
        min_rows = 2 if fitting else 1
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            return validate_data(
                self, X, reset=fitting, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=min_rows
            )
        validate_data(self, X, reset=fitting, skip_check_array=True)
        if len(X) < min_rows or X.shape[1] == 0:
            raise ValueError(
                f"X has {len(X)} sample(s) and {X.shape[1]} column(s), but needs {min_rows} and 1 at least."
            )
        if any(isinstance(kind, pd.ArrowDtype | pd.SparseDtype) for kind in X.dtypes):
            return pd.concat([plain_values(values) for _, values in X.items()], axis=1)
        return X

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        table = self._table(X)
        return self._fitted.outputs(table)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        if self._budget is not None:
            return self.ranking_ <= self._budget
        min_rate = self.min_selection_rate
        if min_rate is None:
            # The default recipe has tested every column that it ever selects.
            min_rate = _PAPER_MIN_SELECTION_RATE if isinstance(self._fitted.recipe, InvaseRecipe) else 0
        return (self.selection_rates_ > 0) & (self.selection_rates_ >= min_rate)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self.n_features_to_select is not None or not _is_paper_recipe(self.recipe)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @abstractmethod
    def _learn_target(self, y: ArrayLike) -> np.ndarray:
        """Remember how to undo the encoding of `y`, and return it as (rows, outputs)."""

    def _learn_scale(self, y: np.ndarray) -> np.ndarray:
        """Remember the units of `y`, from the rows that have weight, and return it standardised."""
        return y

    @abstractmethod
    def _target_to_json(self) -> dict[str, Any]: ...

    @abstractmethod
    def _target_from_json(self, stored: dict[str, Any]) -> None: ...


def _is_paper_recipe(recipe: str | Recipe) -> bool:
    return isinstance(NAMED_RECIPES.get(recipe) if isinstance(recipe, str) else recipe, InvaseRecipe)


def _fits_in_floats(values: pd.Series) -> bool:
    return values.dtype.kind in "fb" or (values.dtype.kind in "iu" and not (values.abs() > MAX_EXACT_FLOAT).any())
