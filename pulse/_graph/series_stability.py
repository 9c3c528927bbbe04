"""Tells an edge from a correction, which is only chosen to cancel a part of some true source or of a hidden factor."""

from collections.abc import Sequence

import numpy as np

from pulse._graph.series_factors import Factors
from pulse._graph.series_selection import Moments, Selection, nats
from pulse._search.quadratic import with_ridge


def evidence_alone(
    moments: Moments, weights: np.ndarray, n_series: int, fits: Sequence[tuple[Selection, Factors]]
) -> np.ndarray:
    """For each of the weights, the nats that its series adds to the target's own past, with no other source.

    Nobody knows how many factors there are, so it is the least under all of the `fits`, as in Leamer's extreme bounds.
    It is 0 if under any of them the series pulls the other way.
    """
    least = np.where(weights != 0, np.inf, 0)
    for selection, factors in fits:
        gram = factors.removed_from(moments.gram)
        pulls = gram @ selection.responses
        for target, of_target in enumerate(weights.T):
            chosen = np.flatnonzero(of_target)
            overlaps = with_ridge(gram[np.ix_(chosen, chosen)])
            series = chosen % n_series
            for source in np.unique(series):
                is_source = series == source
                is_own = (series == target) & ~is_source
                rise = _rise(overlaps, pulls[chosen, target], is_source, is_own, of_target[chosen])
                evidence = nats(rise * selection.precision[target, target], moments.n_rows)
                least[chosen[is_source], target] = np.minimum(least[chosen[is_source], target], evidence)
    return least


def _rise(
    gram: np.ndarray, pulls: np.ndarray, is_source: np.ndarray, is_own: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """In the sum of squared errors, without the source's columns, beside the target's own."""
    projections = np.linalg.solve(gram[np.ix_(is_own, is_own)], gram[np.ix_(is_own, is_source)])
    new_pulls = pulls[is_source] - pulls[is_own] @ projections
    new_gram = gram[np.ix_(is_source, is_source)] - gram[np.ix_(is_source, is_own)] @ projections
    agrees = new_pulls @ weights[is_source] > 0
    return agrees * new_pulls @ np.linalg.solve(new_gram, new_pulls)
