"""The edges into kinds of event."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._conditions.grid import MAX_SINGLE_LAGS, N_BANDS
from pulse._execution.workers import Held
from pulse._features import Condition
from pulse._graph.delays import fine_edges, median_lag
from pulse._graph.edge import Edge
from pulse._graph.excitation import Excitation, TargetFit
from pulse._graph.excitation_shards import Occurrences, Trigger, find_occurrences, lag_sums
from pulse._graph.excitation_trial import ExcitationTrial
from pulse._graph.nodes import is_quiet_value, node_name
from pulse._graph.scrutiny import trusted_features
from pulse._shards.censoring import are_censored
from pulse._shards.encoded import EncodedLog
from swar._kernels.intervals import FOREVER

TAIL_SHARES = (1 / 32, 1 / 8, 1 / 2)  # of a numeric channel's bins, at either end, whose readings may set events off
MAX_COST_RISE = 1  # in nats: a smaller one is not worth another scrutiny of every target


class _Found(NamedTuple):
    target: int
    trigger: int
    strength: float
    finer: Trigger  # the same, with narrow bands


def edges_into_events(log: EncodedLog, events: Sequence[tuple[Hashable, object]]) -> list[Edge]:
    if not log.vocabulary.atoms.horizon:
        return []
    workers = log.workers
    packed = [log.vocabulary.pack([log.vocabulary.ids([Condition(name, 0, value)])]) for name, value in events]
    censored = are_censored(log, packed)
    skips_first_steps = log.source.schema.step is not None and log.source.n_episodes > 1
    occurrences = workers.hold_map(partial(find_occurrences, packed, censored, skips_first_steps), log.parts)
    triggers = _triggers(log)
    search = Excitation(log, triggers, occurrences, censored)
    search.run()
    nodes = [node_name(*event) for event in events]
    _review(search, log, triggers, occurrences, nodes, censored)

    found = [
        _Found(number, trigger, strength, _finer(triggers, target, trigger))
        for number, target in enumerate(search.targets)
        for trigger, strength in _strengths(target, triggers).items()
    ]
    delays = _delays(log, occurrences, triggers, search.targets, found)
    return [
        Edge(str(each.finer.node), nodes[each.target], delay, each.strength)
        for each, delay in zip(found, delays, strict=True)
    ]


def _review(
    search: Excitation,
    log: EncodedLog,
    triggers: Sequence[Trigger],
    occurrences: Held[Occurrences],
    nodes: Sequence[str],
    censored: Sequence[bool],
) -> None:
    """Drops the causes that fail scrutiny. If those had made edges much cheaper, the others are tried again."""
    trials = [
        ExcitationTrial(triggers, number, nodes[number], target, censored[number], log.vocabulary.atoms.horizon)
        for number, target in enumerate(search.targets)
    ]
    cost = 0.0
    while search.cost > cost + MAX_COST_RISE:
        cost = search.cost
        trusted = trusted_features(trials, cost, log.source, log.places, [log.parts, occurrences], log.workers)
        search.keep(trusted, sum(map(ExcitationTrial.count_sources, trials, trusted)))


def _delays(
    log: EncodedLog,
    occurrences: Held[Occurrences],
    triggers: Sequence[Trigger],
    targets: Sequence[TargetFit],
    found: Sequence[_Found],
) -> Iterator[int]:
    """Each edge's median lag over the events that it accounts for. One more pass serves them all."""
    wanted: dict[int, list[Trigger]] = {}
    for each in found:
        wanted.setdefault(each.target, []).append(each.finer)
    models = {number: targets[number].rates for number in wanted}
    sums = log.workers.total(partial(lag_sums, triggers, models, wanted), log.parts, occurrences)
    ends = np.cumsum([len(each.finer.edges) - 1 for each in found], dtype=int)
    for each, of_edge in zip(found, np.split(sums, ends), strict=False):
        heights = _kernel(triggers, targets[each.target], each.trigger, each.finer.edges[:-1])
        yield median_lag(each.finer.edges, of_edge * heights)


def _triggers(log: EncodedLog) -> list[Trigger]:
    atoms = log.vocabulary.atoms
    horizon = atoms.horizon
    ends = range(1, horizon + 1) if horizon <= MAX_SINGLE_LAGS else atoms.domain.grid.geometric(1, horizon, N_BANDS)
    triggers: list[Trigger] = []
    for name, alphabet in atoms.alphabets.items():
        if name == log.source.schema.episode:
            continue
        own = np.array(atoms.spans[name], np.int64)
        is_attribute = name in atoms.attributes
        edges = np.array([0, FOREVER]) if is_attribute else np.array([0, *ends]) + 1
        if alphabet.numeric:
            control = len(triggers)
            triggers.append(Trigger(None, own, edges))  # that there is a reading at all says nothing of its number
            for size in sorted({max(round(share * len(own)), 1) for share in TAIL_SHARES} - {len(own)}):
                node = None if is_attribute else str(name)
                triggers += [Trigger(node, tail, edges, control) for tail in (own[:size], own[-size:])]
            continue
        for atom, label in zip(own, alphabet.labels, strict=True):
            if not is_quiet_value(log.source, name, label):
                triggers.append(Trigger(None if is_attribute else node_name(name, label), np.array([atom]), edges))
    return triggers


def _strengths(target: TargetFit, triggers: Sequence[Trigger]) -> dict[int, float]:
    """The nats that a new fit would lose without each node, by the number of the node's main trigger."""
    if target.fit is None or target.mixture is None:
        return {}
    nodes = [triggers[cause.trigger].node for cause in target.causes]
    strengths = {}
    for node in dict.fromkeys(node for node in nodes if node is not None):
        is_dropped = np.array([False, *(each == node for each in nodes)])
        main = target.causes[int(np.argmax(target.fit.offspring * is_dropped)) - 1].trigger
        strengths[main] = target.mixture.loss_without(target.fit, is_dropped) - target.fit.loss
    return strengths


def _finer(triggers: Sequence[Trigger], target: TargetFit, number: int) -> Trigger:
    """With narrow bands across the windows that the target has of it."""
    trigger = triggers[number]
    causes = [cause for cause in target.causes if cause.trigger == number]
    ends = [trigger.edges[band] for cause in causes for band in (cause.first_band, cause.past_band)]
    return trigger._replace(edges=fine_edges(ends))


def _kernel(triggers: Sequence[Trigger], target: TargetFit, number: int, lags: np.ndarray) -> np.ndarray:
    """How much one event of the trigger raises the target's rate at these lags."""
    edges = triggers[number].edges
    causes, weights = target.rates
    heights = np.zeros(len(lags))
    for (trigger, first_band, past_band), weight in zip(causes, weights[1:], strict=True):
        if trigger == number:
            heights += weight * ((edges[first_band] <= lags) & (lags < edges[past_band]))
    return heights
