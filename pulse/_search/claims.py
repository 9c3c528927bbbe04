"""What a feature claims of each of its conditions, as contrasts that can be tested."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pulse._conditions.predicate import Clause, Predicate
from pulse._conditions.vocabulary import Ids
from pulse._data.source import n_counted_steps
from pulse._dependence.axes import Axis
from pulse._dependence.sums import Contrast
from pulse._dependence.witnesses import Witnesses
from pulse._search.batches import extended
from pulse._search.costs import FALSE_ALARM_RATE, Costs
from pulse._search.moves import each_with_the_rest
from pulse._search.problem import Key, Problem
from pulse._targets.spans import SpanTarget

CHERNOFF_SLACK = 2.5  # in nats: a cost rests on a bound that overstates a normal tail by this much
# What a detail must be worth on independent rows. That is little, since the whole condition has paid for it.
MIN_CUT_NATS = 3
MIN_MEMBER_NATS = 1  # a set is there to pool symbols that are too weak alone
MAX_SELECTIVE_SHARE = 0.95  # of a channel's values: a condition that takes more only tells that there is a value


class Claim(NamedTuple):
    """That one condition makes a difference, or that one detail of it does: a member of its set, or its cut."""

    contrast: Contrast
    fallback: Ids  # the feature without that condition or detail
    is_detail: bool
    lone_cost: float  # on independent rows. A condition pays as if it stood alone, so that it cannot ride on the rest
    cost: float  # where rows are dependent
    n_lags: int
    is_own_past: bool  # whether the condition is about the outcome itself
    is_on_age: bool  # whether it is about the episode's age or start
    is_selective: bool  # or else it holds for nearly any value, and only tells when its channel has one
    may_mark_phases: bool  # as the earlier activities of a case do, where the next one is predicted


class ValueShares:
    """Tells how much of its channel a condition takes in."""

    def __init__(self, problem: Problem) -> None:
        self._columns = columns = problem.labels.encoded.source.columns
        self._alphabets = problem.vocabulary.atoms.alphabets
        self._symbol_counts = cache(lambda channel: Counter(columns[channel].symbol_counts()))

    def of(self, predicate: Predicate) -> float:
        """The share of its channel's values in the log that meet it. It is 0 for a scalar, and for an age."""
        if predicate.IS_NUMBER or predicate.channel not in self._columns:
            return 0
        column = self._columns[predicate.channel]
        alphabet = self._alphabets[predicate.channel]
        labels = [alphabet.labels[position] for position in predicate.clause(self._alphabets).positions]
        if column.kind == "numeric":
            numbers = column.sample()
            inside = (labels[0].left <= numbers) & (numbers < labels[-1].right)
            return float(inside[~np.isnan(numbers)].mean())
        counts = self._symbol_counts(predicate.channel)
        return sum(counts[label] for label in labels) / max(counts.total(), 1)


def claims_of(problem: Problem, costs: Costs, shares: ValueShares, key: Key) -> Iterator[Claim]:
    """A claim for each of the feature's conditions, followed by those for that condition's details."""
    ids, term = key
    schema = problem.labels.encoded.source.schema
    for condition, rest in each_with_the_rest(ids):
        predicate = problem.vocabulary.predicate(condition)
        is_on_target = predicate.channel in problem.labels.outcome.channels
        claim = Claim(
            contrast=Contrast(ids, rest, term),
            fallback=rest,
            is_detail=False,
            lone_cost=costs((condition,)) - CHERNOFF_SLACK,
            cost=costs(ids) - CHERNOFF_SLACK,
            n_lags=len(predicate.lags),
            is_own_past=is_own_past(problem, condition, term),
            is_on_age=predicate.channel == schema.episode,
            is_selective=shares.of(predicate) < MAX_SELECTIVE_SHARE,
            may_mark_phases=is_on_target and (len(problem.terms) > 1 or schema.step is None),
        )
        yield claim
        yield from _details(problem, predicate, claim)


def _details(problem: Problem, predicate: Predicate, whole: Claim) -> Iterator[Claim]:
    """A claim for each member of a set, or for a cut.

    Each is judged on the rows that it decides. The other details would vouch for it anywhere else.
    """
    vocabulary = problem.vocabulary
    alphabets = vocabulary.atoms.alphabets
    ids, rest, term, _ = whole.contrast
    for number in map(vocabulary.id_of, predicate.plainer(vocabulary.domain)):
        plainer = extended(rest, number)
        if _is_wider(vocabulary.predicate(number).clause(alphabets), predicate.clause(alphabets)):
            contrast = Contrast(ids, plainer, term)  # "load ≥ 80", among the rows where load has a value
        else:
            contrast = Contrast(ids, rest, term, without=plainer)  # "A or B", among the rows without A
        alphabet = alphabets[predicate.channel]
        yield whole._replace(
            contrast=contrast,
            fallback=plainer,
            is_detail=True,
            lone_cost=MIN_CUT_NATS if alphabet.numeric else MIN_MEMBER_NATS,
            cost=math.log(2 * len(alphabet.labels) / FALSE_ALARM_RATE) - CHERNOFF_SLACK,
        )


def _is_wider(one: Clause, other: Clause) -> bool:
    """Whether it holds on more steps: "A or B" is wider than "A", but "no A or B" is narrower than "no A"."""
    if one.negated:
        return len(one.positions) < len(other.positions)
    return len(one.positions) > len(other.positions)


def excuses(witnesses: Witnesses, claims: Sequence[Claim], axes: Sequence[Axis]) -> np.ndarray:
    """Axes x claims: whether the condition may follow that axis, since that is just what it tells."""
    are_calendars = witnesses.are_calendars & [claim.is_selective for claim in claims]
    may_repeat = witnesses.are_exact | [claim.may_mark_phases for claim in claims]
    on_cycles = np.outer([axis.repeats for axis in axes], may_repeat)
    # Episodes that begin together, or are equally long, age in step with the calendar or with a cycle.
    on_clocks = np.outer([axis.spans_episodes for axis in axes], [claim.is_on_age for claim in claims])
    return are_calendars | on_cycles | on_clocks


def is_own_past(problem: Problem, condition: int, term: int) -> bool:
    """Whether it is about the outcome itself. Such a condition is how a model follows a drift, and no false finding."""
    vocabulary = problem.vocabulary
    alphabets = vocabulary.atoms.alphabets
    predicate = vocabulary.predicate(condition)
    if isinstance(outcome := problem.labels.outcome, SpanTarget):
        positions = predicate.clause(alphabets).positions
        return outcome.outlook.is_own_past(predicate.channel, positions, alphabets[predicate.channel])
    source = problem.labels.encoded.source
    is_dense = 2 * source.n_events > n_counted_steps(source)  # else one kind of event is not the other's absence
    for channel, _, value in problem.terms.outcomes[term]:
        if channel != predicate.channel:
            continue
        is_two_sided = is_dense and len(alphabets[channel].labels) <= 2
        if predicate.IS_NUMBER or problem.is_numeric or is_two_sided:
            return True
        return predicate.clause(alphabets).positions == tuple(alphabets[channel].span(value))
    return False
