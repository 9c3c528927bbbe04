"""The CRF's settings, as an objective for `pulse.discover`."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np

from pulse._basis import Basis
from pulse._crf.problem import CRFProblem
from pulse._crf.target import Target, target_channels
from pulse._data.history import History, require_history
from pulse._discovery import NPlus, Weights
from pulse._features import Feature
from pulse._io.names import as_names
from pulse._limits import MAX_BINS, MAX_FEATURES, MAX_HORIZON, check_count, check_l1
from pulse._search.lasso import Lasso
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.significance import Significance

Names = str | Sequence[Hashable]
L1 = float | Literal["significant", "cv"]


class CRFObjective:
    """The penalised likelihood that `pulse.CRF` minimises, for use with `pulse.discover`. Its arguments are the CRF's.

    Intercepts are fitted but are not features. `l1="cv"` runs many discoveries, so only `pulse.CRF` offers it.
    """

    def __init__(
        self,
        target: Names,
        horizon: int,
        *,
        given: Names = (),
        l1: L1 = "significant",
        lookahead: int = 1,
        bins: int = 5,
        max_features: int = MAX_FEATURES,
        n_threads: int | None = None,
    ) -> None:
        check_l1(l1, "significant", "cv")
        self._target, self._given, self._l1, self._n_threads = target, as_names(given), l1, n_threads
        self._horizon = check_count("horizon", horizon, 0 if self._given else 1, MAX_HORIZON)
        self._lookahead = check_count("lookahead", lookahead, 1, 2)
        self._bins = check_count("bins", bins, 2, MAX_BINS)
        self._max_features = check_count("max_features", max_features, 1, MAX_FEATURES)

    def prepare(self, history: History) -> Basis:
        self._search = self._search_on(self._problem(history))
        return self._search.prepare(history)

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        return self._search.screen(weights, n_plus)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        return self._search.optimize(weights)

    def _problem(self, history: History, among: np.ndarray | None = None) -> CRFProblem:
        """Steps outside the mask `among` are context only."""
        channels, _ = target_channels(self._target, require_history(history)._channel)
        for name in self._given:
            if history._channel(name) in channels:
                raise ValueError(f"{name!r} is the target, so it cannot also be given.")
        basis = Basis(history, self._horizon, self._given, bins=self._bins, n_threads=self._n_threads)
        target = Target.learn(self._target, history, basis._encoded.alphabets, among)
        return CRFProblem.of(basis, target, history, among, self._lookahead, self._max_features)

    def _search_on(self, problem: Problem) -> Search:
        if self._l1 == "cv":
            raise ValueError("l1='cv' runs many discoveries: use pulse.CRF for it.")
        return Significance(problem) if self._l1 == "significant" else Lasso(problem, float(self._l1) * problem.n_rows)
