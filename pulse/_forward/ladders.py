"""Families of nested conditions. A step's *level* tells which of a ladder's conditions hold on it.

Level 0 is for steps without a value. The *cut* c stands for "level c or more", and -c for "from level 1 to c - 1".
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._conditions.kinds.absence import Absent
from pulse._conditions.kinds.age import Age
from pulse._conditions.kinds.any_symbol import AllSymbols
from pulse._conditions.kinds.count import AtLeast
from pulse._conditions.kinds.ever import Ever
from pulse._conditions.kinds.first_value import First
from pulse._conditions.kinds.last_value import Last
from pulse._conditions.kinds.symbol_set import OneOf
from pulse._data.alphabet import STARTS, Alphabet
from pulse._features import Condition, Conjunction, lag_spanning
from swar._kernels.intervals import FIRST, FOREVER, EventShard

MAX_LISTED_OTHERS = 4  # "anything but this symbol" is a list of the others
UNUSUAL_PRIOR = 0.1  # the prior of a count or a first value, where other ladders have 1


class Sides(NamedTuple):
    """Whether a ladder has conditions for each side of its cuts."""

    below: bool
    above: bool


class Ladder(Protocol):
    @property
    def channel(self) -> Hashable: ...

    @property
    def n_levels(self) -> int: ...

    @property
    def sides(self) -> Sides: ...

    @property
    def prior(self) -> float:
        """How likely a rule is to use it, beside the others."""
        ...

    def levels(self, atoms: Atoms, shard: EventShard, steps: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Recency:
    """How long ago an event last occurred, or occurred for the nth last time. Level k + 1 lies beyond `ends[k - 1]`."""

    channel: Hashable
    positions: tuple[int, ...]  # of the event's values
    ends: tuple[int, ...]  # the last may be FOREVER
    nearest: int = 1
    nth: int = 1

    @property
    def n_levels(self) -> int:
        return len(self.ends) + 2

    @property
    def sides(self) -> Sides:
        return Sides(below=True, above=self.nth == 1)

    @property
    def prior(self) -> float:
        return 1 if self.nth == 1 else UNUSUAL_PRIOR

    def levels(self, atoms: Atoms, shard: EventShard, steps: np.ndarray) -> np.ndarray:
        own = atoms.spans[self.channel].start + np.array(self.positions)
        return shard.recency_levels(own, steps, self.nearest, self.nth, np.array(self.ends)) + 1

    def condition(self, cut: int, alphabet: Alphabet) -> Condition:
        end = self.ends[abs(cut) - 2]
        if alphabet == STARTS:
            return Condition(self.channel, end + 1, Age(reached=cut > 0))
        lag = None if end == FOREVER else lag_spanning(range(self.nearest, end + 1))
        value = _value_of(self.positions, alphabet)
        if self.nth > 1:
            return Condition(self.channel, lag, AtLeast(self.nth, value))
        if cut > 0:
            return Condition(self.channel, lag, Absent(value))
        return Condition(self.channel, lag, Ever(value) if lag is None else value)


@dataclass(frozen=True)
class ValueLadder:
    """A channel's first or last value, or an attribute's. Each position of its alphabet has a level."""

    channel: Hashable
    among: int | None  # None for an attribute
    of_positions: tuple[int, ...]  # the level of each
    is_ordered: bool  # or else level 2 is one symbol, and level 1 all the others

    @property
    def n_levels(self) -> int:
        return max(self.of_positions) + 1

    @property
    def sides(self) -> Sides:
        return Sides(below=self.is_ordered or 0 < self.of_positions.count(1) <= MAX_LISTED_OTHERS, above=True)

    @property
    def prior(self) -> float:
        return UNUSUAL_PRIOR if self.among == FIRST else 1

    def levels(self, atoms: Atoms, shard: EventShard, steps: np.ndarray) -> np.ndarray:
        span = atoms.spans[self.channel]
        nearest = 0 if self.among is None else 1
        found = shard.outermost_atoms(atoms.channel_of_atom[span.start], steps, nearest, self.among or FIRST)
        return np.array([*self.of_positions, 0], np.uint8)[np.where(found < 0, -1, found - span.start)]

    def positions(self, cut: int) -> set[int]:
        return {position for position, level in enumerate(self.of_positions) if (level >= abs(cut)) == (cut > 0)}


def conjunction_of(cuts: Iterable[tuple[Ladder, int]], atoms: Atoms) -> Conjunction:
    """Cuts on one value become one condition: "from 60 up" and "below 70" are a range."""
    conditions = []
    values: dict[tuple[Hashable, int | None], set[int]] = {}
    for ladder, cut in cuts:
        if isinstance(ladder, Recency):
            conditions.append(ladder.condition(cut, atoms.alphabets[ladder.channel]))
        elif isinstance(ladder, ValueLadder):
            positions = ladder.positions(cut)
            values.setdefault((ladder.channel, ladder.among), positions).intersection_update(positions)
    for (channel, among), positions in values.items():
        value = _value_of(sorted(positions), atoms.alphabets[channel])
        if among is not None:
            value = First(value) if among == FIRST else Last(value)
        conditions.append(Condition(channel, None, value))
    return tuple(conditions)


def _value_of(positions: Any, alphabet: Alphabet) -> Any:
    if alphabet.numeric:
        return alphabet.interval(positions[0], positions[-1] + 1)
    symbols = [alphabet.labels[position] for position in positions]
    if len(symbols) == 1:
        return symbols[0]
    return AllSymbols(symbols) if len(symbols) == len(alphabet.labels) else OneOf(symbols)
