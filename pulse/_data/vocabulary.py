"""The numbering that turns conditions into the kernels' slots."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.alphabet import Alphabet
from pulse._data.scalars import ScalarSource
from pulse._features import Condition, Conjunction, Window, lags_of
from pulse._limits import MAX_BASIS

Slots = tuple[int, ...]  # a conjunction, sorted
Packed = tuple[np.ndarray, np.ndarray]


class Extent(NamedTuple):
    """Any of `n_values` neighbouring atoms, at any of `n_lags` lags."""

    lag: int
    atom: int
    n_lags: int = 1
    n_values: int = 1


class Vocabulary:
    """An atom is one value of one channel, or a scalar. A plain slot is an atom at a lag: lag * n_atoms + atom.

    A union (a window, or several bins) is its first plain slot plus a multiple of `n_slots` that tells its extent.
    """

    def __init__(self, alphabets: Mapping[Hashable, Alphabet], horizon: int, scalars: Sequence[ScalarSource]) -> None:
        self.alphabets, self.horizon, self.scalars = alphabets, horizon, list(scalars)
        self.atoms = [(name, label) for name, alphabet in alphabets.items() for label in alphabet.labels]
        self.first_scalar = len(self.atoms)
        self.atoms += [source.atom for source in scalars]
        self.channels = [*alphabets, *(source.name for source in scalars)]
        sizes = [*(len(alphabet.labels) for alphabet in alphabets.values()), *[1] * len(scalars)]
        self.channel_of_atom, self.channel_starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes])
        self.n_atoms = len(self.atoms)
        self.n_slots = max(self.n_atoms * (horizon + 1), 1)
        if self.n_atoms * horizon > MAX_BASIS:
            raise ValueError(
                f"{self.n_atoms:,} symbols at {horizon:,} lags pass the limit of {MAX_BASIS:,} conditions. "
                "Shorten the horizon, or leave out columns with many symbols."
            )
        self._atom_numbers = {atom: number for number, atom in enumerate(self.atoms)}

    def extent(self, slot: int) -> Extent:
        size, first = divmod(slot, self.n_slots)
        more_values, more_lags = divmod(size, self.horizon + 1)
        return Extent(*divmod(first, self.n_atoms), more_lags + 1, more_values + 1)

    def slot(self, extent: Extent) -> int:
        size = (extent.n_values - 1) * (self.horizon + 1) + extent.n_lags - 1
        return size * self.n_slots + extent.lag * self.n_atoms + extent.atom

    def members(self, slot: int) -> list[int]:
        """The plain slots of a union."""
        _, _, n_lags, n_values = self.extent(slot)
        return [slot % self.n_slots + i * self.n_atoms + j for i in range(n_lags) for j in range(n_values)]

    def atoms_like(self, atom: int) -> range:
        """The atoms of its channel."""
        channel = self.channel_of_atom.item(atom)
        return range(self.channel_starts.item(channel), self.channel_starts.item(channel + 1))

    def opposite(self, slot: int) -> int | None:
        """The slot of the other value at the same lag, if the channel has just two."""
        atoms = self.atoms_like(atom := slot % self.n_atoms)
        return None if len(atoms) != 2 or slot >= self.n_slots else slot + (1 if atom == atoms[0] else -1)

    def factors(self, slots: Slots) -> list[tuple[int, int]]:
        """The lag and number of each scalar in a conjunction."""
        located = (divmod(slot % self.n_slots, self.n_atoms) for slot in slots if self.scalars)
        return [(lag, atom - self.first_scalar) for lag, atom in located if atom >= self.first_scalar]

    def slots(self, conditions: Iterable[Condition]) -> Slots:
        slots = set()
        for condition in map(Condition._make, conditions):
            atoms, lags = self._atoms(condition.channel, condition.value), lags_of(condition)
            if not atoms or not lags or lags[0] < 0 or lags[-1] > self.horizon:
                raise ValueError(f"{condition} is not in the basis: check its channel, lag and value.")
            if len(lags) > 1 and atoms[0] >= self.first_scalar:
                raise ValueError(f"{condition} is not in the basis: a scalar has one lag.")
            slots.add(self.slot(Extent(lags[0], atoms[0], len(lags), len(atoms))))
        return tuple(sorted(slots))

    def conditions(self, slots: Iterable[int]) -> Conjunction:
        return tuple(self._condition(*self.extent(slot)) for slot in slots)

    def pack(self, conjunctions: Sequence[Slots]) -> Packed:
        """In the form that the kernels take."""
        if all(not slots or slots[-1] < self.n_slots for slots in conjunctions):
            return pack(conjunctions)
        return pack([tuple(chain.from_iterable(map(self._spelt_out, slots))) for slots in conjunctions])

    def _spelt_out(self, slot: int) -> tuple[int, ...]:
        return (slot,) if slot < self.n_slots else (-1, slot % self.n_slots, *self.extent(slot)[2:])

    def _condition(self, lag: int, atom: int, n_lags: int, n_values: int) -> Condition:
        channel, value = self.atoms[atom]
        if n_values > 1:
            value = pd.Interval(value.left, self.atoms[atom + n_values - 1][1].right, closed="left")
        return Condition(channel, lag if n_lags == 1 else Window(lag, lag + n_lags - 1), value)

    def _atoms(self, channel: Hashable, value: Any) -> range:
        if (atom := self._atom_numbers.get((channel, value))) is not None:
            return range(atom, atom + 1)
        if channel not in self.alphabets or not (positions := self.alphabets[channel].span(value)):
            return range(0)
        first = self.channel_starts.item(self.channels.index(channel))
        return range(first + positions.start, first + positions.stop)


def pack(lists: Sequence[Slots]) -> Packed:
    """Lists in CSR form."""
    return np.cumsum([0, *map(len, lists)], dtype=np.int64), np.fromiter(chain.from_iterable(lists), np.int32)
