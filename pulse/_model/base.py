"""Fitting, showing and saving, as the CRF and the Regressor both do it."""

import copy
import itertools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import asdict, fields
from typing import Any, ClassVar, Self

import pandas as pd
from scipy import sparse

from pulse._data.alphabet import Alphabet
from pulse._data.history import History, require_history
from pulse._data.labels import Folds, Labels
from pulse._data.scalars import WindowFunction
from pulse._data.workers import Workers
from pulse._discovery import Round, discover
from pulse._expansion import AllLags, Expansion, Gradual, check_expansion
from pulse._features import Rule
from pulse._limits import MAX_BASIS, MAX_FEATURES, MAX_LOOKAHEAD_BASIS
from pulse._model.checkpoint import Checkpoint
from pulse._model.fitted import Fitted
from pulse._model.preparing import search_for
from pulse._model.storage import Functions, from_archive, to_archive
from pulse._search.certificate import Certificate, CertifiedLasso
from pulse._search.lasso import Lasso
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.settings import L1, Names, Scalars, Settings
from pulse._search.validation import cross_validated
from pulse._wording import rule_in_words
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.labels import label_from_json, label_to_json
from swar._io.names import as_names

REFINEMENTS = 2  # of the bins around the cuts that rules use
REFINED_CUTS = 4  # per channel: each adds bins, and a small l1 keeps many cuts that fit only noise
_SAVED = ("horizon", "l1", "lookahead", "bins", "max_features", "max_order", "certify", "windows", "thresholds")

Alphabets = Mapping[Hashable, Alphabet]


class NotFittedError(ValueError, AttributeError):
    """Both, as in scikit-learn, so that `hasattr(model, "features_")` tells whether a model is fitted."""


class RuleModel(ABC):
    _KIND: ClassVar[str]
    _TARGET: ClassVar[Any]
    _RATE: ClassVar[str]  # what `rules()` calls the outcome's average

    def __init__(
        self,
        target: Names,
        horizon: int,
        *,
        given: Names = (),
        l1: L1 = "significant",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        windows: bool = False,
        thresholds: bool = False,
        scalars: Scalars = (),
        max_order: int | None = None,
        certify: float | None = None,
        bins: int = 5,
        max_features: int = MAX_FEATURES,
        n_threads: int | None = None,
        client: Any = None,
        verbose: bool = False,
    ) -> None:
        self.target, self.horizon, self.given, self.l1 = target, horizon, given, l1
        self.expansion, self.lookahead = AllLags() if expansion is None else expansion, lookahead
        self.windows, self.thresholds, self.scalars, self.bins = windows, thresholds, scalars, bins
        self.max_order, self.certify, self.max_features = max_order, certify, max_features
        self.n_threads, self.client, self.verbose = n_threads, client, verbose
        self._state: Fitted | None = None
        self._settings()  # bad settings are refused now, not after the data is read

    def fit(self, history: History, *, checkpoint: PathLike | None = None) -> Self:
        """Discover the features and their weights. Sets `rounds_`, `certificate_`, and `l1_`, the setting in effect.

        Each round is written to the file `checkpoint`, from which an interrupted fit goes on.
        A finished fit removes it.
        """
        return self._fit(history, (), checkpoint)

    @property
    def features_(self) -> list[Rule]:
        """Strongest first, without intercepts."""
        return list(self._fitted.rules)

    @property
    def channels_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The symbols or bins that were learned for each channel."""
        return {name: a.labels for name, a in self._fitted.alphabets.items() if name != self._fitted.episode}

    def transform(self, history: History) -> sparse.csr_matrix:
        """A row per history row and a column per feature: where its conditions hold, 1 times any scalars."""
        return self._fitted.activations(history, self._workers(history))

    def rules(self) -> pd.DataFrame:
        """The features in words, strongest first, with weight, support, and the outcome's average with and without."""
        rows = [
            (rule_in_words(rule, self._fitted.step), rule.weight, rule.support, rule.rate_with, rule.rate_without)
            for rule in self._fitted.rules
        ]
        return pd.DataFrame(rows, columns=["rule", "weight", "support", f"{self._RATE}_with", f"{self._RATE}_without"])

    def save(self, path: PathLike) -> None:
        """Write the model, for `pulse.load`. An expansion or a function of your own is code, and is not saved."""
        fitted = self._fitted
        certificate = self.certificate_ and asdict(self.certificate_)
        results = {"l1_": label_to_json(self.l1_), "rounds": self.rounds_, "certificate": certificate}
        save_archive(path, to_archive(self._KIND, fitted, self._stored_settings() | results))

    @classmethod
    def _restore(cls, archive: Archive, functions: Functions) -> Self:
        stored, fitted = archive.content["settings"], from_archive(archive, cls._TARGET, functions)
        names = (*_SAVED, "target", "given", "scalars")
        settings: dict[str, Any] = {name: label_from_json(stored[name]) for name in names if name in stored}
        settings["scalars"] = [
            *settings.get("scalars", ()),
            *(WindowFunction(s.function, s.channels, str(s.name)) for s in fitted.scalars if s.function),
        ]
        model = cls(**settings, expansion=Gradual(stored["stride"]) if stored["stride"] else None)
        model._state, model.l1_, model.rounds_ = fitted, stored["l1_"], [Round(*result) for result in stored["rounds"]]
        model.certificate_ = Certificate(**stored["certificate"]) if stored.get("certificate") else None
        return model

    def __repr__(self) -> str:
        return f"{type(self).__name__}(target={self.target!r}, horizon={self.horizon}, l1={self.l1!r})"

    @abstractmethod
    def _problem(self, history: History, workers: Workers, folds: Folds, alphabets: Alphabets | None) -> Problem: ...

    def _fit(self, history: History, folds: Folds, path: PathLike | None = None) -> Self:
        settings, workers, checkpoint = self._settings(), self._workers(history), None
        if path is not None:
            checkpoint = Checkpoint(path, history, self._stored_settings(), settings, self._TARGET)
        if self.l1 == "cv":
            alphabets = self._significant_grid(history, workers, folds) if self.thresholds else None
            problem = self._problem(history, workers, folds, alphabets)
            search, rounds = cross_validated(history, problem, self.expansion, self._say)
        else:
            search, rounds = self._discover(history, workers, folds, checkpoint)
        search.warn_if_full()
        unit, self.l1_ = search.problem.unit, self.l1
        if isinstance(search, Lasso):
            rounds = [result._replace(objective=result.objective * unit**2) for result in rounds]
        if self.l1 == "cv":
            self.l1_ = search.penalty * unit / search.n_rows if isinstance(search, Lasso) else "significant"
        self._state, self.rounds_ = Fitted.from_search(search), rounds
        self.certificate_ = search.certificate if isinstance(search, CertifiedLasso) else None
        if checkpoint:
            checkpoint.remove()
        return self

    def _discover(
        self, history: History, workers: Workers, folds: Folds, checkpoint: Checkpoint | None
    ) -> tuple[Search, list[Round]]:
        earlier, rounds, numbers = checkpoint.earlier if checkpoint else None, list[Round](), itertools.count(1)
        if earlier:
            self._say(f"resuming from {len(earlier.rules):,} rules")
        alphabets: Alphabets | None = earlier.alphabets if earlier else None

        def on_round(result: Round) -> None:
            if checkpoint:
                checkpoint.write(Fitted.from_search(search))
            tried, kept, value = result
            self._say(f"round {next(numbers)}: {tried:,} tried, {kept:,} kept, objective {value:.5f}")

        for refinements_left in reversed(range(1 + REFINEMENTS * self.thresholds)):
            search = search_for(self._problem(history, workers, folds, alphabets))
            start = search.resume(earlier.weights_for(search)) if earlier else None
            rounds += discover(history, self.expansion, search, start=start, on_round=on_round).rounds
            if not refinements_left:
                break
            earlier = Fitted.from_search(search)
            alphabets = _refined(earlier, history)
            if alphabets == earlier.alphabets or not _within_limits(alphabets, search.problem):
                break
        return search, rounds

    def _significant_grid(self, history: History, workers: Workers, folds: Folds) -> Alphabets:
        """With the bins refined around the significant rules' cuts."""
        pilot = copy.copy(self)
        pilot.l1 = "significant"
        return pilot._discover(history, workers, folds, None)[0].problem.basis._vocabulary.alphabets

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(history) first.")
        return self._state

    def _settings(self) -> Settings:
        check_expansion(self.expansion)
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _stored_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in _SAVED}
        settings["target"] = self.target if isinstance(self.target, str) else as_names(self.target)
        settings["given"] = as_names(self.given)
        settings["scalars"] = tuple(name for name in as_names(self.scalars) if not isinstance(name, WindowFunction))
        settings["stride"] = self.expansion.stride if isinstance(self.expansion, Gradual) else None
        return {name: label_to_json(value) for name, value in settings.items()}

    def _labels(self, history: History, folds: Folds) -> Labels:
        return Labels(self._fitted.encode(history, self._workers(history)), self._fitted.target, folds)

    def _workers(self, history: History) -> Workers:
        return require_history(history)._workers(self.n_threads, self.client, self._say)

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr, flush=True)


def _refined(fitted: Fitted, history: History) -> Alphabets:
    """The fit's alphabets, with finer bins around the cuts that its strongest rules use."""
    alphabets = dict(fitted.alphabets)
    intervals = [c for rule in fitted.rules for c in rule.conditions if isinstance(c.value, pd.Interval)]
    for name in {condition.channel for condition in intervals if alphabets[condition.channel].numeric}:
        ends = (end for channel, _, value in intervals if channel == name for end in (value.left, value.right))
        cuts = list(dict.fromkeys(filter(math.isfinite, ends)))
        alphabets[name] = alphabets[name].refined(history._columns[name], cuts[:REFINED_CUTS])
    return alphabets


def _within_limits(alphabets: Alphabets, problem: Problem) -> bool:
    vocabulary = problem.basis._vocabulary
    n_atoms = sum(len(alphabet.labels) for alphabet in alphabets.values()) + len(vocabulary.scalars)
    return n_atoms * (vocabulary.horizon + 1) <= (MAX_LOOKAHEAD_BASIS if problem.settings.lookahead == 2 else MAX_BASIS)
