"""A range of numbers in another channel's units. Each channel has bins of its own, so it needs cuts of its own."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from decimal import ROUND_FLOOR, Context

import numpy as np
import pandas as pd

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import parse
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import Alphabet
from pulse._data.source import Source
from pulse._features import Condition
from pulse._search.batches import NOTHING
from pulse._search.problem import Problem
from pulse._shards.encoded import EncodedLog

MAX_DIGITS = 17  # of a float
CLEARANCE = 1e-6  # of the gap between two numbers: a cut must stay clear of both, whatever the rounding


class OtherUnits:
    """If one channel is a monotone function of another, their quantiles correspond."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._samples: dict[Hashable, np.ndarray] = {}

    def ranges(self, interval: pd.Interval, channel: Hashable, other: Hashable) -> list[pd.Interval]:
        """The `other` channel's range if it rises with `channel`, and if it falls."""
        own = self._ordered(channel)
        others = self._ordered(other)
        if min(len(own), len(others)) < 2:
            return []
        # Where the sample is a part of the log, unseen numbers lie between its neighbours.
        slack = min(len(others) / self._source.n_events, 1)
        ranks = [_rank(own, end) for end in (interval.left, interval.right)]
        rising = [_cut(others, rank, slack) for rank in ranks]
        falling = [_cut(others, 1 - rank, slack) for rank in reversed(ranks)]
        return [pd.Interval(low, high, closed="left") for low, high in (rising, falling) if low < high]

    def _ordered(self, channel: Hashable) -> np.ndarray:
        if channel not in self._samples:
            numbers = self._source.columns[channel].sample()
            self._samples[channel] = np.sort(numbers[np.isfinite(numbers)])
        return self._samples[channel]


def with_cuts_of(conditions: Iterable[Condition], problem: Problem) -> Problem:
    """A problem that can evaluate these conditions. If one has a new cut, their channels are encoded again."""
    atoms = problem.vocabulary.atoms
    events = [parse(condition).event for condition in conditions]
    channels = {event.channel for event in events}
    used = {name: alphabet for name, alphabet in atoms.alphabets.items() if name in channels}
    finer = dict(used)
    for event in events:
        if isinstance(event.value, pd.Interval) and used[event.channel].numeric:
            cuts = filter(math.isfinite, (event.value.left, event.value.right))
            finer[event.channel] = Alphabet.from_edges(sorted({*finer[event.channel].edges, *cuts}))
    if finer == used:
        return problem
    domain = replace(atoms.domain, alphabets=finer, kinds=())
    vocabulary = Vocabulary(Atoms(domain, atoms.scalars, atoms.attributes, atoms.on_intervals))
    log = problem.labels.encoded
    return replace(problem, labels=problem.labels.over(EncodedLog(log.source, vocabulary, log.workers)), basis=NOTHING)


def _rank(ordered: np.ndarray, cut: float) -> float:
    """Where a cut lies among sorted numbers: from 0 at the least to 1 at the greatest, and infinite beyond them."""
    n_below = int(np.searchsorted(ordered, cut))
    if n_below in (0, len(ordered)):
        return math.inf if n_below else -math.inf
    below, above = ordered[n_below - 1 : n_below + 1]
    share = np.clip((cut - below) / (above - below), CLEARANCE, 1 - CLEARANCE)
    return float(n_below - 1 + share) / (len(ordered) - 1)


def _cut(ordered: np.ndarray, rank: float, slack: float) -> float:
    """The roundest number at that rank, or within this share of the way to the numbers beside it."""
    if math.isinf(rank):
        return rank
    position, share = divmod(rank * (len(ordered) - 1), 1)
    below, above = ordered[int(position) : int(position) + 2].tolist()
    low = below + (above - below) * share * (1 - slack)
    high = above - (above - below) * (1 - share) * (1 - slack)
    floors = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(high))) for digits in range(1, MAX_DIGITS))
    return next((cut for cut in floors if cut > low), high)
