"""Tests the features of all targets, allowing for dependent rows, whatever the model that they belong to.

A feature is trusted once it has passed, or if it needs no test. Until then it is a suspect.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from pulse._data.source import Source
from pulse._dependence import cycles
from pulse._dependence.axes import Axis, axes_of
from pulse._dependence.fitted_axes import cycle_search
from pulse._dependence.sums import CONTRASTS_AT_ONCE, unpacked
from pulse._dependence.witnesses import Witnesses
from pulse._execution.workers import Held, Workers
from pulse._shards.places import Place, Places

TARGETS_AT_ONCE = 16  # in one pass; it bounds the memory of their sums


class Outline(NamedTuple):
    """A target in one shard, to be searched for cycles."""

    steps: np.ndarray  # in order, at which it is not 0
    values: np.ndarray | None  # there, if not 1
    bin_steps: int  # so many are best added up, for a spectrum over the shard's steps


Outlines = Mapping[int, Callable[..., Outline]]  # by the numbers of their trials


class Trial(Protocol):
    """One target's features. A function of a shard takes its place, and then its part of each of the `shards`."""

    @property
    def is_exempt(self) -> np.ndarray:
        """Per feature, whether it needs no test, since it makes no edge between two nodes."""
        ...

    def outline(self) -> Callable[..., Outline]:
        """The function of a shard that gives it."""
        ...

    def sums(self, is_trusted: np.ndarray, axes: Sequence[Axis]) -> Callable[..., np.ndarray]:
        """The function of a shard that gives `column_sums` under a fit of the trusted features alone.

        The first row is of all steps, and then each other feature has one.
        """
        ...

    def gains(self, features: np.ndarray, of_scores: np.ndarray) -> np.ndarray:
        """These features' nats within neighbourhoods, on independent rows. `of_scores` are those of `sums`, signed."""
        ...


def trusted_features(
    trials: Sequence[Trial], cost: float, source: Source, places: Places, shards: Sequence[Held[Any]], workers: Workers
) -> list[np.ndarray]:
    """Per trial and feature, whether it is worth the cost beside the features that are trusted already.

    Beside all of the others, false features would vouch for each other: together they absorb a drift or a cycle.
    """
    trusted = [trial.is_exempt for trial in trials]
    outlines = {number: trial.outline() for number, trial in enumerate(trials) if not trusted[number].all()}
    axes = _axes(outlines, source, places, shards, workers)

    waiting = list(outlines)
    while waiting:
        numbers = waiting[:TARGETS_AT_ONCE]
        waiting = waiting[TARGETS_AT_ONCE:]
        functions = [trials[number].sums(trusted[number], axes[number]) for number in numbers]
        for number, table in zip(numbers, workers.totals(functions, places.shards, *shards), strict=True):
            suspects = np.flatnonzero(~trusted[number])
            passes = _are_significant(trials[number], suspects, table, axes[number], cost)
            trusted[number][suspects] = passes
            if passes.any() and not passes.all():
                waiting.append(number)
    return trusted


def _axes(
    outlines: Outlines, source: Source, places: Places, shards: Sequence[Held[Any]], workers: Workers
) -> dict[int, list[Axis]]:
    """Each target's, with the cycles that it has in the log's steps, and in its times or its episodes' ages."""
    periods = workers.map(partial(_periods_in_first_steps, outlines), places.shards, *shards)[0]
    axes = {number: axes_of(source, places, periods[number]) for number in outlines}
    if search := cycle_search(source, places):
        numbers = list(outlines)
        for first in range(0, len(numbers), TARGETS_AT_ONCE):
            some = numbers[first : first + TARGETS_AT_ONCE]
            functions = [partial(_by_block, outlines[number], search.bins) for number in some]
            for number, series in zip(some, workers.totals(functions, places.shards, *shards), strict=True):
                axes[number] += search.axes([series])
    return axes


def _periods_in_first_steps(outlines: Outlines, place: Place, *shard: Any) -> dict[int, list[float]]:
    if place.steps.start:
        return {}
    periods = {}
    for number, outline in outlines.items():
        steps, values, width = outline(place, *shard)
        series = np.bincount(steps // width, values, minlength=len(place.steps) // width)[: cycles.MAX_STEPS]
        periods[number] = [width * period for period in cycles.periods([series], len(series))]
    return periods


def _by_block(outline: Callable[..., Outline], axis: Axis, place: Place, *shard: Any) -> np.ndarray:
    steps, values, _ = outline(place, *shard)
    blocks = np.floor(axis.positions(place, steps)) % axis.n_blocks
    return np.bincount(blocks.astype(int), values, minlength=axis.n_blocks).astype(float)


def _are_significant(
    trial: Trial, suspects: np.ndarray, table: np.ndarray, axes: Sequence[Axis], cost: float
) -> np.ndarray:
    passes = np.empty(len(suspects), bool)
    for first in range(0, len(suspects), CONTRASTS_AT_ONCE):
        some = slice(first, first + CONTRASTS_AT_ONCE)
        of_features = table[1:][some]
        sums = unpacked(np.broadcast_to(table[0], of_features.shape), of_features, axes)
        witnesses = Witnesses(sums, axes)
        gains = trial.gains(suspects[some], witnesses.signs * witnesses.gains)
        # An event may open every episode. But keeping to a cycle is no excuse, or all nodes with it would be joined.
        are_excused = witnesses.are_calendars & np.array([[axis.kind == "age"] for axis in axes])
        costs = np.full(len(gains), cost)
        passes[some] = (gains > cost) & witnesses.withstand(costs, gains, are_excused, lone_costs=costs)
    return passes
