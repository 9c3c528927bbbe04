"""Proposing: which of a fitted feature's many neighbours are worth fitting.

A neighbour holds on a sliver of steps more than its feature, or on a sliver fewer. The errors in that sliver tell
whether the feature's weight belongs there.
"""

from collections.abc import Container, Iterator

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._search.batches import NOTHING, extended
from pulse._search.candidates import Candidates
from pulse._search.costs import Costs
from pulse._search.moves import each_with_the_rest
from pulse._search.problem import Fit, Key
from pulse._shards.vectors import RowVectors

MOVES_PER_CONDITION = 2  # so that both ends of a window can move in one round
MIN_SLIVER_NATS = 2  # below this, what a sliver would gain with a weight of its own is chance


def promising_moves(
    candidates: Candidates, costs: Costs, fit: Fit, explored: Container[Key], residuals: RowVectors
) -> Iterator[Key]:
    """For each condition of the features that are not `explored`, its best neighbours."""
    neighbours = candidates.vocabulary.neighbours
    choices = [
        (key, weight, [extended(rest, other) for other in neighbours(condition)])
        for key, weight in zip(fit.keys, fit.weights.tolist(), strict=True)
        if key not in explored
        for condition, rest in each_with_the_rest(key[0])
    ]
    offers = {ids: NOTHING for (own, _), _, moves in choices for ids in (own, *moves)}
    sums: dict[Ids, np.ndarray] = {}
    for batch, table in candidates.tables(offers, residuals):
        sums.update(zip(batch.parents, table.reshape(len(table), 2, -1), strict=True))
    for (own, term), weight, moves in choices:
        slivers = np.reshape([sums[ids][:, term] for ids in moves], (-1, 2)) - sums[own][:, term]
        margins = _gains(slivers[:, 0], slivers[:, 1], weight) - [costs(ids) - costs(own) for ids in moves]
        best = np.argsort(-margins, kind="stable")[:MOVES_PER_CONDITION]
        yield from ((moves[move], term) for move in best if margins[move] > 0)


def _gains(gradients: np.ndarray, variances: np.ndarray, weight: float) -> np.ndarray:
    """In nats, by Bennett's bound. Both sums are negative for a sliver that is given up."""
    pull = -gradients * np.sign(weight)  # positive where the errors ask for the move
    size = np.maximum(np.abs(variances), 1e-9)
    shift = weight * np.sign(variances)
    at_own_weight = -gradients * weight - size * (np.expm1(shift.clip(max=50)) - shift)
    at_best_weight = (size + np.abs(pull)) * np.log1p(np.abs(pull) / size) - np.abs(pull)
    return np.where((pull > 0) & (at_best_weight > MIN_SLIVER_NATS), at_best_weight, at_own_weight)
