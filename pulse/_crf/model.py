"""The model that users fit."""

import itertools
import sys
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pulse._crf.fitted import Fitted, Rule
from pulse._crf.objective import L1, CRFObjective, Names
from pulse._crf.storage import restore_fitted, save_fitted
from pulse._data.history import History
from pulse._data.workers import Workers
from pulse._discovery import Round, discover
from pulse._expansion import AllLags, Expansion, Gradual, check_expansion
from pulse._io.archive import Archive
from pulse._io.atomic import PathLike
from pulse._io.labels import label_from_json, label_to_json
from pulse._io.names import as_names
from pulse._limits import MAX_FEATURES
from pulse._search.lasso import Lasso
from pulse._search.validation import cross_validated, folds_of
from pulse._wording import rule_in_words

_PLAIN_SETTINGS = ("horizon", "l1", "lookahead", "bins", "max_features")


class NotFittedError(ValueError, AttributeError):
    """Both, as in scikit-learn, so that `hasattr(model, "features_")` tells whether a model is fitted."""


class CRF:
    """Predicts a step's target from the few conjunctions of past events that matter, which it discovers by PULSE.

    Args:
        target: A channel; several, predicted jointly; or "channel=value", for whether that event occurs.
        horizon: The furthest lag, in steps.
        given: Channels that are known at lag 0, such as an agent's action.
        l1: "significant" keeps only features that the data supports beyond chance. "cv" takes the best held-out
            likelihood. A number gives the paper's objective: mean negative log-likelihood + l1 * sum |weight|.
        expansion: N+. `AllLags()` by default, `Gradual()` for the paper's, or your own.
        lookahead: 2 also tries every two conditions at once, which finds those that only matter together.
        bins: The number of quantile bins of a numeric channel.
        max_features: The search stops, with a warning, at this many.
        n_threads: By default, one per core. Every number gives the same model.
        verbose: Print each round to standard error.
    """

    def __init__(
        self,
        target: Names,
        horizon: int,
        *,
        given: Names = (),
        l1: L1 = "significant",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        bins: int = 5,
        max_features: int = MAX_FEATURES,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.target, self.horizon, self.given, self.l1 = target, horizon, given, l1
        self.expansion = AllLags() if expansion is None else expansion
        self.lookahead, self.bins, self.max_features = lookahead, bins, max_features
        self.n_threads, self.verbose = n_threads, verbose
        self._state: Fitted | None = None
        self._objective()  # bad settings are refused now, not after the data is read

    def fit(self, history: History) -> Self:
        """Discover the features and their weights. Sets `rounds_`, and `l1_`, the setting that was used in the end."""
        return self._fit(history, None)

    def _fit(self, history: History, among: np.ndarray | None) -> Self:
        objective, numbers = self._objective(), itertools.count(1)
        problem = objective._problem(history, among)

        def on_round(result: Round) -> None:
            tried, kept, value = result
            self._say(f"round {next(numbers)}: {tried:,} tried, {kept:,} kept, objective {value:.5f}")

        if self.l1 == "cv":
            search, rounds = cross_validated(
                history, problem, folds_of(history, problem.among), self.expansion, self._say
            )
        else:
            search = objective._search_on(problem)
            rounds = discover(history, self.expansion, search, on_round=on_round).rounds
        search.warn_if_full()
        chosen = search.penalty / problem.n_rows if isinstance(search, Lasso) else "significant"
        self._state, self.rounds_ = Fitted.from_search(search, history), rounds
        self.l1_ = chosen if self.l1 == "cv" else self.l1
        return self

    @property
    def features_(self) -> list[Rule]:
        """Strongest first, without intercepts."""
        return list(self._fitted.rules)

    @property
    def classes_(self) -> np.ndarray:
        """The target's values in training, sorted. For several channels, each is a tuple."""
        return np.asarray(pd.Series(self._fitted.target.labels))

    @property
    def intercepts_(self) -> np.ndarray:
        """Each class's logit where no feature holds."""
        return self._fitted.intercepts.copy()

    @property
    def channels_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The symbols or bins that were learned for each channel."""
        return {name: a.labels for name, a in self._fitted.alphabets.items() if name != self._fitted.episode}

    def predict_proba(self, history: History) -> np.ndarray:
        """A row per history row, in the order given, and a column per class. Only earlier steps and `given` count."""
        return self._fitted.probabilities(history, Workers(self.n_threads))

    def log_loss(self, history: History) -> float:
        """Mean nats over the rows that have a target.

        A value that the fit never saw counts as probability 1 / (training rows + 1), with a warning.
        """
        return self._fitted.log_loss(history, Workers(self.n_threads))

    def transform(self, history: History) -> sparse.csr_matrix:
        """1 where a feature's conditions hold: a row per history row, and a column per feature."""
        return self._fitted.activations(history, Workers(self.n_threads))

    def rules(self) -> pd.DataFrame:
        """The features in words, strongest first, with weight, support, and the outcome's rate with and without."""
        fitted = self._fitted
        numbers = ["weight", "support", "rate_with", "rate_without"]
        rows = [[rule_in_words(rule, fitted.step), *(getattr(rule, name) for name in numbers)] for rule in fitted.rules]
        return pd.DataFrame(rows, columns=["rule", *numbers])

    def save(self, path: PathLike) -> None:
        """Write the model, for `pulse.load`. An expansion of your own is code, and is not saved."""
        fitted = self._fitted
        settings = {name: label_to_json(getattr(self, name)) for name in (*_PLAIN_SETTINGS, "l1_")}
        settings["target"] = label_to_json(self.target if isinstance(self.target, str) else as_names(self.target))
        settings["given"] = label_to_json(as_names(self.given))
        settings["stride"] = int(self.expansion.stride) if isinstance(self.expansion, Gradual) else None
        save_fitted(path, fitted, settings | {"rounds": self.rounds_})

    def __repr__(self) -> str:
        return f"CRF(target={self.target!r}, horizon={self.horizon}, l1={self.l1!r})"

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise NotFittedError("This CRF is not fitted yet. Call fit(history) first.")
        return self._state

    def _objective(self) -> CRFObjective:
        check_expansion(self.expansion)
        settings = {name: getattr(self, name) for name in _PLAIN_SETTINGS}
        return CRFObjective(self.target, given=self.given, n_threads=self.n_threads, **settings)

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr, flush=True)


def restore_crf(archive: Archive) -> CRF:
    fitted, stored = restore_fitted(archive)
    settings: dict[str, Any] = {name: label_from_json(stored[name]) for name in (*_PLAIN_SETTINGS, "target", "given")}
    model = CRF(**settings, expansion=Gradual(stored["stride"]) if stored["stride"] else None)
    model._state, model.l1_, model.rounds_ = fitted, stored["l1_"], [Round(*result) for result in stored["rounds"]]
    return model
