"""The ladders that a forecast's search climbs: how recent and how frequent each event is, and each channel's values."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from pulse._conditions.grid import LagGrid
from pulse._conditions.kinds.symbol_set import MAX_SET_SIZE
from pulse._conditions.predicate import Clause
from pulse._data.alphabet import STARTS, Alphabet
from pulse._data.columns import ColumnSummary
from pulse._forward.ladders import Ladder, Recency, ValueLadder
from pulse._search.problem import Problem
from swar._kernels.intervals import ALL, FIRST, FOREVER, LAST

MAX_SINGLE_LAGS = 100  # up to here, a window may end at any lag
N_ENDS = 48  # the lags at which a window may end, with a longer horizon
N_COUNT_ENDS = 12  # the same for the window of a count
COUNTS = (2, 3, 5, 10)  # in "at least so many times"
TAIL_COUNTS = (2, 5)  # fewer, since each channel of numbers has many tails
TAIL_SHARES = (0.02, 0.1, 0.3)  # a number this far out, on either side, is an event
MAX_SYMBOLS = 32  # of one channel, the most frequent ones. Any other gets its ladders if it is significant alone
MAX_ORDERED_VALUES = 128


class Catalogue:
    def __init__(self, problem: Problem) -> None:
        atoms = problem.vocabulary.atoms
        self._atoms = atoms
        self._columns = problem.labels.encoded.source.columns
        usable = np.unique(atoms.channel_of_atom[atoms.locate(problem.basis)[1]])
        self._channels = [atoms.channel_names[number] for number in usable]
        grid = atoms.domain.grid
        self._ends = _ends(grid)
        self._count_ends = grid.geometric(1, grid.horizon, N_COUNT_ENDS, min_ratio=1.4)
        self.usual = [ladder for name in self._channels for ladder in self._of_channel(name)]

    def ladders(self, significant: Sequence[Clause]) -> list[Ladder]:
        """The usual ones, and those that some `significant` conditions lie on."""
        ladders = list(self.usual)
        for clause in significant:
            ladders += self._through(clause)
        return list(dict.fromkeys(ladders))

    def _of_channel(self, name: Hashable) -> Iterator[Ladder]:
        alphabet = self._atoms.alphabets[name]
        if alphabet == STARTS:
            domain = self._atoms.domain
            if ages := _ends(LagGrid(domain.oldest, domain.timescale))[1:]:
                yield Recency(name, (0,), tuple(age - 1 for age in ages))
            return
        events = _events(alphabet, self._columns[name])
        is_attribute = name in self._atoms.attributes
        is_ordered = alphabet.numeric or _are_amounts(alphabet)
        if is_ordered:
            n_values = len(alphabet.labels)
            levels = tuple(1 + position * min(n_values, MAX_ORDERED_VALUES) // n_values for position in range(n_values))
            for among in [None] if is_attribute else [LAST, FIRST]:
                yield ValueLadder(name, among, levels, is_ordered=True)
        for event in events:
            if not is_attribute:
                yield from self._recencies(name, event)
            if not alphabet.numeric and len(event) == 1:
                yield self._is_one_of(name, None if is_attribute else LAST, event)

    def _through(self, clause: Clause) -> Iterator[Ladder]:
        """The ladder on which this clause lies, if there is one."""
        name = clause.channel
        alphabet = self._atoms.alphabets[name]
        is_attribute = name in self._atoms.attributes
        if is_attribute or clause.among != ALL:
            if not alphabet.numeric:
                yield self._is_one_of(name, None if is_attribute else clause.among, clause.positions)
        elif alphabet != STARTS and not (alphabet.numeric and _is_one_inner_bin(clause, alphabet)):
            nearest = clause.lags[0]
            furthest = FOREVER if clause.lags.stop == FOREVER else clause.lags[-1]
            ends = sorted({furthest, *(end for end in self._ends if end >= nearest)})
            yield Recency(name, clause.positions, tuple(ends), nearest, clause.at_least)

    def _recencies(self, name: Hashable, positions: tuple[int, ...]) -> Iterator[Ladder]:
        yield Recency(name, positions, (*self._ends, FOREVER))
        for count in TAIL_COUNTS if self._atoms.alphabets[name].numeric else COUNTS:
            yield Recency(name, positions, (*self._count_ends, FOREVER), nth=count)

    def _is_one_of(self, name: Hashable, among: int | None, positions: Sequence[int]) -> Ladder:
        """The ladder with one cut: between these symbols and all others."""
        levels = np.ones(len(self._atoms.alphabets[name].labels), int)
        levels[list(positions)] = 2
        return ValueLadder(name, among, tuple(levels.tolist()), is_ordered=False)


def _ends(grid: LagGrid) -> list[int]:
    if grid.horizon <= MAX_SINGLE_LAGS:
        return list(range(1, grid.horizon + 1))
    return grid.geometric(1, grid.horizon, N_ENDS)


def _is_one_inner_bin(clause: Clause, alphabet: Alphabet) -> bool:
    """Such a condition stands in for a wider range, or for the channel having any value."""
    return len(clause.positions) == 1 and 0 < clause.positions[0] < len(alphabet.labels) - 1


def _are_amounts(alphabet: Alphabet) -> bool:
    """Symbols that are numbers may be codes or amounts, so they are tried as both."""
    return 2 < len(alphabet.labels) <= MAX_ORDERED_VALUES and all(
        isinstance(each, int | float) for each in alphabet.labels
    )


def _events(alphabet: Alphabet, column: ColumnSummary) -> list[tuple[int, ...]]:
    """As positions in the alphabet: any value at all, and the frequent symbols or the numbers' tails."""
    positions = tuple(range(len(alphabet.labels)))
    if alphabet.numeric:
        numbers = column.sample()
        numbers = numbers[np.isfinite(numbers)]
        shares_below = np.searchsorted(np.sort(numbers), alphabet.edges) / max(len(numbers), 1)
        low = (positions[: 1 + np.abs(shares_below - share).argmin()] for share in TAIL_SHARES)
        high = (positions[1 + np.abs(1 - shares_below - share).argmin() :] for share in TAIL_SHARES)
        return list(dict.fromkeys([positions, *low, *high])) if alphabet.edges else [positions]
    counts = column.symbol_counts()
    frequent = sorted(positions, key=lambda position: -counts.get(alphabet.labels[position], 0))[:MAX_SYMBOLS]
    events: list[tuple[int, ...]] = [(position,) for position in frequent]
    if 1 < len(positions) <= MAX_SET_SIZE:
        events.append(positions)
    return events
