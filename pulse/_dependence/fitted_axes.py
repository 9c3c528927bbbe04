"""All the axes along which a fit's errors may depend on each other, with the cycles that those errors show."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pulse._dependence import cycles
from pulse._dependence.axes import MAX_PHASES, Axis, Ruler, along_age, along_time, axes_of
from pulse._dependence.sums import Contrast, cells_at, contrast_sums
from pulse._shards.labels import Labels
from pulse._shards.places import Place
from pulse._shards.vectors import RowVectors, ShardVectors

MAX_TERMS = 8  # whose errors are searched for cycles


def axes_for(labels: Labels, errors: RowVectors, terms: Sequence[int]) -> list[Axis]:
    """Cycles may keep to the log's steps, to its times or to its episodes' ages. The first terms matter most."""
    log = labels.encoded
    places = log.places
    terms = list(dict.fromkeys(terms))[:MAX_TERMS]
    periods = log.workers.map(partial(_periods_in_first_steps, terms), errors.shards, places.shards)[0]
    axes = axes_of(log.source, places, periods)
    has_episodes = log.source.n_episodes > 1
    if time := along_time(places):
        n_bins = time.length / time.step if time.step else log.source.n_events
        axes += _cycles_along(time, n_bins, labels, errors, terms)
    elif has_episodes:
        axes += _cycles_along(along_age(places), places.longest_episode, labels, errors, terms)
    return axes


def _periods_in_first_steps(terms: Sequence[int], errors: ShardVectors, place: Place) -> list[float]:
    if place.steps.start:
        return []
    cells = cells_at(np.arange(min(len(place.steps), cycles.MAX_STEPS)), errors)
    return cycles.periods((np.append(errors.column(term), 0)[cells] for term in terms), len(cells))


def _cycles_along(
    ruler: Ruler, most_bins: float, labels: Labels, errors: RowVectors, terms: Sequence[int]
) -> Iterator[Axis]:
    width = ruler.length / most_bins * math.ceil(most_bins / cycles.MAX_STEPS)
    bins = ruler.axis("time", math.ceil(ruler.length / width), width)
    (sums,) = contrast_sums(labels, errors, [Contrast((), (), term) for term in terms], [bins])
    for period in cycles.periods(sums.parent_by_block[0][..., 1], bins.n_blocks):
        yield ruler.cycle(period * width, min(math.ceil(period), MAX_PHASES))
