"""The other conjunctions that the data cannot tell from a rule's own, as where a channel is a copy of another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulse._conditions.predicate import parse
from pulse._conditions.vocabulary import Ids
from pulse._features import Condition, Conjunction
from pulse._search.candidates import Candidates
from pulse._search.lookalikes import Probe, mismatch
from pulse._search.moves import each_with_the_rest
from pulse._search.other_units import with_cuts_of
from pulse._search.problem import Fit, Key, Problem
from pulse._search.replacements import are_different, replacements
from pulse._search.search import Search

MAX_ALTERNATIVES = 3  # of one rule
MAX_LOST_NATS = 3  # a likelihood ratio of 20
MAX_MISMATCH = 0.2  # beyond it, a condition that predicts as well is another rule, not the same in other words
MAX_TRIES = 12  # of one rule's closest swaps, since each takes an evaluation of the loss
MIN_VARIANCE = 1e-8  # of a numeric target's errors, as a share of its own


class _Swap(NamedTuple):
    """One condition of a rule, replaced. Lags are in ticks."""

    rule: int
    rest: Conjunction
    old: Condition
    new: Condition


def alternatives(search: Search) -> list[tuple[Conjunction, ...]]:
    """For each of the fit's keys, its conjunction with one condition replaced, the closest first.

    An alternative holds on nearly the same rows, and with the rule's weight it loses under MAX_LOST_NATS.
    """
    vocabulary = search.problem.vocabulary
    in_time = vocabulary.domain.timescale.in_time
    found: list[tuple[Conjunction, ...]] = [() for _ in search.fit.keys]
    for swap in _accepted(search):
        own = search.translator.conjunction(search.fit.keys[swap.rule][0])
        swapped = tuple(in_time(swap.new) if each == in_time(swap.old) else each for each in own)
        found[swap.rule] += (swapped,)
    return found


def _accepted(search: Search) -> list[_Swap]:
    """The swaps that hold on nearly the same rows as their rule, and predict nearly as well."""
    swaps = _screened(search)
    if not swaps:
        return []
    fitted = [(_conditions(search.problem, ids), term) for ids, term in search.fit.keys]
    needed = [*(swap.new for swap in swaps), *(each for conditions, _ in fitted for each in conditions)]
    problem = with_cuts_of(needed, search.problem)
    fit = Fit([(problem.vocabulary.ids(conditions), term) for conditions, term in fitted], search.fit.x)
    close = _closest(problem, fit, swaps)
    losses = _lost_nats(problem, fit, close)
    return _distinct(problem, [swap for swap, lost in zip(close, losses, strict=True) if lost < MAX_LOST_NATS])


def _screened(search: Search) -> list[_Swap]:
    """The swaps that look close on the first part of the log.

    A scalar is not replaced: the rows on which it has a number say nothing of that number.
    """
    problem = search.problem
    probes = [
        (rule, Probe(rest, condition))
        for rule, (ids, _) in enumerate(search.fit.keys)
        for condition, rest in each_with_the_rest(ids)
        if not problem.vocabulary.predicate(condition).IS_NUMBER
    ]
    if not probes:
        return []
    found = replacements(problem, [probe for _, probe in probes])
    return [
        _Swap(rule, _conditions(problem, probe.context), problem.vocabulary.predicate(probe.condition).condition, new)
        for rule, probe in probes
        for new in found[probe]
    ]


def _closest(problem: Problem, fit: Fit, swaps: Sequence[_Swap]) -> list[_Swap]:
    """Those that change few rows of the whole log, and give no other fitted rule. The fewest rows come first."""
    ids = problem.vocabulary.ids
    conjunctions = [
        ids((*swap.rest, *added)) for swap in swaps for added in ((), (swap.old,), (swap.new,), (swap.old, swap.new))
    ]
    supports = np.reshape(Candidates(problem).supports(conjunctions), (-1, 4))
    _, n_old, n_new, n_both = supports.T
    n_changed = n_old + n_new - 2 * n_both
    fitted = set(fit.keys)
    of_rules: dict[int, list[_Swap]] = {}
    for nth in np.argsort(n_changed, kind="stable").tolist():
        swap = swaps[nth]
        is_new = _key(problem, fit, swap) not in fitted and swap.new not in swap.rest
        if is_new and mismatch(*supports[nth]) <= MAX_MISMATCH:
            of_rules.setdefault(swap.rule, []).append(swap)
    return [swap for of_rule in of_rules.values() for swap in of_rule[:MAX_TRIES]]


def _lost_nats(problem: Problem, fit: Fit, swaps: Sequence[_Swap]) -> list[float]:
    """For each swap, how much the loss rises if it takes over its rule's weight. A refit would lose a little less."""
    if not swaps:
        return []
    loss = problem.loss([*fit.keys, *(_key(problem, fit, swap) for swap in swaps)])
    x = np.r_[fit.x, np.zeros(len(swaps))]
    before = loss.value(x)
    per_nat = max(2 * before / problem.n_rows, MIN_VARIANCE) if problem.is_numeric else 1
    losses = []
    for position, swap in enumerate(swaps, start=len(fit.x)):
        swapped = x.copy()
        swapped[len(fit.intercepts) + swap.rule] = 0
        swapped[position] = fit.weights[swap.rule]
        losses.append((loss.value(swapped) - before) / per_nat)
    return losses


def _distinct(problem: Problem, swaps: Sequence[_Swap]) -> list[_Swap]:
    """Each rule's first few, which differ from each other as they do from the rule."""
    alphabets = problem.vocabulary.atoms.alphabets
    of_rules: dict[int, list[_Swap]] = {}
    for swap in swaps:
        earlier = of_rules.setdefault(swap.rule, [])
        rivals = (parse(each.new) for each in earlier if each.old == swap.old)
        if all(are_different(parse(swap.new), rival, alphabets) for rival in rivals):
            earlier.append(swap)
    return [swap for of_rule in of_rules.values() for swap in of_rule[:MAX_ALTERNATIVES]]


def _conditions(problem: Problem, ids: Ids) -> Conjunction:
    return tuple(problem.vocabulary.predicate(number).condition for number in ids)


def _key(problem: Problem, fit: Fit, swap: _Swap) -> Key:
    _, term = fit.keys[swap.rule]
    return problem.vocabulary.ids((*swap.rest, swap.new)), term
