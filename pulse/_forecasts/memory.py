"""What a stream remembers of one episode. Its size follows the rules, and not the episode's length."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from pulse._conditions.predicate import Alphabets, Clause
from pulse._data.alphabet import STARTS
from pulse._data.moments import Moment
from pulse._forecasts.checks import OWN_STEP, Checks
from swar._io.damage import optional, require, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._kernels.intervals import ALL, FIRST


@dataclass(slots=True)
class Memory:
    """Sets of clauses are the bits of an integer."""

    windows: list[list[int]]  # per `_Watch`, the ticks of the events that it can still depend on
    time: Moment | None = None  # of the latest event
    tick: int | None = None  # likewise, in what a lag counts
    holding: int = 0  # of the clauses about one value: the first, the last or an attribute's
    settled: int = 0  # of those about a first value, the ones whose channel has had it
    numbers: list[tuple[int, int, float]] = field(default_factory=list)  # for scalars: tick, channel and number

    def to_json(self) -> dict[str, Any]:
        """In hexadecimal, since Python limits the length of a decimal integer."""
        bits = {"holding": hex(self.holding), "settled": hex(self.settled)}
        return asdict(self) | bits | {"time": label_to_json(self.time)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        require_fields(stored, windows=[[int]], tick=optional(int), numbers=[(int, int, Real)])
        converted: dict[str, Any] = {name: int(stored[name], 16) for name in ("holding", "settled")}
        converted["time"] = label_from_json(stored["time"])
        return cls(**stored | converted)


class _Watch(NamedTuple):
    """Clauses that count the same events, and differ only in how far they look back."""

    nearest: int
    at_least: int
    furthest_lags: list[int]  # sorted
    holding: list[int]  # the clauses that reach each of those, and then none


class _Channel(NamedTuple):
    """What an event of one channel does, by the position of its value."""

    watches: Mapping[int, Sequence[int]]
    holding: Mapping[int, int]
    about_first: int
    about_last: int


class Recall:
    """Keeps and reads the memories of one rule set."""

    def __init__(self, checks: Checks, alphabets: Alphabets, attributes: Sequence[Hashable]) -> None:
        self._checks = checks
        self._watches: list[_Watch] = []
        names = dict.fromkeys(clause.channel for clause in checks.clauses)
        self._channels = {name: self._channel(name, name in attributes) for name in names}
        self._starts = [name for name in names if alphabets[name] == STARTS]
        self._negated = _as_bits(number for number, clause in enumerate(checks.clauses) if clause.negated)
        self._beginning = _as_bits(number for number, clause in enumerate(checks.clauses) if clause.lags == OWN_STEP)
        self._rules = list(map(_as_bits, checks.of_rules))

    def blank(self) -> Memory:
        return Memory([[] for _ in self._watches])

    def check(self, memory: Memory) -> None:
        """That a saved one is of these rules."""
        require(len(memory.windows) == len(self._watches), "an episode's windows are not those of the rules")
        for ticks in (*memory.windows, [tick for tick, _, _ in memory.numbers]):
            is_in_order = not ticks or (memory.tick is not None and ticks == sorted(ticks) and ticks[-1] <= memory.tick)
            require(is_in_order, "an episode's events are out of order")
        for _, channel, _ in memory.numbers:
            require(0 <= channel < len(self._checks.number_channels), "an episode has a number that no rule reads")
        for bits in (memory.holding, memory.settled):
            require(0 <= bits < 1 << len(self._checks.clauses), "an episode meets a condition that no rule has")

    def advance(self, memory: Memory, tick: int) -> None:
        """To the tick of a new row."""
        is_first_row = memory.tick is None
        memory.tick = tick
        if is_first_row:
            for name in self._starts:
                self.note(memory, name, 0)

    def note(self, memory: Memory, name: Hashable, position: int) -> None:
        """A value of the latest row."""
        watches, holding, about_first, about_last = self._channels[name]
        if replaced := about_last | (about_first & ~memory.settled):
            memory.holding = (memory.holding & ~replaced) | (holding.get(position, 0) & replaced)
            memory.settled |= about_first
        tick: Any = memory.tick
        for number in watches.get(position, ()):
            nearest, at_least, _, _ = self._watches[number]
            ticks = memory.windows[number]
            if len(ticks) < at_least or ticks[-at_least] < tick:  # more of them at one tick would tell nothing
                ticks.append(tick)
                # Of those that have entered the window, the latest few decide.
                del ticks[: max(bisect_right(ticks, tick + 1 - nearest) - at_least, 0)]

    def note_number(self, memory: Memory, channel: int, number: float) -> None:
        tick: Any = memory.tick
        memory.numbers = [each for each in memory.numbers if each[0] > tick - self._checks.number_reach]
        memory.numbers.append((tick, channel, number))

    def activations(self, memory: Memory, now: int) -> list[tuple[int, float]]:
        """The rules that hold, each with the product of its scalars."""
        holding = memory.holding if memory.tick is not None else memory.holding | self._beginning
        for (nearest, at_least, furthest_lags, by_reach), ticks in zip(self._watches, memory.windows, strict=True):
            oldest_needed = bisect_right(ticks, now + 1 - nearest) - at_least
            if oldest_needed >= 0:
                holding |= by_reach[bisect_left(furthest_lags, now + 1 - ticks[oldest_needed])]
        holding ^= self._negated
        rules = [number for number, needed in enumerate(self._rules) if holding & needed == needed]
        if not self._checks.factors:
            return [(number, 1.0) for number in rules]
        products = self._checks.products(self._recent_numbers(memory, now))
        return [(number, products[number]) for number in rules]

    def _recent_numbers(self, memory: Memory, now: int) -> np.ndarray:
        sums = np.zeros((self._checks.number_reach, len(self._checks.number_channels)))
        counts = np.zeros(sums.shape)
        for tick, channel, number in memory.numbers:
            if tick > now - len(sums):
                sums[tick - now - 1, channel] += number
                counts[tick - now - 1, channel] += 1
        return sums / np.where(counts, counts, math.nan)

    def _channel(self, name: Hashable, is_attribute: bool) -> _Channel:
        own = {number: clause for number, clause in enumerate(self._checks.clauses) if clause.channel == name}
        of_one_value = {number: clause for number, clause in own.items() if is_attribute or clause.among != ALL}
        holding: dict[int, int] = {}
        for number, clause in of_one_value.items():
            for position in clause.positions:
                holding[position] = holding.get(position, 0) | 1 << number
        about_first = _as_bits(number for number, clause in of_one_value.items() if clause.among == FIRST)
        watches = self._watched({number: clause for number, clause in own.items() if number not in of_one_value})
        return _Channel(watches, holding, about_first, _as_bits(of_one_value) & ~about_first)

    def _watched(self, clauses: Mapping[int, Clause]) -> dict[int, list[int]]:
        """Adds the watches for these clauses of one channel. Returns each value's."""
        alike: dict[tuple[tuple[int, ...], int, int], list[int]] = {}
        for number, clause in clauses.items():
            alike.setdefault((clause.positions, clause.lags[0], clause.at_least), []).append(number)
        of_values: dict[int, list[int]] = {}
        for (positions, nearest, at_least), numbers in alike.items():
            numbers.sort(key=lambda number: clauses[number].lags[-1])
            for position in positions:
                of_values.setdefault(position, []).append(len(self._watches))
            holding = [_as_bits(numbers[first:]) for first in range(len(numbers) + 1)]
            self._watches.append(_Watch(nearest, at_least, [clauses[number].lags[-1] for number in numbers], holding))
        return of_values


def _as_bits(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in set(numbers))
