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
    """The penalised likelihood that `CRF` minimises, as an `Objective` for `discover`.

    Parameters
    ----------
    target
        What to predict, as for `CRF`.
    horizon
        How far back rules may look, as for `CRF`.
    **settings
        The other arguments of `CRF`, except `expansion`, `verbose`, `episode`, `time`, `step` and `l1="cv"`.

    Notes
    -----
    Intercepts are fitted, but are not among the features. Unlike a `CRF`, it takes rows to be independent, with no
    review of its rules afterwards, and it does not refine the cuts of its thresholds.
    """

    def __init__(self, target: Names, horizon: Horizon, **settings: Any) -> None:
        self._target = target
        self._settings = Settings(horizon, **settings)

    def prepare(self, history: History) -> Basis:
        """Take in the log, before any other call.

        Parameters
        ----------
        history
            The log to fit.

        Returns
        -------
        Basis
            The conditions that features may be built from.
        """
        source = source_of(history)
        workers = workers_for(source, self._settings.n_threads, self._settings.client)
        source.scan(workers)
        target, settings = spelt_out(self._target, self._settings, source)
        self._search = search_for(Task(source, target, settings, workers, CRFProblem.prepare).problem())
        return self._search.basis()

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        """Choose the candidates that are worth a try.

        Parameters
        ----------
        weights
            The weight of each `Feature` that is kept so far.
        n_plus
            The expansion, as a function from conjunctions to pairs of a parent and the conditions that may extend it.

        Returns
        -------
        list of Feature
            The candidates that could earn a weight.
        """
        return self._search.screen(self._scaled(weights), n_plus)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        """Fit the weights of some features.

        Parameters
        ----------
        weights
            Each `Feature`, with the weight to start from.

        Returns
        -------
        weights : dict
            The fitted weights, by feature, without the features that do not pay for themselves.
        value : float
            The objective's value there.
        """
        optimum, value = self._search.optimize(self._scaled(weights))
        return {feature: weight * self._search.unit(feature) for feature, weight in optimum.items()}, value

    def _scaled(self, weights: Weights) -> Weights:
        return {feature: weight / self._search.unit(feature) for feature, weight in weights.items()}
