"""Tells the candidates that mostly repeat a better one. They wait for the next round, which most do not reach."""

from typing import NamedTuple

from pulse._conditions.vocabulary import Vocabulary
from pulse._search.problem import Key


class Estimate(NamedTuple):
    key: Key
    gain: float  # in nats
    cost: float
    raises: bool  # whether its weight would be positive


class Redundancy:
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
        ids, term = estimate.key
        for condition in ids:
            if (condition, term) in self._conditions:
                return True
            # Where one value of a channel raises an outcome, its other values seem to lower it.
            if (self._vocabulary.lagged_channel(condition), term, not estimate.raises) in self._directions:
                return True
        return False
