"""Features that may be one. A search cannot see that, since the one gains nothing while the others are fitted."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._limits import MAX_ORDER
from pulse._search.groups import GroupTable
from pulse._search.moves import each_with_the_rest
from pulse._search.problem import Key
from pulse._search.scrutiny import ModelLoss
from pulse._search.search import Search

MIN_JOINT_SHARE = 0.75  # of two features' outcomes. With fewer in common, each does something alone
MIN_COVERED_SHARE = 0.75  # of a conjunction's rows. With fewer, the features that extend it say something more


class Union(NamedTuple):
    """One feature, to be tried in place of several."""

    key: Key
    weight: float  # to start from
    parts: list[Key]


def unions(search: Search) -> list[Union]:
    """The unions worth trying. Each is of features that have one term and one sign."""
    alike: dict[tuple[int, bool], dict[Ids, float]] = {}
    for (ids, term), weight in search.fit.weights_by_key().items():
        alike.setdefault((term, weight > 0), {})[ids] = weight
    found = {}
    for (term, raises), weights in alike.items():
        for ids, parts, weight in [*_joins(search, weights, term, raises), *_common_parts(search, weights)]:
            found[ids, term] = Union((ids, term), weight, [(part, term) for part in parts])
    return list(found.values())


def _joins(
    search: Search, weights: dict[Ids, float], term: int, raises: bool
) -> Iterator[tuple[Ids, list[Ids], float]]:
    """Where an outcome needs two rare events, large weights on each fit as well as one on both."""
    problem = search.problem
    groups = cast(ModelLoss, search.loss()).groups
    if problem.is_numeric or groups.has_scalars or len(weights) < 2:
        return
    conjunctions = list(weights)
    columns = np.array([groups.columns[ids] for ids in conjunctions])
    is_favoured = problem.terms.classes[[term]].toarray()[0] == raises
    shared = groups.total(partial(_shared_outcomes, columns, is_favoured))
    own = shared.diagonal()
    for partners in shared > MIN_JOINT_SHARE * np.maximum.outer(own, own):
        parts = [conjunctions[partner] for partner in np.flatnonzero(partners)]
        ids = tuple(sorted({condition for part in parts for condition in part}))
        if len(parts) > 1 and len(ids) <= (problem.settings.max_order or MAX_ORDER):
            yield ids, parts, sum(weights[part] for part in parts)


def _shared_outcomes(columns: np.ndarray, is_favoured: np.ndarray, table: GroupTable) -> np.ndarray:
    """For each two conjunctions, the steps of the favoured classes on which both hold."""
    return table.design.take(columns).cross_products(table.steps_of(is_favoured))


def _common_parts(search: Search, weights: dict[Ids, float]) -> Iterator[tuple[Ids, list[Ids], float]]:
    """Features that differ in one condition may share out the rows of the rest among them."""
    supports = search.strategy.candidates.supports
    extensions: dict[Ids, list[Ids]] = {}
    for ids in weights:
        for _, rest in each_with_the_rest(ids):
            extensions.setdefault(rest, []).append(ids)
    for rest, parts in extensions.items():
        if rest and len(parts) > 1 and sum(supports(parts)) > MIN_COVERED_SHARE * supports([rest])[0]:
            yield rest, parts, float(np.mean([weights[part] for part in parts]))
