"""The evidence that a feature needs, in nats."""

import math

import numpy as np

from pulse._basis import Basis
from pulse._data.vocabulary import Slots
from pulse._search.batches import Batch

FALSE_ALARM = 0.01  # bounds the chance that pure noise yields any feature


class Costs:
    """A feature's cost is the log of the number of features like it, over FALSE_ALARM.

    By Chernoff's bound, chance saves t nats with probability below 2 exp(-t), however rare the events. The costs
    so cover every conjunction that there is, and a search may look wherever it likes. A `strictness` below 1 scales
    them down, and gives that guarantee up.
    """

    def __init__(self, basis: Basis, n_terms: int, strictness: float) -> None:
        self._vocabulary = vocabulary = basis._vocabulary
        lag, atom = np.divmod(np.arange((vocabulary.horizon + 1) * vocabulary.n_atoms), max(vocabulary.n_atoms, 1))
        channel = vocabulary.channel_of_atom[atom]
        self.places = lag * len(vocabulary.channels) + channel  # per slot; a place is a channel at a lag
        self.n_places = max(len(np.unique(self.places[basis._slots])), 1)
        # The factor 2 gives each size of conjunction half the false alarms of the size before.
        self._strictness = strictness
        self._of_slots = np.log(2.0 * self.n_places * np.bincount(vocabulary.channel_of_atom)[channel])
        self._of_outcome = math.log(2 * max(n_terms, 1) / FALSE_ALARM)

    def __call__(self, slots: Slots) -> float:
        nats = self._of_outcome + sum(map(self._of_slot, slots)) - math.lgamma(len(slots) + 1)
        return self._strictness * nats

    def place(self, slot: int) -> int:
        return self.places.item(slot % self._vocabulary.n_slots)

    def _of_slot(self, slot: int) -> float:
        if slot < self._vocabulary.n_slots:
            return self._of_slots.item(slot)
        _, atom, n_lags, n_values = self._vocabulary.extent(slot)
        atoms = self._vocabulary.atoms_like(atom)
        cuts = 1 if n_values == 1 else 2 if atom == atoms.start or atom + n_values == atoms.stop else len(atoms)
        choices = cuts * (self._vocabulary.horizon if n_lags > 1 else 1)
        return self._of_slots.item(slot % self._vocabulary.n_slots) + math.log(choices)

    def of_batch(self, batch: Batch) -> np.ndarray:
        costs = batch.per_candidate([self(parent) for parent in batch.parents])
        orderings = batch.per_candidate([math.log(len(parent) + 1) for parent in batch.parents])
        return costs + self._strictness * np.where(batch.slots >= 0, self._of_slots[batch.slots] - orderings, 0)
