"""The edges into a numeric channel that has a reading only now and then, from a search for rules of one condition."""

from collections.abc import Hashable

import numpy as np

from pulse._expansion import AllLags
from pulse._graph.edge import Edge
from pulse._graph.nodes import is_quiet_value, node_name
from pulse._limits import MAX_LINEAR_FEATURES
from pulse._regression.problem import RegressionProblem
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._shards.encoded import EncodedLog
from pulse._shards.labels import Labels
from pulse._targets.number import NumericTarget
from swar._kernels.intervals import FOREVER

SETTINGS = Settings(horizon=1, max_order=1, max_features=MAX_LINEAR_FEATURES)  # the shards know the true horizon


def edges_into_readings(log: EncodedLog, channel: Hashable, n_targets: int) -> list[Edge]:
    """An edge has the strength of all its source's rules, and the middle lag of the strongest."""
    atoms = log.vocabulary.atoms
    target = NumericTarget.learn(channel, log.source, log.workers, ())
    basis = atoms.basis(known_now=[])
    is_quiet = np.array([is_quiet_value(log.source, *pair) for pair in atoms.pairs], bool)
    basis = basis[~is_quiet[atoms.locate(basis)[1]]]
    problem = RegressionProblem(Labels(log, target), basis, target.terms, SETTINGS, n_targets=n_targets)
    search = Search(Significance(problem))
    search.run(AllLags())
    rules = zip(search.loss().strengths(search.fit.x).tolist(), search.fit.keys, strict=True)
    edges: dict[str, Edge] = {}
    for strength, ((condition,), _) in sorted(rules, reverse=True):
        predicate = log.vocabulary.predicate(condition)
        name, _, value = predicate.event.condition
        lags = predicate.lags
        if lags.stop == FOREVER or name == log.source.schema.episode:  # it only allows for episodes that differ
            continue
        source = str(name) if atoms.alphabets[name].numeric else node_name(name, value)
        edge = edges.get(source, Edge(source, str(channel), (lags[0] + lags[-1]) // 2, 0))
        edges[source] = edge._replace(strength=edge.strength + strength)
    return list(edges.values())
