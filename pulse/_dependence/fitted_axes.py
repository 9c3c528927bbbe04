"""All the axes along which a fit's errors may depend on each other, with the cycles that those errors show."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._data.source import Source
from pulse._dependence import cycles
from pulse._dependence.axes import Axis, Ruler, along_age, along_time, axes_of
from pulse._dependence.sums import Contrast, cells_at, contrast_sums
from pulse._shards.labels import Labels
from pulse._shards.places import Place, Places
from pulse._shards.vectors import RowVectors, ShardVectors

MAX_TERMS = 8  # whose errors are searched for cycles


class CycleSearch(NamedTuple):
    """Looks for cycles in sums by bins of time or of age, which all episodes share."""

    ruler: Ruler
    width: float  # of a bin

    @property
    def bins(self) -> Axis:
        return self.ruler.axis("time", math.ceil(self.ruler.length / self.width), self.width)

    def axes(self, series: Iterable[np.ndarray]) -> list[Axis]:
        return [self.ruler.found_cycle(period, self.width) for period in cycles.periods(series, self.bins.n_blocks)]


def cycle_search(source: Source, places: Places) -> CycleSearch | None:
    """None for one episode without times, whose cycles can only keep to its steps."""
    if ruler := along_time(places):
        n_bins = ruler.length / ruler.step if ruler.step else source.n_events
    elif source.n_episodes > 1:
        ruler = along_age(places)
        n_bins = places.longest_episode
    else:
        return None
    return CycleSearch(ruler, ruler.length / n_bins * math.ceil(n_bins / cycles.MAX_STEPS))


def axes_for(labels: Labels, errors: RowVectors, terms: Sequence[int]) -> list[Axis]:
    """Cycles may keep to the log's steps, to its times or to its episodes' ages. The first terms matter most."""
    log = labels.encoded
    places = log.places
    terms = list(dict.fromkeys(terms))[:MAX_TERMS]
    periods = log.workers.total(partial(_periods_in_first_steps, terms), errors.shards, places.shards)
    axes = axes_of(log.source, places, periods)
    if search := cycle_search(log.source, places):
        (sums,) = contrast_sums(labels, errors, [Contrast((), (), term) for term in terms], [search.bins])
        axes += search.axes(sums.parent_by_block[0].error)
    return axes


def _periods_in_first_steps(terms: Sequence[int], errors: ShardVectors, place: Place) -> list[float]:
    """The periods in the log's first shard. Any other shard gives an empty list, so that they add up to those."""
    if place.steps.start:
        return []
    cells = cells_at(np.arange(min(len(place.steps), cycles.MAX_STEPS)), errors)
    return cycles.periods((np.append(errors.column(term), 0)[cells] for term in terms), len(cells))
