"""The edges into each target, from a search for rules of one condition. All searches share one set of shards."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._conditions.kinds.count import Count
from pulse._conditions.kinds.number_range import NumberRange
from pulse._conditions.kinds.window import Within
from pulse._conditions.predicate import Predicate
from pulse._conditions.vocabulary import Packed, Vocabulary
from pulse._crf.problem import CRFProblem
from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.source import Source
from pulse._data.timescale import Timescale
from pulse._execution.workers import Workers
from pulse._expansion import AllLags
from pulse._features import Condition
from pulse._graph.edge import Edge
from pulse._limits import MAX_LINEAR_FEATURES
from pulse._regression.problem import RegressionProblem
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._shards.censoring import censoring
from pulse._shards.encoded import EncodedLog, domain_of
from pulse._shards.event_parts import EventPart
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._targets.classes import ClassTarget
from pulse._targets.number import NumericTarget
from swar._kernels.intervals import FOREVER

KINDS = (Within, NumberRange, Count)  # those that have a delay
SETTINGS = Settings(horizon=1, max_order=1, max_features=MAX_LINEAR_FEATURES)  # the shards know the true horizon


class RuleGraph:
    """`n_targets` is the number of searches, which share one chance of a false edge."""

    def __init__(
        self,
        source: Source,
        alphabets: Mapping[Hashable, Alphabet],
        horizon: int,
        timescale: Timescale,
        workers: Workers,
        n_targets: int,
    ) -> None:
        domain = domain_of(source, alphabets, horizon, KINDS, timescale)
        atoms = Atoms(domain, (), source.schema.attributes, on_intervals=True)
        self._log = EncodedLog(source, Vocabulary(atoms), workers)
        self._n_targets = n_targets
        basis = atoms.basis(known_now=[source.schema.episode])
        is_quiet = np.array([is_quiet_value(source, *pair) for pair in atoms.pairs], bool)
        self._basis = basis[~is_quiet[atoms.locate(basis)[1]]]

    def edges_into_event(self, channel: Hashable, value: object) -> list[Edge]:
        log = self._log
        alphabet = log.vocabulary.atoms.alphabets[channel]
        target = ClassTarget({channel: alphabet}, alphabet.position(value), np.array([[0], [1]]))
        event = Condition(channel, 0, value)
        skips_first_steps = log.source.schema.step is not None and log.source.n_episodes > 1
        of_part = partial(_event_labels, log.vocabulary.pack([log.vocabulary.ids([event])]), skips_first_steps)
        labels = Labels(log, target, (), censoring(log, event), log.workers.hold_map(of_part, log.parts))
        if not labels.counts.all():
            return []
        problem = CRFProblem(labels, self._basis, target.terms, SETTINGS, n_targets=self._n_targets)
        return self._edges(problem, node_name(channel, value), only_raising=True)

    def edges_into_number(self, channel: Hashable) -> list[Edge]:
        log = self._log
        target = NumericTarget.learn(channel, log.source, log.workers, ())
        problem = RegressionProblem(Labels(log, target), self._basis, target.terms, SETTINGS, n_targets=self._n_targets)
        return self._edges(problem, str(channel), only_raising=False)

    def _edges(self, problem: Problem, target: str, only_raising: bool) -> list[Edge]:
        """An edge has the strength of all its source's rules, and the middle lag of the strongest."""
        search = Search(Significance(problem))
        search.run(AllLags())
        fit = search.fit
        rules = zip(search.loss().strengths(fit.x).tolist(), fit.keys, fit.weights, strict=True)
        edges: dict[str, Edge] = {}
        for strength, ((condition,), _), weight in sorted(rules, reverse=True):
            for source, lags in self._sources(problem.vocabulary.predicate(condition), weight > 0 or not only_raising):
                edge = edges.get(source, Edge(source, target, (lags[0] + lags[-1]) // 2, 0))
                edges[source] = edge._replace(strength=edge.strength + strength)
        return list(edges.values())

    def _sources(self, predicate: Predicate, raises: bool) -> Iterator[tuple[str, range]]:
        """None for a rule without a delay. It only allows for episodes that differ."""
        channel, _, value = predicate.event.condition
        alphabet = self._log.vocabulary.atoms.alphabets[channel]
        if predicate.lags.stop == FOREVER or channel == self._log.source.schema.episode:
            return
        if alphabet.numeric:
            yield str(channel), predicate.lags
        elif raises:
            yield node_name(channel, value), predicate.lags
        elif is_a_switch(self._log.source, channel):  # then its other value raises the target
            other = alphabet.labels[1 - alphabet.position(value)]
            if not is_quiet_value(self._log.source, channel, other):
                yield node_name(channel, other), predicate.lags


def node_name(channel: Hashable, value: object) -> str:
    return f"{channel}={value}"


def is_a_switch(source: Source, channel: Hashable) -> bool:
    """Whether it has two symbols, and one of them in most steps."""
    column = source.columns.get(channel)
    if column is None or column.kind != "symbol":
        return False
    counts = column.symbol_counts()
    return len(counts) == 2 and 2 * sum(counts.values()) > source.n_steps


def is_quiet_value(source: Source, channel: Hashable, value: object) -> bool:
    """In a column of flags, False or 0 says that nothing happened."""
    return value == 0 and is_a_switch(source, channel) and 1 in source.columns[channel].symbol_counts()


def _event_labels(event: Packed, skips_first_steps: bool, part: EventPart) -> ShardLabels:
    labels = part.every_step().relabelled(part.steps_of(event), 1)
    return labels.relabelled(part.episode_starts, MISSING) if skips_first_steps else labels
