"""What is known of each significant rule beyond its weight."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np

from pulse._conditions.vocabulary import Packed
from pulse._dependence.fitted_axes import axes_for
from pulse._dependence.sums import Contrast, contrast_sums
from pulse._dependence.witnesses import Witnesses
from pulse._features import Feature, HeldOutRates
from pulse._model.preparing import rule_set_from
from pulse._rules.rule_set import HeldOut, RuleSet
from pulse._search.alternatives import alternatives
from pulse._search.groups import GroupTable
from pulse._search.problem import Key, LastLoss, Problem
from pulse._search.scrutiny import ModelLoss, base_rate
from pulse._search.search import Search
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._shards.places import Place

MAX_INDEPENDENT_SPREAD = 2.1  # in standard errors, where independent rows give about 1.96
RULES_AT_ONCE = 64  # whose rows are listed in one pass over the log


def with_evidence(
    search: Search, blind: Search | None, spreads: Mapping[Key, float], weak: Collection[Key] = ()
) -> RuleSet[Any]:
    """Of a reviewed search on all rows. `blind` is the same search without the held-out rows.

    `spreads` are the half-widths of 95% intervals, in standard errors, that the review has measured.
    A forecast's `weak` features have not passed it.
    """
    rule_set = rule_set_from(search)
    held_out_rates = None
    if blind:
        losses, held_out_rates = _on_held_out_rows(search, blind)
        rule_set = replace(rule_set, held_out=losses)
    if not rule_set.rules:
        return rule_set
    features = list(search.weights())
    positions = {Feature(rule.conditions, rule.outcome): number for number, rule in enumerate(rule_set.rules)}
    evidence: dict[str, list[Any]] = {
        "interval": _intervals(search, spreads, weak),
        "episodes": _episode_counts(search),
        "corrects": [None if other is None else positions[features[other]] for other in _corrected(search)],
        "is_weak": [key in weak for key in search.fit.keys],
    }
    if not weak:  # among weak rules, the data can tell few conditions apart
        evidence["alternatives"] = alternatives(search)
    if held_out_rates:
        evidence["held_out"] = held_out_rates
    rules = list(rule_set.rules)
    for number, feature in enumerate(features):
        own = {name: values[number] for name, values in evidence.items()}
        rules[positions[feature]] = replace(rules[positions[feature]], **own)
    return replace(rule_set, rules=tuple(rules))


def _on_held_out_rows(search: Search, blind: Search) -> tuple[HeldOut, list[Any]]:
    """The loss of the `blind` fit, and the rates of the other's features."""
    fifth = search.problem.held_out(inside=True)
    loss_of = LastLoss(fifth, ridge=0)
    without_rules = base_rate(blind.problem, blind.fit)
    # A numeric loss is half the squared error, in the search's units.
    per_row = (2 * fifth.unit**2 if fifth.is_numeric else 1) / fifth.n_rows

    def mean_loss(x: np.ndarray) -> float:
        return float(loss_of(blind.fit.keys).value(_for_all_classes(x, blind)) * per_row)

    held_out = HeldOut(fifth.n_rows, mean_loss(blind.fit.x), mean_loss(without_rules))

    known = set(blind.fit.keys)
    counted = (each.tolist() for each in cast(ModelLoss, loss_of(search.fit.keys)).rates())
    return held_out, [
        HeldOutRates(support, with_it if support else None, without if support < fifth.n_rows else None, key in known)
        for key, support, with_it, without in zip(search.fit.keys, *counted, strict=True)
    ]


def _for_all_classes(x: np.ndarray, blind: Search) -> np.ndarray:
    """A class that the blind search never saw counts as its rarest one, and not as next to impossible."""
    counts = blind.problem.labels.counts
    rarest = np.where(counts > 0, counts, np.inf).argmin()
    return np.r_[np.where(counts > 0, x[: len(counts)], x[rarest]), x[len(counts) :]]


def _intervals(search: Search, of_review: Mapping[Key, float], weak: Collection[Key]) -> list[Any]:
    """The review measured dependence without the feature's own effect, so where it found any, that is done again."""
    loss = cast(ModelLoss, search.loss())
    labels = search.problem.labels
    fit = search.fit
    spreads = np.array([0 if key in weak else of_review.get(key, np.inf) for key in fit.keys])
    if (are_dependent := spreads > MAX_INDEPENDENT_SPREAD).any():
        contrasts = [Contrast(ids, (), term) for ids, term in compress(fit.keys, are_dependent)]
        errors = loss.errors(fit.x)
        axes = axes_for(labels, errors, [each.term for each in contrasts])
        sums = contrast_sums(labels, errors, contrasts, axes)
        spreads[are_dependent] = np.concatenate([Witnesses(each, axes).spreads for each in sums])
    units = np.array([search.unit(feature) for feature in search.weights()])
    intervals = (loss.intervals(fit.x, spreads) * units[:, None]).tolist()
    return [None if key in weak else tuple(interval) for key, interval in zip(fit.keys, intervals, strict=True)]


def _episode_counts(search: Search) -> list[Any]:
    labels = search.problem.labels
    log = labels.encoded
    conjunctions = [ids for ids, _ in search.fit.keys]
    if log.source.n_episodes == 1:
        return [1] * len(conjunctions)
    counts: list[int] = []
    for first in range(0, len(conjunctions), RULES_AT_ONCE):
        of_shard = partial(_episodes_in_shard, log.vocabulary.pack(conjunctions[first : first + RULES_AT_ONCE]))
        counts += log.workers.total(of_shard, log.parts, labels.shards, log.places.shards).counts.tolist()
    return counts


@dataclass(frozen=True)
class _Episodes:
    """Per conjunction: in how many it holds, and the first and the last of those, or -1."""

    counts: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray

    def __add__(self, later: "_Episodes") -> "_Episodes":
        is_shared = (self.lasts == later.firsts) & (self.lasts >= 0)
        firsts = np.where(self.counts > 0, self.firsts, later.firsts)
        return _Episodes(self.counts + later.counts - is_shared, firsts, np.maximum(self.lasts, later.lasts))


def _episodes_in_shard(packed: Packed, part: Part, labels: ShardLabels, place: Place) -> _Episodes:
    runs = part.runs(packed._replace(factors=()), labels, place.starts.clip(0))
    of_runs = place.episodes(np.arange(len(place.steps)) if runs.bounds is None else runs.bounds[:-1])
    episodes = (of_runs[own] for own in runs.lists)
    rows = [(1 + np.count_nonzero(np.diff(own)), own[0], own[-1]) if len(own) else (0, -1, -1) for own in episodes]
    return _Episodes(*np.array(rows, np.int64).T)


def _corrected(search: Search) -> list[int | None]:
    """Where a feature's rates say the opposite of its weight: the feature that does most to make them so."""
    problem = search.problem
    fit = search.fit
    loss = cast(ModelLoss, search.loss())
    _, rates_with, rates_without = loss.rates()
    corrected: list[int | None] = [None] * len(fit.keys)
    if not (are_contrary := fit.weights * (rates_with - rates_without) < 0).any():
        return corrected
    products = loss.groups.total(GroupTable.cross_products)
    columns = [loss.groups.columns[ids] for ids, _ in fit.keys]
    for feature in np.flatnonzero(are_contrary):
        ids, term = fit.keys[feature]
        if problem.vocabulary.factors(ids):  # its rates do not say which way it works
            continue
        own = products[columns[feature]]
        # Column 0 is the intercept's, so these are covariances of where the two features hold.
        overlaps = (own - own[0] / products[0, 0] * products[0])[columns]
        pulls = overlaps * fit.weights * _likeness(problem, term)[[other for _, other in fit.keys]]
        if (pulls * fit.weights[feature]).min() < 0:
            corrected[feature] = int(np.argmin(pulls * fit.weights[feature]))
    return corrected


def _likeness(problem: Problem, term: int) -> np.ndarray:
    """Per term, how far a weight on it moves the log-odds of this one: from 1 for itself to -1 for its opposite."""
    classes = problem.terms.classes
    if problem.is_numeric:
        return np.ones(1)
    inside = classes[[term]].toarray()[0] * problem.labels.counts
    outside = problem.labels.counts - inside
    return classes @ (inside / max(inside.sum(), 1) - outside / max(outside.sum(), 1))
