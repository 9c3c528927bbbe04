"""Estimates of hidden factors that move several series at once."""

import math

import numpy as np

from pulse._graph.series_selection import Moments
from pulse._graph.series_shards import Layout

MIN_SERIES_SHARING = 2.5  # a blend of only two series cannot be told from an edge from each of them


def lagged_factors(layout: Layout, errors: np.ndarray, n_rows: int, usable: np.ndarray) -> np.ndarray:
    """Each factor at each lag, as a blend of the layout's columns: columns x lagged factors.

    A factor is a principal component of the errors of the `usable` targets that is larger than chance makes any.
    """
    deviations = np.sqrt(errors.diagonal()[usable])
    sizes, components = np.linalg.eigh(errors[np.ix_(usable, usable)] / np.outer(deviations, deviations))
    largest_by_chance = (1 + math.sqrt(len(usable) / n_rows)) ** 2  # Marchenko and Pastur's edge
    n_sharing = 1 / (components**4).sum(axis=0)
    components = components[:, (sizes > largest_by_chance) & (n_sharing > MIN_SERIES_SHARING)]
    blends = np.zeros((layout.n_series, components.shape[1]))
    blends[usable] = components / deviations[:, None]
    return np.kron(np.eye(layout.horizon + 1)[:, 1:], blends)


def with_factors(moments: Moments, factors: np.ndarray) -> Moments:
    """With these blends as further columns."""
    overlaps = moments.gram @ factors
    return moments._replace(gram=np.block([[moments.gram, overlaps], [overlaps.T, factors.T @ overlaps]]))
