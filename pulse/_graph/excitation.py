"""Which events set off which: a Hawkes process, whose kernels are the few windows that pay."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import cast

import numpy as np

from pulse._basis import Basis
from pulse._discovery import NPlus, Round, Weights, grow_and_shrink
from pulse._execution.workers import Held
from pulse._expansion import AllLags
from pulse._features import Condition, Feature, Window
from pulse._graph.excitation_shards import Cause, Occurrences, Rates, Trigger, distinct_rows, exposures, window_sums
from pulse._graph.mixture import Fit, Mixture
from pulse._search.costs import FALSE_ALARM_RATE
from pulse._search.redundancy import MIN_GAIN_SHARE
from pulse._shards.encoded import EncodedLog

SUMS_AT_ONCE = 2**23  # in one pass, which otherwise serves all targets
MIN_ROUND_GAIN = 1  # in nats: with less, a round has only traded a window for one much like it
MIN_COST_CUT = 0.3  # in nats: a smaller one is not worth another round for every target


@dataclass
class TargetFit:
    exposures: np.ndarray  # triggers x bands
    n_steps: float
    causes: Sequence[Cause] = ()
    fit: Fit | None = None  # for the causes
    mixture: Mixture | None = None  # likewise
    is_settled: bool = False

    @property
    def rates(self) -> Rates:
        assert self.fit is not None
        return Rates(self.causes, self.fit.offspring / self.exposures_of(self.causes))

    def exposures_of(self, causes: Sequence[Cause]) -> np.ndarray:
        """After that of the base rate."""
        return np.array([self.n_steps, *(self.exposures[trigger, first:past].sum() for trigger, first, past in causes)])


class Excitation:
    """A `PreparedObjective`: all targets' negative log-likelihood, plus a cost for each window.

    A feature is one trigger's count in a run of bands, and its weight is the number of events that it accounts for.
    A target is settled once a round does not lower its part.
    """

    def __init__(
        self, log: EncodedLog, triggers: Sequence[Trigger], occurrences: Held[Occurrences], are_censored: Sequence[bool]
    ) -> None:
        self._workers = log.workers
        self._shards = log.parts, occurrences
        self._triggers = triggers
        self._n_bands = max(len(trigger.edges) - 1 for trigger in triggers)
        totals = self._workers.total(partial(exposures, triggers, self._n_bands), *self._shards)
        self.targets = [TargetFit(totals[int(each), 1:], totals[int(each), 0, 0]) for each in are_censored]
        # Runs of bands overlap so much that chance favours them about as often as it does single bands.
        self._cost_of_first_edge = math.log(len(self.targets) * len(triggers) * self._n_bands / FALSE_ALARM_RATE)
        self.cost = self._cost_of_first_edge

    def run(self) -> None:
        self._refit({target: {} for target in range(len(self.targets))})
        basis = cast(Basis, range(len(self._triggers)))  # AllLags only hands it on
        grow_and_shrink(basis, AllLags(), self, on_round=self._say)

    def keep(self, are_kept: Sequence[np.ndarray], n_edges: int) -> None:
        """Refits each target without its other causes. Only `n_edges` are now left to lower the cost."""
        self.cost = self._cost_among(n_edges)
        starts = {}
        for number, (target, is_kept) in enumerate(zip(self.targets, are_kept, strict=True)):
            if target.fit:
                starts[number] = dict(compress(zip(target.causes, target.fit.offspring[1:], strict=True), is_kept))
                target.fit = None  # so that a worse fit replaces it
        self._refit(starts)

    def screen(self, weights: Weights, n_plus: NPlus) -> Iterator[Feature]:
        """For each target, the best window of each trigger."""
        unsettled = [number for number, target in enumerate(self.targets) if not target.is_settled]
        n_at_once = max(SUMS_AT_ONCE // (len(self._triggers) * self._n_bands**2), 1)
        for first in range(0, len(unsettled), n_at_once):
            models = {number: self.targets[number].rates for number in unsettled[first : first + n_at_once]}
            sums = self._workers.total(partial(window_sums, self._triggers, self._n_bands, models), *self._shards)
            for number, of_target in zip(models, sums, strict=True):
                causes = _promising(of_target, self.targets[number].exposures, MIN_GAIN_SHARE * self.cost)
                yield from (_feature(cause, number) for cause in dict.fromkeys(self._with_controls(causes)))

    def _with_controls(self, causes: Iterable[Cause]) -> Iterator[Cause]:
        """High readings must do better than any reading in their window, or they only show that a sensor was on."""
        for cause in causes:
            yield cause
            if (control := self._triggers[cause.trigger].control) is not None:
                yield cause._replace(trigger=control)

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        starts: dict[int, dict[Cause, float]] = {number: {} for number in range(len(self.targets))}
        for feature, offspring in weights.items():
            cause, number = _cause_and_target(feature)
            starts[number][cause] = offspring
        for number, target in enumerate(self.targets):
            target.is_settled = len(starts[number]) == len(target.causes)
        self._refit({number: start for number, start in starts.items() if not self.targets[number].is_settled})
        self._lower_cost()
        return dict(self._weights()), sum(self._value(each.fit) for each in self.targets if each.fit)

    def _cost_among(self, n_edges: int) -> float:
        """As Benjamini and Hochberg do: with k edges, each may be k times as likely to be chance.

        Noise gives an edge as seldom as before, and the share of false edges stays as small.
        """
        return self._cost_of_first_edge - math.log(max(n_edges, 1))

    def _lower_cost(self) -> None:
        n_edges = sum(len({cause.trigger for cause in target.causes}) for target in self.targets)
        if (cost := self._cost_among(n_edges)) < self.cost - MIN_COST_CUT:
            self.cost = cost
            for target in self.targets:
                target.is_settled = target.fit is None

    def _value(self, fit: Fit | None) -> float:
        return fit.loss + self.cost * (np.count_nonzero(fit.offspring) - 1) if fit else math.inf

    def _refit(self, starts: Mapping[int, Mapping[Cause, float]]) -> None:
        causes = {number: list(start) for number, start in starts.items()}
        shards = self._workers.map(partial(distinct_rows, self._triggers, causes), *self._shards)
        for (number, start), *of_shards in zip(starts.items(), *shards, strict=True):
            target = self.targets[number]
            designs, counts = map(np.concatenate, zip(*of_shards, strict=True))
            if not len(counts):
                target.is_settled = True
                continue
            densities = designs / target.exposures_of(causes[number])
            base = target.fit.offspring[0] if target.fit else counts.sum()
            # An EM step cannot move a weight from zero.
            offspring = np.array([base, *(weight or 1.0 for weight in start.values())])
            fit = Mixture(densities, counts).eliminate(offspring, self.cost)
            kept = np.flatnonzero(fit.offspring)
            gain = self._value(target.fit) - self._value(fit)
            target.is_settled = gain < MIN_ROUND_GAIN
            if gain > 0:
                target.causes = [causes[number][column - 1] for column in kept[1:]]
                target.fit = fit._replace(offspring=fit.offspring[kept])
                target.mixture = Mixture(densities[:, kept], counts)

    def _weights(self) -> Iterable[tuple[Feature, float]]:
        for number, target in enumerate(self.targets):
            if target.fit:
                features = (_feature(cause, number) for cause in target.causes)
                yield from zip(features, target.fit.offspring[1:].tolist(), strict=True)

    def _say(self, result: Round) -> None:
        n_unsettled = sum(not target.is_settled for target in self.targets)
        self._workers.say(f"{result.n_candidates:,} tried, {result.n_features:,} kept, {n_unsettled:,} targets to go")


def _promising(sums: np.ndarray, exposures: np.ndarray, min_gain: float) -> Iterator[Cause]:
    """Each trigger's best window, if it would gain enough.

    The gain is exact where count / rate is the same at all events that the window reaches.
    """
    triggers = np.flatnonzero((sums[:, 0] > exposures).any(axis=1))
    n_bands = exposures.shape[1]
    first, past = np.triu_indices(n_bands + 1, 1)
    pulls, exposed = (np.pad(each[triggers].cumsum(axis=1), [(0, 0), (1, 0)]) for each in (sums[:, 0], exposures))
    corners = np.pad(sums[triggers, 1:].cumsum(axis=1).cumsum(axis=2), [(0, 0), (1, 0), (1, 0)])
    pull = pulls[:, past] - pulls[:, first]
    squares = corners[:, past, past] - 2 * corners[:, first, past] + corners[:, first, first]
    ratio = np.maximum(pull / np.maximum(exposed[:, past] - exposed[:, first], 1), 1)
    # Rounding in the running sums must not pass for many events.
    n_events = pull**2 / np.maximum(squares, 1e-12 * corners[:, past, past] + 1e-300)
    gains = n_events * (np.log(ratio) - 1 + 1 / ratio)
    for trigger, of_windows in zip(triggers.tolist(), gains, strict=True):
        best = of_windows.argmax()
        if of_windows[best] > min_gain:
            yield Cause(trigger, int(first[best]), int(past[best]))


def _feature(cause: Cause, target: int) -> Feature:
    """Triggers and targets serve as channels, by their numbers, and bands as lags."""
    return Feature((Condition(cause.trigger, Window(*cause[1:]), None),), (Condition(target, 0, None),))


def _cause_and_target(feature: Feature) -> tuple[Cause, int]:
    """The inverse of `_feature`."""
    (condition,) = feature.conditions
    (outcome,) = feature.outcome
    return Cause(cast(int, condition.channel), *condition.lag), cast(int, outcome.channel)
