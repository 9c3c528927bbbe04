"""The numbering that the kernels know a log by."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from pulse._conditions.predicate import Alphabets
from pulse._data.scalars import ScalarSource
from pulse._limits import MAX_BASIS


class Atoms:
    """An atom is one value of one channel. A scalar is a channel with one atom, which holds where it has a number.

    A slot is an atom at a lag, and has the number lag * len(atoms) + atom.
    """

    def __init__(self, alphabets: Alphabets, horizon: int, scalars: Sequence[ScalarSource] = ()) -> None:
        self.alphabets = alphabets
        self.horizon = horizon
        self.scalars = list(scalars)
        self.pairs = [(name, label) for name, alphabet in alphabets.items() for label in alphabet.labels]
        self.first_scalar = len(self.pairs)
        self.pairs += [scalar.atom for scalar in scalars]
        if len(self) * horizon > MAX_BASIS:
            raise ValueError(
                f"{len(self):,} symbols at {horizon:,} lags pass the limit of {MAX_BASIS:,} conditions. "
                "Shorten the horizon, or leave out columns with many symbols."
            )
        sizes: dict[Hashable, int] = {name: len(alphabet.labels) for name, alphabet in alphabets.items()}
        sizes |= {scalar.atom: 1 for scalar in scalars}
        bounds = pairwise(np.cumsum([0, *sizes.values()]).tolist())
        self.spans = {channel: range(*ends) for channel, ends in zip(sizes, bounds, strict=True)}
        self.channel_of_atom = np.repeat(np.arange(len(sizes)), list(sizes.values()))
        self.channel_names = [*alphabets, *(scalar.name for scalar in scalars)]
        self.n_slots = len(self) * (horizon + 1)

    def __len__(self) -> int:
        return len(self.pairs)

    def slot(self, lag: int, atom: int) -> int:
        return lag * len(self) + atom

    def locate(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's lag and atom."""
        return np.divmod(slots, max(len(self), 1))

    def are_named(self, channels: Sequence[Hashable]) -> np.ndarray:
        """Per atom, whether its channel is among these."""
        return np.array([name in channels for name in self.channel_names], bool)[self.channel_of_atom]

    def basis(self, known_now: Sequence[Hashable], excluded: Sequence[Hashable] = ()) -> np.ndarray:
        """The slots that a rule may use: all lags from 1 up, and lag 0 on the channels that are `known_now`."""
        usable = np.ones((self.horizon + 1, len(self)), bool)
        usable[0] = self.are_named(known_now)
        for atom, scalar in enumerate(self.scalars, start=self.first_scalar):
            if scalar.window:  # a function does its own looking back
                usable[:, atom] = np.arange(self.horizon + 1) == 0
        usable[:, self.are_named(excluded)] = False
        return np.flatnonzero(usable).astype(np.int32)
