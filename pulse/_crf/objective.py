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
        return self._search.screen(weights, n_plus)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        return self._search.optimize(weights)
