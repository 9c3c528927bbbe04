"""What might stand in for one condition of a rule. Whether it can is measured afterwards.

A rule's own rows are compared with each plain condition. A window, a count or an absence is seldom plain, so its
event is compared too, and the same is then said of each event that looks like it. Where the lags are scored
in bands, only the first few are scored singly, so a shifted copy is found only if the shift is a few ticks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pulse._conditions.grid import overlap
from pulse._conditions.predicate import Alphabets, Predicate, parse
from pulse._conditions.vocabulary import Vocabulary
from pulse._conditions.wrapper import Wrapper
from pulse._features import START, Condition, lag_spanning
from pulse._search.lookalikes import Probe, lookalikes
from pulse._search.other_units import OtherUnits
from pulse._search.problem import Problem
from swar._kernels.intervals import FOREVER


def replacements(problem: Problem, probes: Sequence[Probe]) -> dict[Probe, list[Condition]]:
    """For each probe, the conditions that might replace it, with lags in ticks. Those of its own form come first."""
    vocabulary = problem.vocabulary
    alphabets = vocabulary.atoms.alphabets
    of_events = {probe: _event_probes(vocabulary, probe.condition) for probe in probes}
    alike = lookalikes(problem, [*probes, *(each for some in of_events.values() for each in some)])
    units = OtherUnits(problem.labels.encoded.source)
    found = {}
    for probe in probes:
        own = vocabulary.predicate(probe.condition)
        conditions = [
            condition
            for of_event in of_events[probe]
            for lookalike in alike[of_event]
            for condition in _restated(own, vocabulary.predicate(of_event.condition), parse(lookalike), vocabulary)
        ]
        conditions += sorted(alike[probe], key=lambda condition: condition.lag != own.lag)
        different = [each for each in map(parse, conditions) if are_different(own, each, alphabets)]
        recut = [condition for each in different for condition in _recut(own, each, units, alphabets)]
        found[probe] = list(dict.fromkeys(recut))
    return found


def are_different(one: Predicate, other: Predicate, alphabets: Alphabets) -> bool:
    """Whether they differ by more than a moved end or cut, or than another way to look at the same event."""
    if one.channel != other.channel:
        return True
    if one.lags.stop != FOREVER and other.lags.stop != FOREVER and not overlap(one.lags, other.lags):
        return True
    if alphabets[one.channel].numeric:
        return False
    return set(one.clause(alphabets).positions).isdisjoint(other.clause(alphabets).positions)


def _event_probes(vocabulary: Vocabulary, number: int) -> list[Probe]:
    """The condition's event at one lag. A copy of it can show only at a lag that the grid scores by itself."""
    own = vocabulary.predicate(number)
    grid = vocabulary.domain.grid
    is_scored_by_itself = own.event == own and own.lags in grid.lags
    if is_scored_by_itself or own.channel in vocabulary.atoms.attributes or own.value is START:
        return []
    furthest = max(lags[0] for lags in grid.lags if len(lags) == 1)
    lags = sorted({1, min(own.lags[0], furthest)}) if grid.has_bands else [own.lags[0]]
    return [Probe((), vocabulary.id_of(own.event.at(lag))) for lag in lags]


def _restated(own: Predicate, event: Predicate, lookalike: Predicate, vocabulary: Vocabulary) -> Iterator[Condition]:
    """What `own` says of its `event`, said of the `lookalike`, with its window moved as far as their lags differ."""
    if lookalike.event != lookalike or not lookalike.FITS_A_WINDOW or lookalike.value is START:
        return
    lag = own.lag
    if lag is not None:
        shift = lookalike.lag - event.lag
        lags = range(max(own.lags.start + shift, 1), min(own.lags.stop + shift, vocabulary.domain.horizon + 1))
        if not lags:
            return
        lag = lag_spanning(lags)
    yield _about(replace(own, channel=lookalike.channel, lag=lag), lookalike.value)


def _recut(own: Predicate, other: Predicate, units: OtherUnits, alphabets: Alphabets) -> Iterator[Condition]:
    """The `other` condition and, between two numeric channels, the same with cuts that correspond to its own."""
    yield other.condition
    if own.channel != other.channel and alphabets[own.channel].numeric and alphabets[other.channel].numeric:
        binned: pd.Interval = other.event.value
        ranges = units.ranges(own.event.value, own.channel, other.channel)
        yield from (_about(other, each) for each in ranges if each.overlaps(binned))


def _about(predicate: Predicate, value: Any) -> Condition:
    """The same statement about another value."""
    if isinstance(predicate, Wrapper):
        return predicate.about(value)
    return Condition(predicate.channel, predicate.lag, value)
