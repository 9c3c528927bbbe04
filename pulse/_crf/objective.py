"""The CRF's settings, as an objective for `pulse.discover`."""

from typing import Any

from pulse._basis import Basis
from pulse._crf.problem import CRFProblem
from pulse._data.history import History, source_of
from pulse._data.timescale import Horizon
from pulse._discovery import NPlus, Weights
from pulse._execution import workers_for
from pulse._features import Feature
from pulse._model.preparing import Task, search_for, spelt_out
from pulse._search.settings import Names, Settings


class CRFObjective:
    """The penalised likelihood that `pulse.CRF` minimises, for use with `pulse.discover`.

    It takes the CRF's arguments, except `expansion`, `verbose`, `l1="cv"` and those that describe a frame.
    Intercepts are not features.
    """

    def __init__(self, target: Names, horizon: Horizon, **settings: Any) -> None:
        self._target = target
        self._settings = Settings(horizon, **settings)

    def prepare(self, history: History) -> Basis:
        source = source_of(history)
        workers = workers_for(source, self._settings.n_threads, self._settings.client)
        source.scan(workers)
        target, settings = spelt_out(self._target, self._settings, source)
        self._search = search_for(Task(source, target, settings, workers, CRFProblem.prepare).problem())
        return self._search.basis()

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        return self._search.screen(self._scaled(weights), n_plus)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        optimum, value = self._search.optimize(self._scaled(weights))
        return {feature: weight * self._search.unit(feature) for feature, weight in optimum.items()}, value

    def _scaled(self, weights: Weights) -> Weights:
        return {feature: weight / self._search.unit(feature) for feature, weight in weights.items()}
