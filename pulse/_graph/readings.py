"""The edges into a numeric channel that has a reading only now and then, from a search for rules of one condition."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from pulse._conditions.predicate import Clause
from pulse._conditions.vocabulary import Packed
from pulse._expansion import AllLags
from pulse._features import Condition
from pulse._graph.delays import fine_edges, median_lag
from pulse._graph.edge import Edge
from pulse._graph.nodes import is_quiet_value, node_name
from pulse._limits import MAX_LINEAR_FEATURES
from pulse._regression.problem import RegressionProblem
from pulse._search.costs import Costs
from pulse._search.review import reviewed
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._shards.encoded import EncodedLog
from pulse._shards.event_parts import EventPart
from pulse._shards.labels import Labels
from pulse._targets.number import NumericTarget
from swar._kernels.intervals import FOREVER

SETTINGS = Settings(horizon=1, max_order=1, max_features=MAX_LINEAR_FEATURES)  # the shards know the true horizon


def edges_into_readings(log: EncodedLog, channel: Hashable, n_targets: int) -> list[Edge]:
    """An edge has the strength of all its source's rules, and the delay of the strongest."""
    problem = _problem(log, channel, n_targets)
    search = Search(Significance(problem))
    search.run(AllLags())
    search = reviewed(search, AllLags())
    costs = Costs(problem, strictness=1)
    alphabets = log.vocabulary.atoms.alphabets
    rules = zip(search.loss().strengths(search.fit.x).tolist(), search.fit.keys, strict=True)
    edges: dict[str, Edge] = {}
    for strength, (ids, _) in sorted(rules, reverse=True):
        predicate = log.vocabulary.predicate(ids[0])
        name, _, value = predicate.event.condition
        has_delay = predicate.lags.stop != FOREVER and name != log.source.schema.episode
        if has_delay and strength > costs(ids):  # else it only corrects other rules
            source = str(name) if alphabets[name].numeric else node_name(name, value)
            if source not in edges:
                edges[source] = Edge(source, str(channel), _delay(log, channel, predicate.clause(alphabets)), 0)
            edges[source] = edges[source]._replace(strength=edges[source].strength + strength)
    return list(edges.values())


def _problem(log: EncodedLog, channel: Hashable, n_targets: int) -> RegressionProblem:
    atoms = log.vocabulary.atoms
    target = NumericTarget(channel).standardised(log.source, log.workers, ())
    basis = atoms.basis(known_now=[])
    is_quiet = np.array([is_quiet_value(log.source, *pair) for pair in atoms.pairs], bool)
    basis = basis[~is_quiet[atoms.locate(basis)[1]]]
    return RegressionProblem(Labels(log, target), basis, target.terms, SETTINGS, n_targets=n_targets)


def _delay(log: EncodedLog, channel: Hashable, clause: Clause) -> int:
    """The median lag at which the channel's readings see the clause's events."""
    vocabulary = log.vocabulary
    alphabet = vocabulary.atoms.alphabets[channel]
    any_reading = vocabulary.pack([vocabulary.ids([Condition(channel, 0, alphabet.interval(0, len(alphabet.labels)))])])
    atoms = vocabulary.atoms.spans[clause.channel].start + np.array(clause.positions, np.int64)
    edges = fine_edges([clause.lags.start, clause.lags.stop])
    return median_lag(edges, log.workers.total(partial(_count_by_lag, any_reading, atoms, edges), log.parts))


def _count_by_lag(readings: Packed, atoms: np.ndarray, edges: np.ndarray, part: EventPart) -> np.ndarray:
    return part.shard.count_by_lag(atoms, part.steps_of(readings), edges)[1].sum(axis=0)
