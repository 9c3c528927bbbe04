"""The events of some rows, and the few of them that later steps can still depend on."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._data.alphabet import MISSING, STARTS
from pulse._limits import MAX_EPISODE_COUNT
from pulse._shards.event_axis import EventAxis

UNNAMED = -1  # the atom of a symbol that the fit never saw. It still replaces the channel's last value


class EventList(NamedTuple):
    """One channel's events, in order."""

    rows: np.ndarray  # in the chunk
    times: np.ndarray
    atoms: np.ndarray

    @classmethod
    def read(cls, atoms: Atoms, axis: EventAxis, name: Hashable) -> Self:
        """An episode's start, and each of its attributes, is an event in its first row."""
        alphabet = atoms.alphabets[name]
        if alphabet == STARTS:
            positions = np.zeros(len(axis.steps), np.int32)
        else:
            positions = alphabet.positions(axis.chunk.column(name))
        is_event = positions != MISSING
        if alphabet == STARTS:
            is_event &= axis.is_true_start
        elif name in atoms.attributes:
            is_event &= axis.begins_episode
        rows = np.flatnonzero(is_event)
        positions = positions[rows]
        return cls(rows, axis.times[rows], np.where(positions >= 0, atoms.spans[name].start + positions, UNNAMED))

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, int), np.empty(0, np.int64), np.empty(0, np.int32))

    def of_rows(self, start: int, stop: int) -> "EventList":
        span = slice(*np.searchsorted(self.rows, [start, stop]))
        return EventList(*(array[span] for array in self))

    def followed_by(self, later: "EventList") -> "EventList":
        return EventList(*map(np.concatenate, zip(self, later, strict=True)))

    def remembered(self, since: int) -> "EventList":
        """Of one episode's events: the recent ones, the first one, and of each atom the last few that a count needs."""
        is_needed = self.times >= since
        is_needed[:1] = True
        order = np.argsort(self.atoms, kind="stable")
        by_atom = self.atoms[order]
        n_later = np.searchsorted(by_atom, by_atom, side="right") - np.arange(len(order)) - 1
        is_needed[order[n_later < MAX_EPISODE_COUNT]] = True
        return EventList(*(array[is_needed] for array in self))
