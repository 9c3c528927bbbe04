"""The CRF's settings, as an objective for `pulse.discover`."""

from typing import Any

from pulse._basis import Basis
from pulse._crf.problem import CRFProblem
from pulse._data.history import History, require_history
from pulse._discovery import NPlus, Weights
from pulse._features import Feature
from pulse._model.preparing import search_for
from pulse._search.settings import Names, Settings


class CRFObjective:
    """The penalised likelihood that `pulse.CRF` minimises, for use with `pulse.discover`.

    It takes the CRF's arguments, except `expansion`, `verbose` and `l1="cv"`. Intercepts are not features.
    """

    def __init__(self, target: Names, horizon: int, **settings: Any) -> None:
        self._target, self._settings = target, Settings(horizon, **settings)

    def prepare(self, history: History) -> Basis:
        workers = require_history(history)._workers(self._settings.n_threads, self._settings.client)
        self._search = search_for(CRFProblem.prepare(history, self._target, self._settings, workers))
        return self._search.prepare(history)

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        return self._search.screen(self._scaled(weights), n_plus)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        optimum, value = self._search.optimize(self._scaled(weights))
        return {feature: weight * self._search.unit(feature) for feature, weight in optimum.items()}, value

    def _scaled(self, weights: Weights) -> Weights:
        return {feature: weight / self._search.unit(feature) for feature, weight in weights.items()}
