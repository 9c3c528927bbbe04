"""Tells the candidates that mostly repeat a better one. They wait for the next round, which most do not reach."""

from collections.abc import Iterable
from typing import NamedTuple

from pulse._conditions.vocabulary import Vocabulary
from pulse._search.problem import Key

MIN_GAIN_SHARE = 0.6  # of its cost: an estimate can be this far below the gain that a fit finds


class Estimate(NamedTuple):
    """What a candidate is expected to gain, before it is fitted."""

    key: Key
    gain: float  # in nats
    cost: float
    raises: bool  # whether its weight would be positive

    @property
    def is_promising(self) -> bool:
        return self.gain > MIN_GAIN_SHARE * self.cost


def ranked(estimates: Iterable[Estimate]) -> list[Estimate]:
    """Best first, each feature once: it may have been reached from several parents."""
    best: dict[Key, Estimate] = {}
    for estimate in sorted(estimates, key=lambda estimate: estimate.cost - estimate.gain):
        best.setdefault(estimate.key, estimate)
    return list(best.values())


class Redundancy:
    """Remembers the estimates that were taken, to tell which later ones add little."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._conditions: set[tuple[int, int]] = set()  # plain condition, term
        self._directions: set[tuple[int, int, bool]] = set()  # lagged channel, term, whether it rises

    def add(self, estimate: Estimate) -> None:
        ids, term = estimate.key
        for condition in ids:
            self._conditions.update((member, term) for member in self._vocabulary.plain_members(condition))
            self._directions.add((self._vocabulary.lagged_channel(condition), term, estimate.raises))

    def covers(self, estimate: Estimate) -> bool:
        """Whether an estimate that was added has one of its conditions, or the other side of one, for that term."""
        ids, term = estimate.key
        for condition in ids:
            if (condition, term) in self._conditions:
                return True
            # Where one value of a channel raises an outcome, its other values seem to lower it.
            if (self._vocabulary.lagged_channel(condition), term, not estimate.raises) in self._directions:
                return True
        return False
